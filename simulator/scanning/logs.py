"""The scan of a power log."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from simulator.recordings import PowerLog, bands, read
from simulator.scanning import deciding
from simulator.scanning.detection import Verdicts
from simulator.scanning.parts import Part
from simulator.scanning.search.emissions import search
from simulator.scanning.search.sweeps import Sweeps

_PAUSE = 3
"""A step of more than so many sweeps is a pause, in which nothing was observed."""
_TICK_S = 1


def searched_band(log: PowerLog, band_hz: tuple[float, float] | None) -> tuple[float, float]:
    whole = (float(log.low_hz[0]), float(log.high_hz[-1]))
    low, high = band_hz or whole
    if not bands.holds(whole, (low, high)) or not ((log.low_hz < high) & (log.high_hz > low)).any():
        raise ValueError(f"band_hz: {log!r} does not cover {low:,.10g} to {high:,.10g} Hz")
    return low, high


def searched(log: PowerLog, band: tuple[float, float], noise: Any) -> list[Part]:
    """A part for each run of sweeps without a pause."""
    whole = Sweeps(log)
    quiet = None
    if noise is not None:
        noise = read(noise)
        if not (isinstance(noise, PowerLog) and np.array_equal(noise.low_hz, log.low_hz)):
            raise ValueError(f"noise: must be a power log with the bins of {log.name}")
        quiet = Sweeps(noise, like=whole)
    is_vouched = noise is not None and noise.files != log.files
    pauses = np.flatnonzero(np.diff(log.time_s) > _PAUSE * whole.sweep_s + _TICK_S) + 1
    parts = []
    for start, stop in pairwise([0, *pauses.tolist(), len(log)]):
        cells = Sweeps(log[start:stop], like=whole) if len(pauses) else whole
        found = search(cells, quiet, is_vouched)
        parts.append(Part(cells, found, band, 1, stop - start, start, log.time_s[start]))
    return parts


def verdicts(part: Part) -> Verdicts:
    if part.search.reason:
        return deciding.cannot_tell(part)
    return Verdicts.of_emissions(part.busy, part.busy | ~part.unknown_in(part.band))
