"""A scenario made ready to run: in one drop, with its random streams and its trained model."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.events.schedule import Setup
from simulator.learning.training import train_all
from simulator.learning.workers import Workers
from simulator.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Case:
    """One point of a study, in one repeat and one drop."""

    scenario: Scenario
    setup: Setup
    model: Model
    streams: Streams
    drop: int


def prepare(
    scenarios: Sequence[Scenario], seed: int, workers: Workers, repeats: int = 1, drops: int = 1
) -> list[list[list[Case]]]:
    """The cases of each scenario, repeat and drop. Repeats share their drops."""
    root = Streams(seed)
    repeat_streams = [root, *(root.child("repeat", repeat) for repeat in range(1, repeats))]
    places: list[tuple[Scenario, Setup, int]] = []
    requests = []
    for scenario in scenarios:
        setups = [scenario.setup(seed, drop) for drop in range(drops)]
        workers.keys(setups[0])  # checks the user's models before any training
        for streams, drop in itertools.product(repeat_streams, range(drops)):
            places.append((scenario, setups[drop], drop))
            requests.append(scenario.request(streams, setups[drop], drop))
    models = train_all(requests, workers)
    cases = (
        Case(scenario, setup, model, request.streams, drop)
        for (scenario, setup, drop), request, model in zip(places, requests, models, strict=True)
    )
    return [[[next(cases) for _ in range(drops)] for _ in range(repeats)] for _ in scenarios]


def thresholds_among(cases: list[list[Case]]) -> int:
    """How many thresholds, calibrated independently, the repeats and drops of one point have."""
    return len({id(case.model.final_calibration) for repeat in cases for case in repeat})


def drops_differ(cases: list[list[Case]]) -> bool:
    """Whether the drops of one point differ in any user's SNR."""
    worlds = [case.setup.world for case in cases[0]]
    for heard in ([w.primary for w in worlds], [w.impostor_strength for w in worlds]):
        gains_db = np.array([strength.gain_db for strength in heard if strength])
        if len(gains_db) and np.ptp(gains_db, axis=0).any():
            return True
    return False


def prepare_one(scenario: Scenario, seed: int, workers: Workers) -> Case:
    return prepare([scenario], seed, workers)[0][0][0]
