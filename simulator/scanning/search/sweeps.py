"""A power log, as cells for the search."""

from __future__ import annotations

import numpy as np

from simulator.core.arrays import Int, Real, to_db
from simulator.recordings import PowerLog
from simulator.scanning.search.shape import smoothed

_MOST_CELLS = 2**20
_MOST_LOOKS = 400
_DEEPEST_DB = 15
_LEAST_BINS = 16
_LEAST_HOPS = 2.5


class Sweeps:
    """A row for each sweep. Its cells were averaged by an unknown amount, which is estimated."""

    hop = 1
    line_columns = 1.5
    least_excess = 1.0
    """A sweeping receiver's floor wanders with its tuning, so an emission must double it."""
    has_splatter = False
    dc: int | None = None

    def __init__(self, log: PowerLog, like: Sweeps | None = None) -> None:
        self.log = log
        self.rows, self.columns = log.power_db.shape
        self.length = self.rows
        self.own_bins: Real | None = np.column_stack([log.low_hz, log.high_hz])
        first = log.power_db[: max(2, _MOST_CELLS // self.columns)]
        known = first[np.isfinite(first)]
        self.reference_db: float = (
            like.reference_db if like else float(np.median(known) if known.size else 0)
        )
        self.droop_db: Real = like.droop_db if like else _droop_db(first, log.place_in_hop)
        self.sweep_s: float = like.sweep_s if like else _sweep_s(log)
        steps_db = np.diff(first, axis=0 if self.rows > 1 else 1)
        steps_db = np.abs(steps_db[~np.isnan(steps_db)])
        spread = 1.05 * np.median(steps_db) * np.log(10) / 10 if steps_db.size else 1
        # The variance of a power's logarithm is about 1/looks + 1/(2 looks²).
        variance = max(spread**2, 1 / _MOST_LOOKS)
        self.looks = float((1 + np.sqrt(1 + 2 * variance)) / (2 * variance))

    def read(self, start: int, stop: int) -> Real:
        levels_db = np.clip(
            self.log.power_db[start:stop] - (self.reference_db + self.droop_db), -150, 150
        )
        return (10 ** (levels_db / 10)).astype(np.float32, copy=False)

    def time(self, samples: Int) -> Real:
        return np.append(self.log.time_s, self.log.time_s[-1] + self.sweep_s)[samples]

    def hz(self, low: Real, high: Real) -> tuple[Real, Real]:
        return self.log.low_hz[low.astype(int)], self.log.high_hz[high.astype(int) - 1]

    def decibels(self, cells: Real) -> Real:
        return to_db(cells) + self.reference_db


def _sweep_s(log: PowerLog) -> float:
    """A lone sweep is taken to last a second."""
    return float(np.median(np.diff(log.time_s))) if len(log) > 1 else 1.0


def _droop_db(power_db: Real, places: Int | None) -> Real:
    """The fall toward the ends of each hop that the hops have in common, as the filter's does."""
    import pandas

    if places is None or not _LEAST_BINS <= places.max() < len(places) / _LEAST_HOPS:
        return np.zeros(power_db.shape[1], np.float32)
    levels = pandas.DataFrame(power_db).median()
    hops = np.cumsum(np.diff(places, prepend=places[0]) < 0)
    shapes = levels - levels.groupby(hops).transform("median")
    common = shapes.groupby(places).median().reindex(range(places.max() + 1)).fillna(0)
    # A signal that several hops have at one place is no droop, which falls toward the ends.
    common = np.clip(smoothed(common.to_numpy()), -_DEEPEST_DB, 0)
    middle = len(common) // 2
    lower = np.maximum.accumulate(common[:middle])
    upper = np.maximum.accumulate(common[middle:][::-1])[::-1]
    return np.append(lower, upper).astype(np.float32)[places]
