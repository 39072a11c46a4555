"""Grow a seed into the box that is likeliest to be the emission."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from simulator.core.arrays import Int, Real
from simulator.core.compiled import helper, kernel

_PATIENCE = 12
"""A gap ends a box if it is e to this times likelier to be noise."""
_LONGEST_GAP = 64
_MOST_CROSSED = 24
"""A box goes on across this many rows or columns that another has taken."""
_MOST_STEPS = 48


@kernel
def fit(cells: Real, edges: Int, trust: Real, looks: float, least: float, depth: float) -> float:
    """Move (start, stop, low, high) in time and in frequency by turns. Returns the box's mean.

    A row or column belongs to the box if its power is likelier at the box's level than at the
    floor, and is less than `depth` below that level. `least` is the lowest level to expect.
    """
    level = _mean(cells, edges)
    reach = np.full(2, _LONGEST_GAP // 2)
    axis = int(edges[1] - edges[0] >= edges[3] - edges[2])
    unchanged = 0
    for _ in range(_MOST_STEPS):
        expected = max(level, 1 + least)
        even = max(math.log(expected) / (1 - 1 / expected), 1 + least / 2)
        bar = max(even, expected / depth)
        first, last = edges[2 * axis], edges[2 * axis + 1]
        begin = max(first - reach[axis], 0)
        end = min(last + reach[axis], cells.shape[axis])
        gains, counts = _gains(cells, edges, axis, begin, end, bar)
        gains *= np.float32(looks * (1 - 1 / expected) * even / bar)
        for index in range(end - begin):
            if counts[index] == 0:
                gains[index] = -_PATIENCE / _MOST_CROSSED
            elif axis == 1 and gains[index] < 0:
                gains[index] *= trust[begin + index]
        opened, closed = _likeliest(gains, first - begin, last - begin)
        opened, closed = _to_the_ends(gains, opened, closed, begin == 0, end == cells.shape[axis])
        moved = abs(begin + opened - first) + abs(begin + closed - last)
        reach[axis] = 3 * moved + _LONGEST_GAP // 2
        edges[2 * axis], edges[2 * axis + 1] = begin + opened, begin + closed
        unchanged = 0 if moved else unchanged + 1
        if unchanged == 2:
            break
        if moved:
            level = _mean(cells, edges)
        axis = 1 - axis
    return level


@helper
def _mean(cells: Real, edges: Int) -> float:
    total = 0.0
    count = 0.0
    for row in range(edges[0], edges[1]):
        row_total, row_count = _clipped_sum(cells[row, edges[2] : edges[3]], np.float32(1e30))
        total += row_total
        count += row_count
    return total / max(count, 1)


@helper
def _clipped_sum(values: Real, clip: Any) -> tuple[Any, Any]:
    """And the count, of those that are not NaN."""
    total = np.float32(0)
    count = np.float32(0)
    for index in range(len(values)):
        total += _clipped(values[index], clip)
        count += np.float32(1) if values[index] == values[index] else np.float32(0)
    return total, count


@helper
def _clipped(cell: Any, clip: Any) -> Any:
    known = cell if cell == cell else np.float32(0)
    return known if known < clip else clip


@helper
def _gains(
    cells: Real, edges: Int, axis: int, begin: int, end: int, bar: float
) -> tuple[Real, Real]:
    """By how much each row or column across the box exceeds `bar`, and how many cells it has."""
    sums = np.zeros(end - begin, np.float32)
    counts = np.zeros(end - begin, np.float32)
    # Clipped, so that a row counts only if most of it is filled, and not for a neighbour's corner.
    clip = np.float32(max(1.5 * bar, 5))
    if axis == 0:
        for row in range(begin, end):
            values = cells[row, edges[2] : edges[3]]
            sums[row - begin], counts[row - begin] = _clipped_sum(values, clip)
    else:
        for row in range(edges[0], edges[1]):
            values = cells[row, begin:end]
            for column in range(len(values)):
                sums[column] += _clipped(values[column], clip)
                counts[column] += (
                    np.float32(1) if values[column] == values[column] else np.float32(0)
                )
    for index in range(len(sums)):
        sums[index] -= bar * counts[index]
    return sums, counts


@helper
def _likeliest(gains: Real, first: int, last: int) -> tuple[int, int]:
    """Of the runs with a positive sum and no clear gap, the one that overlaps the box the most."""
    best = (first, last)
    best_overlap = 0
    opened = closed = 0
    score = peak = 0.0
    for index in range(len(gains)):
        score += gains[index]
        if score > peak:
            peak = score
            closed = index + 1
        has_ended = score <= 0 or peak - score > _PATIENCE or index - closed > _LONGEST_GAP
        if has_ended or index == len(gains) - 1:
            overlap = min(closed, last) - max(opened, first)
            if overlap > best_overlap:
                best = (opened, closed)
                best_overlap = overlap
            opened = closed = index + 1
            score = peak = 0.0
    return best


@helper
def _to_the_ends(
    gains: Real, first: int, last: int, to_start: bool, to_end: bool
) -> tuple[int, int]:
    """A run that nearly reaches an end of the cells most likely goes on beyond it."""
    near = min(last - first, _LONGEST_GAP)
    before = after = 0.0
    for index in range(len(gains)):
        before += gains[index] * (index < first)
        after += gains[index] * (index >= last)
    if to_start and first < near and before > -_PATIENCE / 3:
        first = 0
    if to_end and len(gains) - last < near and after > -_PATIENCE / 3:
        last = len(gains)
    return first, last
