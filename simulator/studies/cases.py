"""A scenario made ready to run: in one drop, with its random streams and its trained model."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.events.setup import Setup
from simulator.learning.training import train_all
from simulator.learning.workers import Workers
from simulator.scenario import Scenario
from simulator.scenario.assembly import Assembly


@dataclass(frozen=True, eq=False)
class Case:
    """One point of a study, in one repeat and one drop."""

    scenario: Scenario
    setup: Setup
    models: tuple[Model, ...]
    """One for each kind of group."""
    streams: Streams
    drop: int

    @property
    def model(self) -> Model:
        """That of the largest group."""
        return self.models[-1]


def prepare(
    scenarios: Sequence[Scenario], seed: int, workers: Workers, repeats: int = 1, drops: int = 1
) -> list[list[list[Case]]]:
    """The cases of each scenario, repeat and drop. Repeats share their drops."""
    root = Streams(seed)
    repeat_streams = [root, *(root.child("repeat", repeat) for repeat in range(1, repeats))]
    wanted: list[tuple[Assembly, Streams]] = []
    for scenario in scenarios:
        assemblies = [Assembly(scenario, seed, drop) for drop in range(drops)]
        wanted += [(one, streams) for streams in repeat_streams for one in assemblies]
    cases = iter(_cases(wanted, workers))
    return [[[next(cases) for _ in range(drops)] for _ in range(repeats)] for _ in scenarios]


def _cases(wanted: list[tuple[Assembly, Streams]], workers: Workers) -> list[Case]:
    for assembly, _ in wanted:
        if not assembly.drop:
            workers.keys(assembly.setup)  # checks the user's models before any training
    requests = [assembly.requests(streams) for assembly, streams in wanted]
    models = iter(train_all(list(itertools.chain(*requests)), workers))
    return [
        Case(one.scenario, one.setup, tuple(next(models) for _ in own), streams, one.drop)
        for (one, streams), own in zip(wanted, requests, strict=True)
    ]


def thresholds_among(cases: list[list[Case]]) -> int:
    """How many thresholds, calibrated independently, the repeats and drops of one point have."""
    return len({id(case.model.final_calibration) for repeat in cases for case in repeat})


def drops_differ(cases: list[list[Case]]) -> bool:
    """Whether the drops of one point differ in any user's SNR."""
    if len(cases[0]) > 1 and cases[0][0].scenario.is_mapped:
        return True
    worlds = [case.setup.world for case in cases[0]]
    for heard in ([w.primary for w in worlds], [w.impostor_strength for w in worlds]):
        gains_db = np.array([strength.gain_db for strength in heard if strength])
        if len(gains_db) and np.ptp(gains_db, axis=0).any():
            return True
    return False


def prepare_one(scenario: Scenario, seed: int, workers: Workers, drop: int = 0) -> Case:
    return _cases([(Assembly(scenario, seed, drop), Streams(seed))], workers)[0]
