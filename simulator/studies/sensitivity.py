"""Search for the SNR at which each of many scenarios reaches a Pd.

The searches go in step, so that those in one world share their draws and their features.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from simulator.core.files import FilePath
from simulator.core.randomness import Streams
from simulator.learning.store import Store
from simulator.learning.workers import Workers
from simulator.scenario import Scenario
from simulator.studies import monte_carlo
from simulator.studies.cases import prepare
from simulator.studies.results import crossing
from simulator.studies.sweep import check_point

SEARCH_DB = (-40, 24)
_WIDEST_BRACKET_DB = 8
_SCOUT_TRIALS = 150
_CHEAP_FACTOR = 10


@dataclass
class Search:
    scenario: Scenario
    """With its trained model."""
    pd: float
    low_db: int = SEARCH_DB[0]
    high_db: int = SEARCH_DB[1]
    rows: dict[int, dict[str, Any]] = field(default_factory=dict)
    """What was measured in full at each SNR."""

    @property
    def middle_db(self) -> int:
        return (self.low_db + self.high_db) // 2

    @property
    def is_cheap(self) -> bool:
        return self.scenario.world.has_shortcut(self.scenario.detector.base.needs)

    @property
    def pfa(self) -> float:
        return self.rows[self.low_db]["pfa"]

    def halve(self, pd_in_the_middle: float) -> None:
        if pd_in_the_middle >= self.pd:
            self.high_db = self.middle_db
        else:
            self.low_db = self.middle_db

    def missing_db(self) -> list[int]:
        return [snr for snr in range(self.low_db, self.high_db + 1) if snr not in self.rows]

    def widen(self) -> None:
        """Until the ends of the interval are bracketed too."""
        if self.high_db - self.low_db > _WIDEST_BRACKET_DB or self.high_db >= SEARCH_DB[1]:
            return
        self.low_db -= bool(self.rows[self.low_db]["pd_high"] >= self.pd)
        self.high_db += bool(self.rows[self.high_db]["pd_low"] < self.pd)

    def needed_db(self) -> list[float]:
        """The SNR, and the ends of its interval."""
        snr_db = sorted(self.rows)
        return [
            crossing(snr_db, [self.rows[snr][name] for snr in snr_db], self.pd)
            for name in ("pd", "pd_high", "pd_low")
        ]


def find_snrs(
    scenarios: list[Scenario], pd: float, trials: int, seed: int, jobs: Any, store: FilePath
) -> list[Search]:
    """Train, bisect on a few trials of their own, and then measure around the answer."""
    workers = Workers(jobs, Store(store))
    for scenario in scenarios:
        check_point(scenario, duration_s=None, drops=1)
    trained = [cases[0][0] for cases in prepare(scenarios, seed, workers)]
    searches = [Search(case.scenario.replace(detector=case.model), pd) for case in trained]

    def measure(points: list[tuple[Search, int]], trials: int, seed: int) -> list[dict[str, Any]]:
        at_snrs = [search.scenario.replace(snr_db=snr_db) for search, snr_db in points]
        return monte_carlo.measure(prepare(at_snrs, seed, workers), trials, None, pd, workers)

    scouting = int(Streams(seed).rng("scout").integers(2**62))
    while wide := [search for search in searches if search.high_db - search.low_db > 1]:
        rows = measure([(x, x.middle_db) for x in wide], min(trials, _SCOUT_TRIALS), scouting)
        for search, row in zip(wide, rows, strict=True):
            search.halve(row["pd"])
    for is_cheap, count in ((True, trials * _CHEAP_FACTOR), (False, trials)):
        own = [search for search in searches if search.is_cheap == is_cheap]
        while points := [(search, snr_db) for search in own for snr_db in search.missing_db()]:
            for (search, snr_db), row in zip(points, measure(points, count, seed), strict=True):
                search.rows[snr_db] = row
            for search in own:
                search.widen()
    return searches
