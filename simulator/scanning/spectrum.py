"""Busy and free spectrum: the grid, and the holes in it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Array, Bool, Int, Real, ratio, runs
from simulator.core.compiled import kernel
from simulator.scanning.detection import Verdicts
from simulator.scanning.parts import BOXES, Part

MAX_CELLS = 10**7
_LEAST_COLUMNS = 256
_ROUNDING = 1e-6


class Grid(NamedTuple):
    busy: Bool
    time: Real
    frequency: Real


def grid(parts: list[Part], verdicts: list[Verdicts]) -> Grid:
    """With fewer frequencies and then fewer rows, where it would have too many cells."""
    blocks = sum(part.blocks for part in parts)
    bands = len({part.band for part in parts})
    most = max(MAX_CELLS // (blocks * bands), _LEAST_COLUMNS)
    cells = np.vstack([_columns(part, most) for part in {x.band: x for x in parts}.values()])
    if bands > 1:  # their edges cut each other's cells
        edges = np.unique(cells)
        inside = np.zeros(len(edges), bool)
        for low, high in {part.band for part in parts}:
            inside |= (low <= edges) & (edges < high)
        cells = np.column_stack([edges[:-1], edges[1:]])[inside[:-1]]
    step = 1 if parts[0].cells.own_bins is not None else -(-blocks // (MAX_CELLS // len(cells)))
    pictures = []
    times = []
    for part, found in zip(parts, verdicts, strict=True):
        edges = part.time(part.edges[np.r_[: part.blocks : step, part.blocks]])
        times.append((edges[:-1] + edges[1:]) / 2)
        middles = cells.mean(axis=1)
        outside = (middles < part.band[0]) | (middles > part.band[1])
        pictures.append(np.tile(outside & (bands > 1), (len(edges) - 1, 1)))
        for start, stop, low, high in _taken(part, found, cells).tolist():
            pictures[-1][start // step : -(-stop // step), low:high] = True
    return Grid(np.vstack(pictures), np.concatenate(times), cells.mean(axis=1))


def band_occupancy(parts: list[Part], verdicts: list[Verdicts]) -> float:
    """The share of time and frequency that emissions take, among the decided blocks."""
    taken = seen = 0.0
    for part, found in zip(parts, verdicts, strict=True):
        cells = _columns(part, MAX_CELLS)
        decided = np.append(0, np.cumsum(found.decided))
        widths = np.ptp(cells, axis=1)
        until = np.zeros(len(cells), int)
        for start, stop, low, high in _in_cells(part, part.emissions, cells).tolist():
            new = decided[stop] - decided[np.clip(until[low:high], start, stop)]
            taken += new @ widths[low:high]
            np.maximum(until[low:high], stop, out=until[low:high])
        seen += decided[-1] * widths.sum()
    return ratio(taken, seen)


def holes(part: Part, verdicts: Verdicts, width: float, duration: float) -> Array:
    """Every free rectangle of at least this size that cannot grow in any direction."""
    cells = _columns(part, MAX_CELLS)
    taken = _taken(part, verdicts, cells)
    taken = taken[np.argsort(taken[:, 0], kind="stable")]
    width *= 1 - _ROUNDING
    duration *= 1 - _ROUNDING
    found = np.array(_largest(taken, cells, part.time(part.edges), width, duration)).reshape(-1, 4)
    start, stop, low, high = found[np.lexsort((found[:, 2], found[:, 0]))].T.astype(int)
    boxes = np.zeros(len(found), BOXES)
    boxes["start"] = start * part.samples
    boxes["stop"] = stop * part.samples
    boxes["low_hz"] = np.maximum(cells[low, 0], part.band[0])
    boxes["high_hz"] = np.minimum(cells[high - 1, 1], part.band[1])
    boxes["snr_db"] = np.nan
    return boxes[boxes["high_hz"] - boxes["low_hz"] >= width]


def _columns(part: Part, most: int) -> Real:
    """The (low, high) frequencies of each. A log keeps its own bins."""
    low, high = part.band
    bins = part.cells.own_bins
    if bins is not None:
        return bins[(bins[:, 0] < high) & (bins[:, 1] > low)]
    resolution = np.ptp(part.cells.hz(np.ones(1), np.full(1, 2)))
    count = np.clip(round((high - low) / resolution), _LEAST_COLUMNS, most)
    edges = np.linspace(low, high, count + 1)
    return np.column_stack([edges[:-1], edges[1:]])


def _taken(part: Part, verdicts: Verdicts, cells: Real) -> Int:
    """(start, stop, low, high) in blocks and columns, of all that is not known to be free."""
    boxes = _in_cells(part, np.append(part.emissions, part.unknown), cells)
    undecided = runs(~verdicts.decided)
    return np.vstack([boxes, np.hstack([undecided, np.tile([0, len(cells)], (len(undecided), 1))])])


def _in_cells(part: Part, boxes: Array, cells: Real) -> Int:
    rounding = _ROUNDING * np.ptp(cells[0])
    low = np.searchsorted(cells[:, 1], boxes["low_hz"] + rounding)
    high = np.searchsorted(cells[:, 0], boxes["high_hz"] - rounding)
    found = np.column_stack([part.rows(boxes), low, high])
    return found[(found[:, 0] < found[:, 1]) & (low < high)]


@kernel
def _largest(
    taken: Int, cells: Real, times: Real, width: float, duration: float
) -> list[tuple[int, int, int, int]]:
    """A hole ends where something starts. Until then, each column knows since when it is free."""
    columns = len(cells)
    since = np.zeros(columns, np.int64)
    ending = np.zeros(columns + 1, np.int64)
    lows = np.empty(columns + 1, np.int64)
    starts = np.empty(columns + 1, np.int64)
    found = [(0, 0, 0, 0)][:0]
    first = 0
    while True:
        now = taken[first, 0] if first < len(taken) else len(times) - 1
        last = first
        ending[:] = first == len(taken)
        while last < len(taken) and taken[last, 0] == now:
            ending[taken[last, 2] + 1 : taken[last, 3] + 1] = 1
            last += 1
        ending = np.cumsum(ending)
        depth = 0
        for column in range(columns + 1):
            start = min(since[column], now) if column < columns else now
            is_apart = 0 < column < columns and (
                cells[column, 0] - cells[column - 1, 1]
                > 0.01 * (cells[column, 1] - cells[column, 0])
            )
            low = column
            while depth and (is_apart or starts[depth - 1] < start):
                depth -= 1
                low = lows[depth]
                is_wide = cells[column - 1, 1] - cells[low, 0] >= width
                is_long = times[now] - times[starts[depth]] >= duration
                if is_wide and is_long and ending[column] > ending[low]:
                    found.append((starts[depth], now, low, column))
            if start < now and (not depth or starts[depth - 1] > start):
                lows[depth] = column if is_apart else low
                starts[depth] = start
                depth += 1
        if first == len(taken):
            return found
        for index in range(first, last):
            for column in range(taken[index, 2], taken[index, 3]):
                since[column] = max(since[column], taken[index, 1])
        first = last
