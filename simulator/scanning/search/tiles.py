"""Tiles of many shapes, from tall to wide. One that stands above the noise seeds an emission."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.core.arrays import Int, Real
from simulator.core.compiled import helper, kernel

_DEVIATIONS = 6.5
"""For up to a million samples. More give noise more chances, and so need more."""
_USUAL_CELLS = 2**21
_FITTED_DEVIATIONS = 5.5
_SIDES = 2 ** np.arange(13)
_SMALL_CELLS = 64
_LEAST_TILES = 40
_MOST_TILES = 4000
_BUCKET = 8


@dataclass(frozen=True)
class Tiles:
    """Shapes (rows, columns), and for each the mean over the floor that noise does not reach."""

    shapes: Int
    thresholds: Real
    deviations: float

    @classmethod
    def ideal(cls, rows: int, columns: int, looks: float, least_excess: float) -> Tiles:
        """For Gaussian noise. The areas rise by fours, and a tile holds four looks or more."""
        shapes = np.array(
            [
                (height, width)
                for area in _SIDES[::2]
                for height in _SIDES[min(area, rows) >= _SIDES]
                if (width := area // height) <= columns and (area * looks >= 4 or area > 4)
            ]
            or [(1, 1)]
        )
        if looks < 4 and (shapes.min(axis=1) > 1).any():  # neighbouring cells rise together
            shapes = shapes[shapes.min(axis=1) > 1]
        spreads = 1 / (3 * np.sqrt(looks * shapes.prod(axis=1)))
        deviations = _DEVIATIONS + np.log(max(rows * columns / _USUAL_CELLS, 1)) / _DEVIATIONS
        thresholds = np.maximum(_threshold(spreads, deviations), 1 + least_excess)
        return cls(shapes, thresholds, deviations)

    def raised_for(self, idle: Real, from_below: bool = False) -> Tiles:
        """With higher thresholds where real noise varies more. `idle` is NaN in emissions.

        If faint ones may be left, the spread is read `from_below`.
        """
        sums = _Sums(idle)
        areas = self.shapes.prod(axis=1)
        thresholds = self.thresholds.copy()
        for index, (height, width) in enumerate(self.shapes.tolist()):
            means = sums.of(height, width).ravel() / (height * width)
            means = means[:: 1 + len(means) // _MOST_TILES | 1]
            means = means[~np.isnan(means)]
            if len(means) >= _LEAST_TILES:
                measured = measured_threshold(means, self.deviations, from_below)
                thresholds[index] = max(thresholds[index], measured)
            else:  # what varies together in a smaller tile does so in this one too
                inside = (self.shapes <= (height, width)).all(axis=1) & (4 * areas == areas[index])
                raised = ((thresholds - 1) / (self.thresholds - 1))[inside].max(initial=1)
                thresholds[index] = 1 + (thresholds[index] - 1) * raised
        return Tiles(self.shapes, thresholds, self.deviations)

    def seeds(self, cells: Real) -> Iterator[tuple[int, int, int, int]]:
        """(start, stop, low, high), strongest first. The caller may blank `cells` in between."""
        small = self.shapes.prod(axis=1) <= _SMALL_CELLS
        sums = _Sums(cells, blanks_are_noise=True)
        for chosen in (small, ~small):
            seeds, ranks = self._best(sums, np.flatnonzero(chosen))
            if len(seeds):
                sums = _Sums(cells, blanks_are_noise=True)
            while len(seeds):
                order = np.argsort(-ranks)
                seeds = seeds.take(order, axis=0)
                ranks = ranks.take(order)
                index = -1
                while (index := _next_seed(cells, seeds, ranks, self.thresholds, index + 1)) >= 0:
                    yield tuple(seeds[index, :4].tolist())
                seeds = seeds.compress(ranks > 1, axis=0)
                ranks = ranks[ranks > 1]

    def _best(self, sums: _Sums, shapes: Int) -> tuple[Int, Real]:
        """In each small bucket of cells, the tile that exceeds its threshold by the most."""
        ranks = np.ones(np.array(sums.cells.shape) // _BUCKET + 1, np.float32)
        seeds = np.empty((*ranks.shape, 3), np.int32)
        for shape in shapes.tolist():
            height, width = self.shapes[shape].tolist()
            quarters = sums.of(max(height // 2, 1), max(width // 2, 1))
            needed = np.float32(self.thresholds[shape] * height * width)
            _rank_tiles(quarters, height, width, needed, shape, ranks, seeds)
        found = np.flatnonzero(ranks > 1)
        start, low, shape = seeds.reshape(-1, 3).take(found, axis=0).T
        height, width = self.shapes.take(shape, axis=0).T
        return np.column_stack([start, start + height, low, low + width, shape]), ranks.take(found)


class _Sums:
    """The sums over tiles that do not overlap, each shape made from one half as large."""

    def __init__(self, cells: Real, blanks_are_noise: bool = False) -> None:
        self.cells = cells
        self.blank = np.float32(1 if blanks_are_noise else np.nan)
        self.made: dict[tuple[int, int], Real] = {}

    def of(self, height: int, width: int) -> Real:
        if (height, width) == (1, 1):
            return self.cells
        if (height, width) not in self.made:
            is_taller = height >= width
            half = self.of(height // 2, width) if is_taller else self.of(height, width // 2)
            self.made[height, width] = _pairs(half, is_taller, self.blank)
        return self.made[height, width]


def measured_threshold(
    means: Real, deviations: float = _DEVIATIONS, from_below: bool = False
) -> float:
    shares = [0.03, 0.28] if from_below else [0.5, 0.9]  # either pair is 1.29 deviations apart
    low, high = np.cbrt(np.sort(means)[np.multiply(shares, len(means)).astype(int)])
    return float(_threshold((high - low) / 1.29, deviations))


def stands_out(mean: float, looks: float) -> bool:
    """Whether a box that was fitted to a seed is still too high for noise."""
    return looks > 0 and mean > (1 + _FITTED_DEVIATIONS / (3 * looks**0.5)) ** 3


def _threshold(spread: Real, deviations: float) -> Real:
    """The cube root of a mean of powers is nearly normal (Wilson and Hilferty)."""
    return (1 + deviations * spread) ** 3


@helper
def _or(cell: Any, blank: Any) -> Any:
    return cell if cell == cell else blank


@kernel
def _pairs(cells: Real, of_rows: bool, blank: float) -> Real:
    rows, columns = cells.shape
    sums = np.empty((rows // 2, columns) if of_rows else (rows, columns // 2), np.float32)
    for row in range(len(sums)):
        if of_rows:
            upper, lower = cells[2 * row], cells[2 * row + 1]
            for column in range(columns):
                sums[row, column] = _or(upper[column], blank) + _or(lower[column], blank)
        else:
            values = cells[row]
            for column in range(columns // 2):
                left, right = values[2 * column], values[2 * column + 1]
                sums[row, column] = _or(left, blank) + _or(right, blank)
    return sums


@kernel
def _rank_tiles(
    quarters: Real, height: int, width: int, needed: float, shape: int, ranks: Real, seeds: Int
) -> None:
    """Tiles overlap by half, so each is four quarters. A thin one counts some of them twice."""
    down, across = int(height > 1), int(width > 1)
    step = max(width // 2, 1)
    totals = np.empty(max(quarters.shape[1] - across, 0), np.float32)
    scale = np.float32((1 + down) * (1 + across) / (4 * needed))
    for row in range(len(quarters) - down):
        upper, lower = quarters[row], quarters[row + down]
        upper_right, lower_right = upper[across:], lower[across:]
        passing = 0
        for column in range(len(totals)):
            total = upper[column] + lower[column] + upper_right[column] + lower_right[column]
            totals[column] = total * scale
            passing += totals[column] > 1
        if not passing:
            continue
        start = row * max(height // 2, 1)
        best = ranks[(start + height // 2) // _BUCKET]
        places = seeds[(start + height // 2) // _BUCKET]
        for column in range(len(totals)):
            bucket = np.uint64(column * step + width // 2) // np.uint64(_BUCKET)
            if totals[column] > best[bucket]:
                best[bucket] = totals[column]
                places[bucket, 0], places[bucket, 1], places[bucket, 2] = (
                    start,
                    column * step,
                    shape,
                )


@kernel
def _next_seed(cells: Real, seeds: Int, ranks: Real, thresholds: Real, first: int) -> int:
    """The next seed that is still about as strong as it was. Weakened ones get their new rank."""
    for index in range(first, len(seeds)):
        start, stop, low, high, shape = seeds[index]
        total = np.float32(0)
        for row in range(start, stop):
            values = cells[row, low:high]
            for column in range(len(values)):
                total += _or(values[column], np.float32(1))
        rank = total / ((stop - start) * (high - low) * thresholds[shape])
        if rank > max(1, 0.8 * ranks[index]):
            ranks[index] = 0
            return index
        ranks[index] = rank
    return -1
