"""Tiles of many shapes, from tall to wide. One that stands above the noise seeds an emission."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.core.arrays import Int, Real
from simulator.core.compiled import helper, kernel

_DEVIATIONS = 6.5
"""Noise passes a tile's threshold less than once in 10⁹ tiles."""
_FITTED_DEVIATIONS = 5.5
_SMALL_CELLS = 64
_LEAST_TILES = 40
_MOST_TILES = 2000
_BUCKET = 8
_CLIP = 1e8
"""Larger cells would leave the running sums no digits for the noise."""


@dataclass(frozen=True)
class Tiles:
    """Shapes (rows, columns), and for each the mean over the floor that noise does not reach."""

    shapes: Int
    thresholds: Real

    @classmethod
    def ideal(cls, rows: int, columns: int, looks: float, least_excess: float) -> Tiles:
        """For Gaussian noise. The areas rise by fours, and a tile holds four looks or more."""
        sides = 2 ** np.arange(13)
        shapes = np.array(
            [
                (height, width)
                for area in sides[::2]
                for height in sides[sides <= min(area, rows)]
                if (width := area // height) <= columns and (area * looks >= 4 or area > 4)
            ]
            or [(1, 1)]
        )
        if looks < 4 and len(shapes) > 1:  # the cells of one tone's main lobe rise together
            shapes = shapes[(shapes.min(axis=1) > 1) | (min(rows, columns) == 1)]
        spreads = 1 / (3 * np.sqrt(looks * shapes.prod(axis=1)))
        return cls(shapes, np.maximum(_threshold(spreads), 1 + least_excess))

    def raised_for(self, idle: Real, from_below: bool = False) -> Tiles:
        """With higher thresholds where real noise varies more. `idle` is NaN in emissions.

        If faint ones may be left, the spread is read `from_below`.
        """
        sums = _running_sums(idle)
        gaps = _running_sums(np.isnan(idle).astype(np.float32))
        thresholds = self.thresholds.copy()
        for index, (height, width) in enumerate(self.shapes):
            rows, columns = _spread_over(idle.shape, height, width)
            clean = _tile_sums(gaps, rows, columns, height, width) == 0
            if clean.sum() >= _LEAST_TILES:
                means = _tile_sums(sums, rows, columns, height, width)[clean] / (height * width)
                thresholds[index] = max(thresholds[index], measured_threshold(means, from_below))
            else:  # what varies together in a smaller tile does so in this one too
                inside = (self.shapes <= (height, width)).all(axis=1)
                raised = (thresholds - 1) / (self.thresholds - 1)
                nearest = inside & (self.shapes.prod(axis=1) * 4 == height * width)
                thresholds[index] += (thresholds[index] - 1) * (raised[nearest].max(initial=1) - 1)
        return Tiles(self.shapes, thresholds)

    def seeds(self, cells: Real) -> Iterator[tuple[int, int, int, int]]:
        """(start, stop, low, high), strongest first. The caller may blank `cells` in between."""
        small = self.shapes.prod(axis=1) <= _SMALL_CELLS
        sums = _running_sums(cells)
        for chosen in (small, ~small):
            seeds, ranks = _best_tiles(sums, self.shapes[chosen], self.thresholds[chosen])
            thresholds = self.thresholds[chosen][seeds[:, 4]]
            found = len(seeds) > 0
            while len(seeds):
                order = np.argsort(-ranks, kind="stable")
                seeds, ranks, thresholds = seeds[order], ranks[order], thresholds[order]
                index = -1
                while (index := _next_seed(cells, seeds, ranks, thresholds, index + 1)) >= 0:
                    yield tuple(seeds[index, :4].tolist())
                left = ranks > 1
                seeds, ranks, thresholds = seeds[left], ranks[left], thresholds[left]
            if found and chosen is small:
                sums = _running_sums(cells)


def measured_threshold(means: Real, from_below: bool = False) -> float:
    low, high = np.quantile(np.cbrt(means), [0.03, 0.28] if from_below else [0.5, 0.9])
    return float(_threshold((high - low) / 1.29))  # either pair lies so many deviations apart


def _threshold(spread: Real) -> Real:
    """The cube root of a mean of powers is nearly normal (Wilson and Hilferty)."""
    return (1 + _DEVIATIONS * spread) ** 3


def stands_out(mean: float, looks: float) -> bool:
    """Whether a box that was fitted to a seed is still too high for noise."""
    return looks > 0 and mean > (1 + _FITTED_DEVIATIONS / (3 * looks**0.5)) ** 3


def _spread_over(shape: tuple[int, ...], height: int, width: int) -> tuple[Int, Int]:
    """The corners of some tiles that do not overlap."""
    down, across = shape[0] // height, shape[1] // width
    count = min(down * across, _MOST_TILES)
    chosen = np.linspace(0, down * across - 1, count).astype(int)
    return chosen // max(across, 1) * height, chosen % max(across, 1) * width


def _tile_sums(sums: Real, rows: Int, columns: Int, height: int, width: int) -> Real:
    above = sums[rows, columns + width] - sums[rows, columns]
    return sums[rows + height, columns + width] - sums[rows + height, columns] - above


@helper
def _counted(cell: Any) -> Any:
    """A blanked cell counts as noise."""
    return min(cell, np.float32(_CLIP)) if cell == cell else np.float32(1)


@kernel
def _running_sums(cells: Real) -> Real:
    sums = np.empty((cells.shape[0] + 1, cells.shape[1] + 1))
    sums[0] = 0
    for row in range(cells.shape[0]):
        total = 0.0
        sums[row + 1, 0] = 0
        for column in range(cells.shape[1]):
            total += _counted(cells[row, column])
            sums[row + 1, column + 1] = sums[row, column + 1] + total
    return sums


@kernel
def _best_tiles(sums: Real, shapes: Int, thresholds: Real) -> tuple[Int, Real]:
    """In each small bucket of cells, the tile that exceeds its threshold by the most."""
    rows, columns = sums.shape[0] - 1, sums.shape[1] - 1
    across = columns // _BUCKET + 1
    ranks = np.zeros((rows // _BUCKET + 1) * across)
    seeds = np.empty((len(ranks), 5), np.int64)
    for shape in range(len(shapes)):
        height, width = shapes[shape, 0], shapes[shape, 1]
        if height > rows or width > columns:
            continue
        needed = thresholds[shape] * height * width
        step_down, step_across = max(height // 2, 1), max(width // 2, 1)
        for row in range(0, rows - height + step_down, step_down):
            start = min(row, rows - height)
            upper, lower = sums[start], sums[start + height]
            for column in range(0, columns - width + step_across, step_across):
                low = min(column, columns - width)
                total = lower[low + width] - lower[low] - upper[low + width] + upper[low]
                if total > needed:
                    bucket = (start + height // 2) // _BUCKET * across
                    bucket += (low + width // 2) // _BUCKET
                    if total > needed * ranks[bucket]:
                        ranks[bucket] = total / needed
                        seeds[bucket, 0], seeds[bucket, 1] = start, start + height
                        seeds[bucket, 2], seeds[bucket, 3] = low, low + width
                        seeds[bucket, 4] = shape
    found = np.flatnonzero(ranks)
    return seeds[found], ranks[found]


@kernel
def _next_seed(cells: Real, seeds: Int, ranks: Real, thresholds: Real, first: int) -> int:
    """The next seed that is still about as strong as it was. Weakened ones get their new rank."""
    for index in range(first, len(seeds)):
        tile = cells[seeds[index, 0] : seeds[index, 1], seeds[index, 2] : seeds[index, 3]]
        total = 0.0
        for row in range(tile.shape[0]):
            for column in range(tile.shape[1]):
                total += _counted(tile[row, column])
        rank = total / (tile.size * thresholds[index])
        if rank > max(1, 0.8 * ranks[index]):
            ranks[index] = 0
            return index
        ranks[index] = rank
    return -1
