"""Probes of a detector's stages, and of attacks on its reports."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator import channels, noise, signals
from simulator.checks.repeating import repeatable
from simulator.core.arrays import Int, Real, Weights
from simulator.core.devices import one_thread
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.core.ranges import Uniform
from simulator.detectors import Detector, Memory, Model
from simulator.detectors.features import Mean
from simulator.detectors.fusion import Features
from simulator.detectors.memory import weights_from
from simulator.detectors.observation import Need, Observation
from simulator.detectors.quantizers import Quantizer, as_heard
from simulator.detectors.reception import Reception
from simulator.detectors.reports import Report
from simulator.detectors.rows import require_independent_rows
from simulator.sampling.sampler import Sampler
from simulator.sampling.strength import Strength
from simulator.sampling.transmissions import Activity
from simulator.sampling.world import Frontend, Propagation, World

_LEAST_TRIALS = 48
_MOST_VALUES = 2**21
_CLASSIFIED_TRIALS = 600


def _observation(need: Need, users: int, samples: int, real: bool) -> Observation:
    """Fixed trials. The first third is idle, and the rest has signals from faint to strong."""
    frontend = Frontend(users, samples, real, noise.Gaussian())
    propagation = Propagation(signals.Gaussian(), channels.Rayleigh(), sample_rate_hz=1)
    strength = Strength(Uniform(-5 * np.log10(users * samples), 15))
    world = World(frontend, propagation, strength, told=strength)
    sampler = Sampler(world, need, Streams(0).child("probe"))
    affordable = max(3, _MOST_VALUES // (users * samples))
    # No batch is ever longer than a chunk, so no window over rows can hide.
    trials = max(sampler.chunk, min(affordable, _LEAST_TRIALS))
    return sampler.observe(0, Activity(np.arange(trials) >= trials // 3))


def try_features(
    features: Features,
    local: Report | None,
    quantizer: Quantizer | None,
    sender_weights: Weights | None,
    *sizes: Any,
) -> Real:
    """With what the users send, at the `sizes` of a model."""
    sender = Detector(features, local=local, quantizer=quantizer).sender(sender_weights)
    observation = _observation(sender.report.needs, *sizes)
    if not features.is_informed:
        observation.snr = None

    def arrived(rows: Int) -> Any:
        if sender.quantizer.has_threshold:  # ties would fall by each row's place
            return sender.report.compute(observation.rows(rows))
        received = sender.receive(Reception(observation.rows(rows)))
        return next(features.groups(received)).arrived

    def extracted(rows: Int) -> Real:
        values = features.unchecked(arrived(rows), reference)
        # These trials are not the scenario's, so an overflow on them is no fault.
        return np.nan_to_num(values, nan=0, posinf=0, neginf=0)

    rows = np.arange(len(observation))
    with one_thread(), np.errstate(all="ignore"):
        reference = features.reference(arrived(rows[: len(rows) // 3]))
        values = require_independent_rows("detector", extracted, rows)
    if hasattr(features, "verdicts"):
        _require_monotone(features, observation.users)
    return values


def try_local(local: Report, *sizes: Any) -> Real:
    """A report of the user's own. One that holds a detector is tried as that detector."""
    return np.zeros(0) if local.inner else try_features(Mean(local), None, None, None, *sizes)


def _require_monotone(rule: Any, users: int) -> None:
    powers = Streams(0).rng("votes").random((64, users))
    verdicts = np.array([rule.verdicts(powers, level) for level in np.linspace(0, 1, 33)])
    if (verdicts[1:] > verdicts[:-1]).any():
        raise ValueError(
            "detector: one more busy vote turned this rule's verdict to idle, so no local "
            "threshold can hold its target"
        )


def try_classifier(classifier: Any, frames: int | None, *stages_and_sizes: Any) -> Any:
    """On features of the shape that `try_features` finds, of so many frames."""
    shape = try_features(*stages_and_sizes).shape[1:]
    shape = (frames, *shape) if frames else shape
    trials = int(np.clip(_MOST_VALUES // 8 // math.prod(shape), 6, _CLASSIFIED_TRIALS))
    standardised = Streams(0).rng("features").standard_normal((trials, *shape))
    standardised[len(standardised) // 3 :] += 1
    standardised = classifier.shaped(standardised)
    with one_thread():
        return repeatable("classifier", lambda _: classifier.probe(standardised.copy()))


def try_memory(memory: Memory, model: Model) -> Real:
    scorer = model.scorer
    observation = _observation(model.base.needs, model.users, model.samples, model.real_samples)
    receptions = [Reception(observation)]

    def scores(frames: int) -> Real:
        tried = replace(model, memory_weights=weights, memory_calibration=None)
        return tried.follow([observation.rows(slice(frames))])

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
        reception = Reception(observation, falsifiers=(fresh_copy("attack", falsifier),))
        return [as_heard(observation.powers, 1.1, reception), reception.as_claimed().powers]

    return repeatable("attack", falsified)
