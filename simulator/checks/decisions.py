"""Probes of a detector's stages, and of attacks on its reports."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator import channels, noise, signals
from simulator.checks.repeating import repeatable
from simulator.core.arrays import Array, Real, returned
from simulator.core.devices import one_thread
from simulator.core.protocols import fresh_copy
from simulator.core.randomness import Streams
from simulator.core.ranges import Uniform
from simulator.detectors import Memory, Model
from simulator.detectors.features import Features
from simulator.detectors.observation import Need, Observation
from simulator.detectors.quantizers import as_heard
from simulator.detectors.reception import Reception
from simulator.detectors.rows import require_independent_rows
from simulator.detectors.scoring import Scorer
from simulator.sampling.sampler import Activity, Sampler
from simulator.sampling.strength import Strength
from simulator.sampling.world import Frontend, Propagation, World

_MOST_TRIALS = 48
_MOST_VALUES = 2**21


def _observation(need: Need, users: int, samples: int, real: bool) -> Observation:
    """Fixed trials. The first third is idle, and the rest has signals from faint to strong."""
    frontend = Frontend(users, samples, real, noise.Gaussian())
    propagation = Propagation(signals.Gaussian(), channels.Rayleigh(), sample_rate_hz=1)
    faintest_db = -5 * np.log10(users * samples)
    world = World(frontend, propagation, Strength(Uniform(faintest_db, 15)))
    sampler = Sampler(world, need, Streams(0).child("probe"))
    trials = int(np.clip(_MOST_VALUES // (users * samples), 3, _MOST_TRIALS))
    if sampler.representation != "samples":
        trials = _MOST_TRIALS
    return sampler.observe(0, Activity(np.arange(trials) >= trials // 3))


def try_features(features: Features, users: int, samples: int, real: bool) -> Real:
    observation = _observation(features.report.needs, users, samples, real)

    def extracted(data: Array) -> Real:
        reports = features.report.compute(replace(observation, data=data))
        return features.extract(reports, reference)

    with one_thread():
        idle = replace(observation, data=observation.data[: len(observation) // 3])
        reference = features.reference(features.report.compute(idle))
        values = require_independent_rows("detector", extracted, observation.data)
    if hasattr(features, "verdicts"):
        _require_monotone(features, users)
    return values


def _require_monotone(rule: Any, users: int) -> None:
    powers = Streams(0).rng("votes").random((64, users))
    verdicts = np.array([rule.verdicts(powers, level) for level in np.linspace(0, 1, 33)])
    if (verdicts[1:] > verdicts[:-1]).any():
        raise ValueError(
            "detector: one more busy vote turned this rule's verdict to idle, so no local "
            "threshold can hold its target"
        )


def try_classifier(
    classifier: Any, features: Features, users: int, samples: int, real: bool
) -> Any:
    return classifier.probe(try_features(features, users, samples, real))


def try_memory(memory: Memory, scorer: Scorer, users: int, samples: int, real: bool) -> Real:
    observation = _observation(scorer.detector.needs, users, samples, real)

    def scores(_: Generator) -> Real:
        own = fresh_copy("detector", memory)
        if own.calibrates_itself:
            weights = own.calibrate([Reception(observation)], 0.5)
        else:
            weights = own.fit(np.asarray(own.evidence(scorer, Reception(observation)), float)[None])
        model = Model(own, users, samples, real, scorer.fits, scorer.calibrations, "", weights)
        return returned(
            "detector: a memory's step", model.follow([observation]), (len(observation),)
        )

    return repeatable("detector", scores)


def try_falsifier(falsifier: Any, users: int) -> list[Real]:
    observation = _observation("powers", users, samples=100, real=False)

    def falsified(_: Generator) -> list[Real]:
        reception = Reception(observation, falsifier=falsifier)
        return [as_heard(observation.powers, 1.1, None, reception), reception.as_claimed().powers]

    return repeatable("attack", falsified)
