"""A part's power in decibels, at the size of a picture."""

from __future__ import annotations

import numpy as np

from simulator.core.arrays import Bool, Int, Real
from simulator.scanning.parts import Part
from simulator.scanning.search.shape import mean_of

_MOST_BINS = 512
_MOST_AVERAGED = 32


def picture(part: Part, columns: int) -> tuple[Int, Real, Real]:
    """The edges in samples and in Hz, and the levels (time, frequency). A long part is sampled."""
    cells = part.cells
    low_hz, high_hz, shown = _bins(part)
    count = max(min(columns, cells.rows), 1)
    rows = np.arange(count + 1) * cells.rows // count
    levels = np.full((count, shown.sum()), np.nan)
    for index in range(min(count, cells.rows)):
        stop = min(rows[index + 1], rows[index] + _MOST_AVERAGED)
        levels[index] = mean_of(cells.read(rows[index], stop)[:, shown])
    # The highest of several bins, so that a narrow carrier stays in sight.
    starts = np.arange(0, shown.sum(), -(-shown.sum() // _MOST_BINS))
    levels = np.fmax.reduceat(levels, starts, axis=1)
    samples = np.append(rows[:-1] * cells.hop + cells.hop // 2 * (rows[:-1] > 0), cells.length)
    return samples, np.append(low_hz[shown][starts], high_hz[shown][-1]), cells.decibels(levels)


def spectra(part: Part) -> tuple[Real, Real, Real]:
    """Frequencies, and the mean power and the floor at them. What is unknown is NaN."""
    low_hz, high_hz, shown = _bins(part)
    search = part.search
    unknown = np.full(len(shown), np.nan)
    mean = unknown if search.spectrum is None else search.spectrum
    floor = unknown if search.reason or not search.floor else search.floor.level
    mean_db, floor_db = (part.cells.decibels(levels[shown]) for levels in (mean, floor))
    return (low_hz + high_hz)[shown] / 2, mean_db, floor_db


def _bins(part: Part) -> tuple[Real, Real, Bool]:
    columns = np.arange(part.cells.columns)
    low_hz, high_hz = part.cells.hz(columns, columns + 1)
    return low_hz, high_hz, (high_hz > part.band[0]) & (low_hz < part.band[1])
