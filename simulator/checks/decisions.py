"""Probes of a detector's stages, and of attacks on its reports."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator import channels, noise, signals
from simulator.checks.repeating import repeatable
from simulator.core.arrays import Array, Real
from simulator.core.devices import one_thread
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.core.ranges import Uniform
from simulator.detectors import Memory, Model
from simulator.detectors.fusion import Features
from simulator.detectors.memory import weights_from
from simulator.detectors.observation import Need, Observation
from simulator.detectors.quantizers import as_heard
from simulator.detectors.reception import Reception
from simulator.detectors.rows import require_independent_rows
from simulator.detectors.scoring import Scorer
from simulator.sampling.sampler import Activity, Sampler
from simulator.sampling.strength import Strength
from simulator.sampling.world import Frontend, Propagation, World

_LEAST_TRIALS = 48
_MOST_VALUES = 2**21
_CLASSIFIED_TRIALS = 600


def _observation(need: Need, users: int, samples: int, real: bool) -> Observation:
    """Fixed trials. The first third is idle, and the rest has signals from faint to strong."""
    frontend = Frontend(users, samples, real, noise.Gaussian())
    propagation = Propagation(signals.Gaussian(), channels.Rayleigh(), sample_rate_hz=1)
    faintest_db = -5 * np.log10(users * samples)
    world = World(frontend, propagation, Strength(Uniform(faintest_db, 15)))
    sampler = Sampler(world, need, Streams(0).child("probe"))
    affordable = max(3, _MOST_VALUES // (users * samples))
    # No batch is ever longer than a chunk, so no window over rows can hide.
    trials = max(sampler.chunk, min(affordable, _LEAST_TRIALS))
    return sampler.observe(0, Activity(np.arange(trials) >= trials // 3))


def try_features(features: Features, users: int, samples: int, real: bool) -> Real:
    observation = _observation(features.report.needs, users, samples, real)

    def extracted(data: Array) -> Real:
        reports = features.report.compute(replace(observation, data=data))
        values = features.unchecked(reports, reference)
        # These trials are not the scenario's, so an overflow on them is no fault.
        return np.nan_to_num(values, nan=0, posinf=0, neginf=0)

    with one_thread(), np.errstate(all="ignore"):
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
    shape = (_CLASSIFIED_TRIALS, try_features(features, users, samples, real).shape[-1])
    standardised = Streams(0).rng("features").standard_normal(shape)
    standardised[len(standardised) // 3 :] += 1
    with one_thread():
        return repeatable("classifier", lambda _: classifier.probe(standardised.copy()))


def try_memory(memory: Memory, scorer: Scorer, users: int, samples: int, real: bool) -> Real:
    observation = _observation(scorer.detector.needs, users, samples, real)
    receptions = [Reception(observation)]

    def scores(frames: int) -> Real:
        model = Model(memory, users, samples, real, scorer.fits, scorer.calibrations, "", weights)
        return model.follow([replace(observation, data=observation.data[:frames])])

    with one_thread(), np.errstate(all="ignore"):
        weights = repeatable(
            "detector", lambda _: weights_from(memory, scorer, 0.5, receptions, receptions)
        )
        whole = repeatable("detector", lambda _: scores(len(observation)))
        beginning = scores(len(observation) // 2)
    if not np.allclose(beginning, whole[: len(beginning)], rtol=1e-4, atol=1e-6, equal_nan=True):
        raise ValueError("detector: a frame's score must not depend on later frames, and this does")
    return whole


def try_falsifier(falsifier: Any, users: int) -> list[Real]:
    observation = _observation("powers", users, samples=100, real=False)

    def falsified(_: Generator) -> list[Real]:
        reception = Reception(observation, falsifier=fresh_copy("attack", falsifier))
        return [as_heard(observation.powers, 1.1, None, reception), reception.as_claimed().powers]

    return repeatable("attack", falsified)
