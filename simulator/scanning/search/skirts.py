"""Take a strong emission's splatter out of the cells around it."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from simulator.core.arrays import Int, Real, runs
from simulator.core.compiled import kernel
from simulator.scanning.search.boxes import CLICK, DROWNED, SPLATTERS, Box

_FLANK_ROWS = (1, 8)
_SKIRT_SLICES = 5
_SKIRT_ROWS = 32
_SKIRT_LOOKS = 64
_RAISED = 1.5
"""Power this far above the floor is not free, even where it is taken for a skirt."""


def remove_skirt(cells: Real, box: Box, looks: float) -> list[Box]:
    """Divide the box's rows by what falls away from it on either side, and only while it is on.

    Returns the places where that may have hidden a weak neighbour.
    """
    clicks = min(2, (box.rows - 1) // 2)
    slices = min(max(box.rows // 4, 1), _SKIRT_SLICES)
    first, rows = box.start + clicks, box.rows - 2 * clicks
    cuts = [first + index * rows // slices for index in range(slices + 1)]
    flanks = [(box.start - rows, box.start - rows // 8) for rows in _FLANK_ROWS]
    flanks += [(box.stop + rows // 8, box.stop + rows) for rows in _FLANK_ROWS]
    flanks = [(start, stop) for start, stop in flanks if start >= 0 and stop <= len(cells)]
    # A neighbour that is on for a part of the time, or beyond it, is no skirt.
    during = _lowest_spectrum(cells, np.array(list(pairwise(cuts))), looks)
    without = _lowest_spectrum(cells, np.array(flanks, int).reshape(-1, 2), looks)
    excess = during - np.fmax(without, 1)
    if box.rows >= _SKIRT_ROWS:  # enough to see a narrow valley, which smoothing would fill
        own = cells[first : first + rows : 1 + rows // (4 * _SKIRT_ROWS)].mean(axis=0)
        excess[own < 2] = np.fmin(excess, own - 1)[own < 2]
    skirt = np.zeros(cells.shape[1], np.float32)
    skirt[box.high :] = np.fmin.accumulate(excess[box.high :])
    skirt[: box.low] = np.fmin.accumulate(excess[: box.low][::-1])[::-1]
    skirt = np.minimum(np.fmax(skirt, 0), box.level / SPLATTERS)  # more is a neighbour
    skirt[box.low : box.high] = np.inf
    low, high = _span(skirt > 0.1)
    # The running minimum reads too low.
    cells[box.start : box.stop, low:high] /= 1 + 1.5 * skirt[low:high]
    box.skirt = _span(skirt > 1)
    box.drowned = _span(skirt > DROWNED)
    is_raised = (skirt > 0.1) & (excess > _RAISED)
    is_raised[box.low : box.high] = False
    return [Box(box.start, box.stop, *columns) for columns in runs(is_raised).tolist()]


def _span(mask: np.ndarray) -> tuple[int, int]:
    return int(mask.argmax()), len(mask) - int(mask[::-1].argmax())


@kernel
def _lowest_spectrum(cells: Real, spans: Int, looks: float) -> Real:
    """The lowest mean of these spans of rows, each over enough columns to be steady."""
    columns = cells.shape[1]
    lowest = np.full(columns, np.nan, np.float32)
    for span in range(len(spans)):
        start, stop = spans[span, 0], spans[span, 1]
        step = 1 + (stop - start) // _SKIRT_ROWS
        reach = min(int(_SKIRT_LOOKS / 2 * step / (looks * (stop - start))), columns)
        # With room at both ends, so that each column's neighbours are one difference apart.
        sums = np.zeros(columns + 2 * reach + 1)
        counts = np.zeros(columns + 2 * reach + 1)
        own_sums, own_counts = sums[reach + 1 :], counts[reach + 1 :]
        for row in range(start, stop, step):
            values = cells[row]
            for column in range(columns):
                is_known = values[column] == values[column]
                own_sums[column] += values[column] if is_known else np.float32(0)
                own_counts[column] += 1.0 if is_known else 0.0
        for index in range(1, len(sums)):
            sums[index] += sums[index - 1]
            counts[index] += counts[index - 1]
        upper_sums, upper_counts = sums[2 * reach + 1 :], counts[2 * reach + 1 :]
        for column in range(columns):
            mean = (upper_sums[column] - sums[column]) / (upper_counts[column] - counts[column])
            lowest[column] = mean if mean == mean and not mean >= lowest[column] else lowest[column]
    return lowest


@kernel
def remove_clicks(cells: Real, start: int, stop: int, low: int, high: int, power: float) -> None:
    """Blank what the box's sudden start and end can have spread over the band."""
    for edge in (start, stop - 1):
        if edge == 0 or edge == len(cells) - 1:
            continue
        for row in range(edge - 1, edge + 2):
            values = cells[row]
            for column in range(len(values)):
                nearest = max(low - column, column - high + 1)
                click = CLICK * power / (nearest * (nearest + high - low))
                if nearest > 0 and click > 0.15 and 0 < values[column] < 10 * (1 + click):
                    values[column] = np.nan
