"""The power and the largest eigenvalue of many runs of frequency cells, each on a vector lane."""

from __future__ import annotations

import numpy as np

from simulator.core.arrays import Complex, Int, Real
from simulator.core.compiled import helper, lean_kernel
from simulator.core.eigen import Room, largest
from simulator.core.lanes import WIDTH, complexes, groups_of, store


def powers_and_eigenvalues(cells: Complex, gains: Real, bands: Int) -> Real:
    """(2, trials, bands) from (trials, cells, users, users), with each user scaled by its gain.

    A band is a row (start, stop), and may run past the last cell into the first ones. Single
    precision is enough for the largest eigenvalue.
    """
    trials, _, users, _ = cells.shape
    whole_lanes = np.resize(bands, (groups_of(len(bands)) * WIDTH, 2))
    found = np.empty((2, trials, len(whole_lanes)), np.float32)
    running = np.zeros((users, users, 2, bands.max() + 1))
    _search(cells, gains, whole_lanes.T.copy(), running, Room.of(users, np.float32), found)
    return found[..., : len(bands)]


@lean_kernel
def _search(
    cells: Complex, gains: Real, bands: Int, running: Real, room: Room, found: Real
) -> None:
    matrix = complexes(room.matrix)
    for trial in range(len(cells)):
        _accumulate(cells[trial], gains[trial], running)
        for first in range(0, bands.shape[1], WIDTH):
            _fill(running, bands[0, first:], bands[1, first:], room.matrix)
            power = 0.0
            for i in range(len(matrix)):
                power += matrix[i, i].real
            store(found[0, trial], first, power)
            store(found[1, trial], first, largest(room))


@helper
def _accumulate(cells: Complex, gains: Real, running: Real) -> None:
    """The sum of the cells before each one, for each entry of the lower triangle."""
    for i in range(len(gains)):
        for j in range(i + 1):
            gain = gains[i] * gains[j]
            real, imaginary = running[i, j, 0], running[i, j, 1]
            total = 0j
            for cell in range(len(real) - 1):
                total += cells[cell if cell < len(cells) else cell - len(cells), i, j]
                real[cell + 1], imaginary[cell + 1] = total.real * gain, total.imag * gain


@helper
def _fill(running: Real, starts: Int, stops: Int, matrix: Real) -> None:
    # Most bands follow each other cell by cell, so that their sums lie side by side.
    is_a_run = True
    for lane in range(WIDTH - 1):
        is_a_run &= starts[lane + 1] - starts[lane] == 1 == stops[lane + 1] - stops[lane]
    for i in range(len(matrix)):
        for j in range(i + 1):
            for part in range(2):
                sums, lanes = running[i, j, part], matrix[i, j, part]
                if is_a_run:
                    after, before = sums[stops[0] :], sums[starts[0] :]
                    for lane in range(WIDTH):
                        lanes[lane] = after[lane] - before[lane]
                else:
                    for lane in range(WIDTH):
                        lanes[lane] = sums[np.uint64(stops[lane])] - sums[np.uint64(starts[lane])]
