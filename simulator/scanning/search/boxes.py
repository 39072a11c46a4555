"""Fit a box to each seed, strongest first, and take it and its splatter out of the picture."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from simulator.core.arrays import Real
from simulator.core.compiled import kernel
from simulator.scanning.search.spectrograms import Cells
from simulator.scanning.search.tiles import Tiles, stands_out

DEPTH = 100
"""An emission ends where it is this far below its own mean level."""
_PATIENCE = 12
"""A gap ends a box if it is e to this times likelier to be noise."""
CONTRAST = 3
"""What stands less above another's splatter is a part of it."""
_CLEAN = 1.5
_BLUR = 200
_MOST_CROSSED = 24
"""A box goes on across this many rows or columns that another has taken."""
_LONGEST_GAP = 64
_MOST_STEPS = 24
_SPLATTERS = 8
DROWNED = 30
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

    def distance(self, other: Box) -> int:
        """The columns between the two, or minus those that they share."""
        return max(self.low, other.low) - min(self.high, other.high)

    def take(self, other: Box) -> None:
        """Grow around `other`."""
        if other.start >= self.stop:
            self.fading = self.level / other.level
        self.start = min(self.start, other.start)
        self.stop = max(self.stop, other.stop)
        self.low = min(self.low, other.low)
        self.high = max(self.high, other.high)
        self.energy += other.energy
        self.contrast = max(self.contrast, other.contrast)
        self.skirt = (min(self.skirt[0], other.skirt[0]), max(self.skirt[1], other.skirt[1]))
        self.drowned = (
            min(self.drowned[0], other.drowned[0]),
            max(self.drowned[1], other.drowned[1]),
        )


def find_boxes(levels: Real, tiles: Tiles, trust: Real, kind: Cells) -> tuple[list[Box], Real]:
    """The boxes in cells of floor 1, and the cells that are left, which are NaN in the boxes.

    `trust` is below 1 in the columns where a steady line makes a gap hard to see.
    """
    left = levels.copy()
    boxes = []
    for seed in tiles.seeds(left):
        box = _fitted(left, Box(*seed), trust, kind)
        is_real = _measure(box, levels, left, kind)
        left[box.cells] = np.nan
        if not is_real:
            continue
        if kind.has_splatter and box.splatters:
            _remove_skirt(left, box, kind.looks)
            _remove_clicks(left, box.start, box.stop, box.low, box.high, box.power)
        boxes.append(box)
    return boxes, left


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


def _fitted(cells: Real, box: Box, trust: Real, kind: Cells) -> Box:
    """Move the edges in time and in frequency by turns, to where they are likeliest."""
    depth = DEPTH if kind.has_splatter else math.inf
    level = _mean(cells, box.start, box.stop, box.low, box.high)
    for _ in range(_MOST_STEPS):
        before = (box.start, box.stop, box.low, box.high)
        for in_time in (box.rows < box.columns, box.rows >= box.columns):
            level = max(level, 1 + kind.least_excess)
            even = max(math.log(level) / (1 - 1 / level), 1 + kind.least_excess / 2)
            bar = max(even, level / depth)
            weight = kind.looks * (1 - 1 / level) * even / bar
            corners = (box.start, box.stop, box.low, box.high)
            first, last = _likeliest(cells, *corners, in_time, bar, weight, trust)
            if in_time:
                box.start, box.stop = first, last
            else:
                box.low, box.high = first, last
            if corners != (box.start, box.stop, box.low, box.high):
                level = _mean(cells, box.start, box.stop, box.low, box.high)
        if before == (box.start, box.stop, box.low, box.high):
            break
    box.contrast = level
    return box


def _remove_skirt(cells: Real, box: Box, looks: float) -> None:
    """Divide the box's rows by what falls away from it on either side, and only while it is on."""
    clicks = min(2, (box.rows - 1) // 2)
    slices = min(max(box.rows // 4, 1), _SKIRT_SLICES)
    cuts = np.linspace(box.start + clicks, box.stop - clicks, slices + 1).astype(int).tolist()
    # A neighbour that is on for a part of the time is no skirt.
    during = np.fmin.reduce([_spectrum(cells, *rows, looks) for rows in pairwise(cuts)])
    flanks = [(box.start - rows, box.start - rows // 8) for rows in _FLANK_ROWS]
    flanks += [(box.stop + rows // 8, box.stop + rows) for rows in _FLANK_ROWS]
    flanks = [(start, stop) for start, stop in flanks if start >= 0 and stop <= len(cells)]
    without = [_spectrum(cells, *flank, looks) for flank in flanks]
    excess = during - (np.fmax(np.fmin.reduce(without), 1) if without else 1)
    skirt = np.zeros(cells.shape[1], np.float32)
    skirt[box.high :] = np.fmin.accumulate(excess[box.high :])
    skirt[: box.low] = np.fmin.accumulate(excess[: box.low][::-1])[::-1]
    skirt = np.minimum(np.nan_to_num(skirt), box.level / _SPLATTERS)  # more is a neighbour
    skirt[box.low : box.high] = np.inf
    low, high = _span(skirt > 0.1)
    # The running minimum reads too low.
    cells[box.start : box.stop, low:high] /= 1 + 1.5 * np.maximum(skirt[low:high], 0)
    box.skirt = _span(skirt > 1)
    box.drowned = _span(skirt > DROWNED)


def _span(mask: np.ndarray) -> tuple[int, int]:
    return int(mask.argmax()), len(mask) - int(mask[::-1].argmax())


@kernel
def _spectrum(cells: Real, start: int, stop: int, looks: float) -> Real:
    """The mean of some of these rows, over enough columns to be steady. NaN where all is blank."""
    columns = cells.shape[1]
    sums = np.zeros(columns, np.float32)
    counts = np.zeros(columns, np.float32)
    step = 1 + (stop - start) // _SKIRT_ROWS
    for row in range(start, stop, step):
        for column in range(columns):
            cell = cells[row, column]
            sums[column] += cell if cell == cell else np.float32(0)
            counts[column] += np.float32(cell == cell)
    reach = int(_SKIRT_LOOKS / 2 * step / (looks * (stop - start)))
    means = np.empty(columns, np.float32)
    for column in range(columns):
        total = np.float32(0)
        count = np.float32(0)
        for near in range(max(column - reach, 0), min(column + reach + 1, columns)):
            total += sums[near]
            count += counts[near]
        means[column] = total / count
    return means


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
def _mean(cells: Real, start: int, stop: int, low: int, high: int) -> float:
    total = np.float64(0)
    count = 0
    for row in range(start, stop):
        values = cells[row, low:high]
        for column in range(len(values)):
            cell = values[column]
            total += cell if cell == cell else np.float32(0)
            count += cell == cell
    return total / max(count, 1)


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


@kernel
def _likeliest(
    cells: Real,
    start: int,
    stop: int,
    low: int,
    high: int,
    in_time: bool,
    bar: float,
    weight: float,
    trust: Real,
) -> tuple[int, int]:
    """The run of rows, or of columns, that stands above `bar` where the box is."""
    first, last = (start, stop) if in_time else (low, high)
    size = cells.shape[0] if in_time else cells.shape[1]
    reach = max(2 * (last - first), 32)
    begin, end = max(first - reach, 0), min(last + reach, size)
    sums = np.zeros(end - begin, np.float32)
    counts = np.zeros(end - begin, np.float32)
    # Clipped, so that a row counts only if most of it is filled, and not for a neighbour's corner.
    clip = np.float32(max(1.5 * bar, 5))
    if in_time:
        for row in range(begin, end):
            values = cells[row, low:high]
            total = np.float32(0)
            count = np.float32(0)
            for column in range(len(values)):
                cell = values[column]
                total += min(cell, clip) if cell == cell else np.float32(0)
                count += np.float32(cell == cell)
            sums[row - begin] = total
            counts[row - begin] = count
    else:
        for row in range(start, stop):
            values = cells[row, begin:end]
            for column in range(len(values)):
                cell = values[column]
                sums[column] += min(cell, clip) if cell == cell else np.float32(0)
                counts[column] += np.float32(cell == cell)
    best = (first, last)
    best_overlap = 0
    opened = closed = begin
    score = peak = 0.0
    for index in range(begin, end + 1):
        if index < end:
            gain = weight * (sums[index - begin] - bar * counts[index - begin])
            if not in_time and gain < 0:
                gain *= trust[index]
            score += gain if counts[index - begin] else -_PATIENCE / _MOST_CROSSED
            if score > peak:
                peak = score
                closed = index + 1
        if index == end or score <= 0 or peak - score > _PATIENCE or index - closed > _LONGEST_GAP:
            if index == size and peak > 0 and peak - score < _PATIENCE / 3:
                closed = size
            overlap = min(closed, last) - max(opened, first)
            if overlap > best_overlap:
                best, best_overlap = (opened, closed), overlap
            opened = closed = index + 1
            score = peak = 0.0
    first, last = best
    if begin == 0 and weight * (bar * counts[:first].sum() - sums[:first].sum()) < _PATIENCE / 3:
        first = 0 if counts[:first].all() and first < min(last - first, _LONGEST_GAP) else first
    return first, last
