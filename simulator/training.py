"""Fit a detector on draws of its own."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from simulator import conditions
from simulator.core.arrays import Array, Real, to_db
from simulator.core.devices import CPU
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Model, fusion
from simulator.detectors.features import Features
from simulator.detectors.fitted import Fit
from simulator.ranges import Uniform
from simulator.recordings.replay import Purpose
from simulator.sampling import Sampler, has_shortcut
from simulator.scenario import Scenario

_REFERENCE_TRIALS = 256
_SPAN_DB = (-7.0, 6.0)
_DEFLECTION = 2.563
"""Of a Gaussian statistic, at Pd 0.9 and Pfa 0.1."""


def default_span_db(scenario: Scenario) -> tuple[float, float]:
    """From below what energy detection needs in ideal noise, to above its need in this noise."""
    sampler = Sampler(scenario, "powers", Streams(0).child("span"), busy=False, purpose="fit")
    levels = np.concatenate([seen.powers.mean(axis=1) for seen, _ in sampler.trials(256)])
    variance = (2 if scenario.real_samples else 1) / (scenario.users * scenario.samples)
    ideal = _DEFLECTION * np.sqrt(variance)
    needed = max(ideal, _DEFLECTION * levels.std())
    if hasattr(scenario.noise, "level"):
        needed += np.ptp(scenario.noise.level(np.array([False, True])))
    low, high = to_db([ideal, needed]) + _SPAN_DB
    low -= scenario.detector.base.features.narrowband_gain_db
    return round(2 * low) / 2, min(round(2 * high) / 2, 100)


def fit(scenario: Scenario, seed: int, device: str = CPU) -> Model:
    """A model with weights for every count of reports. Weights that it already has are kept."""
    model, detector = scenario.detector, scenario.detector.base
    if not isinstance(model, Model) or _sizes(model) != _sizes(scenario):
        model = Model(scenario.untrained, *_sizes(scenario))
    missing = [count for count in conditions.counts(scenario) if count not in model.fits]
    if not (missing and (detector.classifier or _has_reference(detector.features))):
        return model
    world = scenario.replace(attack=None)
    references = _references(world, missing, seed, device)
    if detector.classifier:
        fits = _learn(world, references, seed, device)
    else:
        fits = {count: Fit(detector, reference) for count, reference in references.items()}
    return dataclasses.replace(model, fits=fits | model.fits)


def _sizes(of: Model | Scenario) -> tuple[int, int, bool]:
    return of.users, of.samples, of.real_samples


def _has_reference(stage: Features) -> bool:
    return type(stage).reference is not Features.reference


def _references(
    world: Scenario, counts: list[int], seed: int, device: str
) -> dict[int, Array | None]:
    stage = world.detector.base.features
    if not _has_reference(stage):
        return dict.fromkeys(counts)
    trials = int(np.clip(2**14 // world.users**2, 16, _REFERENCE_TRIALS))
    streams = Streams(seed).child("reference")
    idle = list(arrivals(world, counts, trials, False, "fit", streams, device))
    return {
        n: stage.reference(np.concatenate([x for count, x in idle if count == n])) for n in counts
    }


def _learn(
    world: Scenario, references: dict[int, Array | None], seed: int, device: str
) -> dict[int, Fit]:
    world = world.replace(snr_db=Uniform(*(world.train_snr_db or default_span_db(world))))
    detector, counts, trials = world.detector.base, list(references), _fit_trials(world)
    idle: dict[int, list[Real]] = defaultdict(list)
    busy: dict[int, list[Real]] = defaultdict(list)
    for state, found in ((False, idle), (True, busy)):
        for count, arrived in arrivals(world, counts, trials, state, "fit", Streams(seed), device):
            found[count].append(fusion.extracted(detector.features, arrived, references[count]))
    return {
        count: Fit.learn(
            detector,
            reference,
            np.concatenate(idle[count]),
            np.concatenate(busy[count]),
            Streams(seed).rng("classifier", count),
            device,
        )
        for count, reference in references.items()
    }


def _fit_trials(world: Scenario) -> int:
    """As many as help, where they are cheap, and fewer the more each one costs."""
    detector = world.detector.base
    needs = world.needs
    if needs == "samples":
        affordable = 1500 if world.users < 3 else 1000
    elif has_shortcut(world, needs, busy=True) and (needs == "powers" or world.users <= 16):
        affordable = 20_000
    else:
        affordable = 4000
    return detector.trials or min(affordable, detector.classifier.most_trials)


def arrivals(
    world: Scenario,
    counts: list[int],
    trials: int,
    busy: bool,
    purpose: Purpose,
    streams: Streams,
    device: str,
) -> Iterator[tuple[int, Array]]:
    """(count, reports) for each chunk of trials and each count, from its likely senders."""
    stage, users = world.detector.base.features, world.users
    sampler = Sampler(world, world.needs, streams, busy, purpose, device=device)
    control = world.control
    usual = control.usual_senders(sampler.streams, counts) if control.favours_some else {}
    title = "Training" if purpose == "fit" else "Calibrating"
    for observation, own in progress(sampler.trials(trials), -(-trials // sampler.chunk), title):
        reports, size = fusion.reported(stage, observation), len(observation)
        if control.averages:
            delivery = control.draw_independent(own, size)
            for count, _, averaged in fusion.by_count(stage, reports, users, delivery):
                yield count, averaged
            continue
        rng = own.rng("senders")
        if min(counts) < users and not usual:
            order = rng.permuted(np.tile(np.arange(users), (size, 1)), axis=1)
        for count in counts:
            if count == users:
                yield count, reports
            else:
                senders = rng.choice(usual[count], size) if usual else order[:, :count]
                yield count, stage.report.select(reports, senders)
