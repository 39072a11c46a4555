"""Fit a box to each seed, strongest first, and take it and its splatter out of the picture."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from simulator.core.arrays import Int, Real
from simulator.core.compiled import kernel
from simulator.scanning.search.fitting import fit
from simulator.scanning.search.spectrograms import Cells
from simulator.scanning.search.tiles import Tiles, stands_out

DEPTH = 100
"""An emission ends where it is this far below its own mean level."""
CONTRAST = 3
"""What stands less above another's splatter is a part of it."""
_CLEAN = 1.5
_BLUR = 200
_SPLATTERS = 8
DROWNED = 10
"""Splatter this far above the floor could hide another emission."""
_FLANK_ROWS = (1, 8)
_SKIRT_SLICES = 5
_SKIRT_ROWS = 32
_SKIRT_LOOKS = 64
CLICK = 0.07
"""A sudden start spreads this share of the power, over the squared distance in bins."""


@dataclass
class Box:
    """Rows `start` to `stop` and columns `low` to `high`, the latter of each excluded."""

    start: int
    stop: int
    low: int
    high: int
    energy: float = 0
    """The sum of its cells above the floor."""
    contrast: float = 1
    """Its mean over the floor and the splatter that it stands on."""
    fading: float = 1
    """The level of its first half over that of its second."""
    skirt: tuple[int, int] = (0, 0)
    """The columns in which its splatter doubles the floor."""
    drowned: tuple[int, int] = (0, 0)
    """Those in which it would hide another emission."""
    is_train: bool = False
    empty: int = 0
    """The cells that lie between its pieces."""

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def columns(self) -> int:
        return self.high - self.low

    @property
    def area(self) -> int:
        return self.rows * self.columns

    @property
    def filled(self) -> int:
        return self.area - self.empty

    @property
    def splatters(self) -> bool:
        return self.level > _SPLATTERS

    @property
    def is_dirty(self) -> bool:
        """Whether its splatter reaches well beyond it."""
        return self.skirt[1] - self.skirt[0] > 1.5 * self.columns + 8

    @property
    def unknown(self) -> tuple[int, int]:
        """The columns that are not free for its splatter: all near it, and further only if high."""
        low = max(self.skirt[0], self.low - self.columns // 3)
        high = min(self.skirt[1], self.high + self.columns // 3)
        return min(low, self.drowned[0]), max(high, self.drowned[1])

    @property
    def power(self) -> float:
        return self.energy / self.rows

    @property
    def level(self) -> float:
        """Its mean above the floor."""
        return self.power / self.columns

    @property
    def cells(self) -> tuple[slice, slice]:
        return slice(self.start, self.stop), slice(self.low, self.high)

    @property
    def blur(self) -> float:
        """By how many rows its ends can be wrong, which for a faint and narrow box is many."""
        return _BLUR / (self.columns * max(min(self.contrast - 1, self.level), 0.1) ** 2)

    def shared_rows(self, other: Box) -> int:
        """Or minus the rows between the two."""
        return min(self.stop, other.stop) - max(self.start, other.start)

    def distance(self, other: Box) -> int:
        """The columns between the two, or minus those that they share."""
        return max(self.low, other.low) - min(self.high, other.high)

    def take(self, other: Box) -> None:
        """Grow around `other`."""
        if other.start >= self.stop:
            self.fading = self.level / other.level
        filled = self.filled + other.filled
        self.start = min(self.start, other.start)
        self.stop = max(self.stop, other.stop)
        self.low = min(self.low, other.low)
        self.high = max(self.high, other.high)
        self.empty = max(self.area - filled, 0)
        self.energy += other.energy
        self.contrast = max(self.contrast, other.contrast)
        self.skirt = (min(self.skirt[0], other.skirt[0]), max(self.skirt[1], other.skirt[1]))
        self.drowned = (
            min(self.drowned[0], other.drowned[0]),
            max(self.drowned[1], other.drowned[1]),
        )


def find_boxes(levels: Real, tiles: Tiles, trust: Real, kind: Cells) -> list[Box]:
    """The boxes in cells of floor 1.

    `trust` is below 1 in the columns where a steady line makes a gap hard to see.
    """
    left = levels.copy()
    depth = float(DEPTH) if kind.has_splatter else math.inf
    boxes = []
    for seed in tiles.seeds(left):
        edges = np.array(seed)
        contrast = fit(left, edges, trust, kind.looks, kind.least_excess, depth)
        box = Box(*edges.tolist())
        box.contrast = contrast
        is_real = _measure(box, levels, left, kind)
        left[box.cells] = np.nan
        if not is_real:
            continue
        if kind.has_splatter and box.splatters:
            _remove_skirt(left, box, kind.looks)
            _remove_clicks(left, box.start, box.stop, box.low, box.high, box.power)
        boxes.append(box)
    return boxes


def _measure(box: Box, levels: Real, left: Real, kind: Cells) -> bool:
    """Set its energy and fading, and say whether it is more than noise or a rest of splatter."""
    sums, counts = _sums(levels, left, box.start, box.stop, box.low, box.high)
    first, second, clean = (sums / np.maximum(counts, 1)).tolist()
    own_cells = counts[0] + counts[1]
    level = float(sums[:2].sum() / max(own_cells, 1))
    box.fading = first / second if min(first, second) > 0 else 1
    box.skirt = box.drowned = (box.low, box.high)
    is_clear = stands_out(1 + clean, counts[2] * kind.looks)
    if is_clear and 2 * counts[2] > own_cells:  # another's splatter is not its own energy
        level = clean
    box.energy = level * box.area
    is_strong = box.contrast > CONTRAST and stands_out(box.contrast, own_cells * kind.looks)
    return level > 0.8 * kind.least_excess and (is_clear or is_strong)


def _remove_skirt(cells: Real, box: Box, looks: float) -> None:
    """Divide the box's rows by what falls away from it on either side, and only while it is on."""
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
    skirt = np.minimum(np.fmax(skirt, 0), box.level / _SPLATTERS)  # more is a neighbour
    skirt[box.low : box.high] = np.inf
    low, high = _span(skirt > 0.1)
    # The running minimum reads too low.
    cells[box.start : box.stop, low:high] /= 1 + 1.5 * skirt[low:high]
    box.skirt = _span(skirt > 1)
    box.drowned = _span(skirt > DROWNED)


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
def _remove_clicks(cells: Real, start: int, stop: int, low: int, high: int, power: float) -> None:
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


@kernel
def _sums(levels: Real, left: Real, start: int, stop: int, low: int, high: int) -> Real:
    """Sums above the floor, and counts, of the cells that no other box has.

    They are those of the first half, of the second half, and of all that no splatter lies on.
    """
    found = np.zeros((2, 3))
    for row in range(start, stop):
        values, kept = levels[row, low:high], left[row, low:high]
        total = count = clean_total = clean_count = np.float32(0)
        for column in range(len(values)):
            excess = values[column] - np.float32(1)
            is_own = kept[column] == kept[column]
            is_clean = kept[column] * np.float32(_CLEAN) >= values[column]
            total += excess if is_own else np.float32(0)
            count += np.float32(is_own)
            clean_total += excess if is_clean else np.float32(0)
            clean_count += np.float32(is_clean)
        half = int(2 * (row - start) >= stop - start)
        found[0, half] += total
        found[1, half] += count
        found[0, 2] += clean_total
        found[1, 2] += clean_count
    return found
