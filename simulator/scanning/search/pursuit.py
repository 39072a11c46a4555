"""Fit a box to each seed, strongest first, and take it out of the picture."""

from __future__ import annotations

import math

import numpy as np

from simulator.core.arrays import Real
from simulator.core.compiled import kernel
from simulator.scanning.search.boxes import CONTRAST, DEPTH, Box
from simulator.scanning.search.fitting import fit
from simulator.scanning.search.skirts import remove_clicks, remove_skirt
from simulator.scanning.search.spectrograms import Cells
from simulator.scanning.search.tiles import Tiles, stands_out

_CLEAN = 1.5


def find_boxes(levels: Real, tiles: Tiles, trust: Real, kind: Cells) -> tuple[list[Box], list[Box]]:
    """The boxes in cells of floor 1, and the places where their skirts could hide another.

    `trust` is below 1 in the columns where a steady line makes a gap hard to see.
    """
    left = levels.copy()
    depth = float(DEPTH) if kind.has_splatter else math.inf
    boxes = []
    hiding = []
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
            hiding += remove_skirt(left, box, kind.looks)
            remove_clicks(left, box.start, box.stop, box.low, box.high, box.power)
        boxes.append(box)
    return boxes, hiding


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
