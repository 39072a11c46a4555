"""Fit a detector, and calibrate its threshold, each on draws of its own."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from simulator.core.arrays import Array, Real, to_db
from simulator.core.devices import CPU
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Model, Reputation, features, fusion, voting
from simulator.detectors.calibration import Calibration
from simulator.detectors.fitted import Fit
from simulator.ranges import Uniform
from simulator.recordings.replay import Purpose
from simulator.sampling import Sampler, has_shortcut, independent_decisions
from simulator.scenario import EXACT_COUNTS, Scenario, refuse_below_floor

_CHEAP, _COSTLY = (50_000, 400, 1e-5), (4000, 200, 1e-4)
"""For calibration: the least trials, the least events beyond the threshold, the smallest rate."""
_REFERENCE_TRIALS = 256
_SPAN_DB = (-7.0, 6.0)
_DEFLECTION = 2.563
"""Of a Gaussian statistic, at Pd 0.9 and Pfa 0.1."""


def idle_world(scenario: Scenario) -> list[Any]:
    """All that idle observations depend on, attackers aside."""
    receivers, is_recorded = scenario.receivers, hasattr(scenario.noise, "prepared")
    converter = (
        []
        if receivers.transparent
        else [receivers.dc_offset_db, receivers.bits, receivers.headroom_db]
    )
    rate = is_recorded and scenario.sample_rate_hz
    return [
        scenario.users,
        scenario.samples,
        scenario.real_samples,
        scenario.noise,
        rate,
        *converter,
    ]


def busy_world(scenario: Scenario) -> list[Any]:
    """All that busy observations depend on, the SNR and attackers aside."""
    parts = [scenario.signal, scenario.channel, scenario.receivers, scenario.places]
    return [*idle_world(scenario), scenario.sample_rate_hz, *parts]


def faults(scenario: Scenario) -> list[Any]:
    """All that decides which reports arrive, and how."""
    control = scenario.control
    if control.is_faithful:
        return []
    rounds = control.averages and control.rounds
    return [
        control.survival,
        control.flip,
        control.on_time,
        rounds,
        scenario.cooperation,
        scenario.failures,
    ]


def fit_conditions(scenario: Scenario) -> list[Any]:
    if not scenario.detector.base.classifier:
        return [scenario.detector, *idle_world(scenario), counts(scenario)]
    mixing = faults(scenario) if scenario.control.averages else []
    return [
        scenario.detector,
        *busy_world(scenario),
        scenario.train_snr_db,
        counts(scenario),
        *mixing,
    ]


def threshold_conditions(scenario: Scenario) -> list[Any]:
    mixing = faults(scenario) if _calibrates_whole_network(scenario) else []
    if scenario.pd:
        return ["pd", scenario.pd, scenario.snr_db, *busy_world(scenario), *mixing]
    return [scenario.own_boundary or scenario.pfa, *idle_world(scenario), *mixing]


def _calibrates_whole_network(scenario: Scenario) -> bool:
    """Voters and consensus cannot know how many reports will arrive, so one threshold serves."""
    return scenario.control.averages or isinstance(scenario.detector.base.features, voting.Votes)


def counts(scenario: Scenario) -> list[int]:
    """The counts of reports that get a fit and a calibration."""
    least, possible = scenario.detector.base.features.least_users, scenario.control.counts
    if isinstance(scenario.untrained, Reputation):
        possible = range(scenario.users + 1)
    elif _calibrates_whole_network(scenario):
        return [scenario.users]
    first, last = max(least, possible[0]), possible[-1]
    chosen = []
    while first <= last:
        chosen.append(first)
        first = first + 1 if first < EXACT_COUNTS else max(first + 1, min(int(first * 1.1), last))
    return sorted({*chosen, scenario.users})


def calibration_trials(scenario: Scenario, busy: bool = False) -> int:
    """How many trials set the threshold. Refuses a rate that is too small to calibrate."""
    cheap = has_shortcut(
        scenario.replace(attack=None) if scenario.attack else scenario,
        scenario.detector.base.features.report.needs,
        busy,
    )
    least, events, smallest = _CHEAP if cheap else _COSTLY
    name, rate = ("pd", scenario.pd or 0.5) if busy else ("pfa", scenario.pfa)
    if not busy and (scenario.pd or scenario.own_boundary):
        return least
    if min(rate, 1 - rate) < smallest * (1 - 1e-9):
        where = "" if cheap else " where every sample is drawn"
        raise ValueError(
            f"{name}: {rate:g} is too extreme to calibrate; the limit{where} is {smallest:g} from 0 or 1"
        )
    return max(least, math.ceil(events / min(rate, 1 - rate)))


def default_span_db(scenario: Scenario) -> tuple[float, float]:
    """From below what energy detection needs in ideal noise, to above what it needs in this noise."""
    sampler = Sampler(scenario, "powers", Streams(0).child("span"), busy=False, purpose="fit")
    levels = np.concatenate([seen.powers.mean(axis=1) for seen, _ in sampler.trials(256)])
    ideal = np.sqrt((2 if scenario.real_samples else 1) / (scenario.users * scenario.samples))
    worst = (
        np.ptp(scenario.noise.level(np.array([False, True])))
        if hasattr(scenario.noise, "level")
        else 0
    )
    low, high = (
        to_db(_DEFLECTION * np.array([ideal, max(ideal, levels.std(), worst / _DEFLECTION)]))
        + _SPAN_DB
    )
    return round(2 * low) / 2, min(round(2 * high) / 2, 100)


def fit(scenario: Scenario, seed: int, device: str = CPU) -> Model:
    """A model with weights for every count of reports. Weights that it already has are kept."""
    model, detector = scenario.detector, scenario.detector.base
    if not isinstance(model, Model) or (
        not detector.classifier and _sizes(model) != _sizes(scenario)
    ):
        model = Model(scenario.untrained, *_sizes(scenario))
    missing = [count for count in counts(scenario) if count not in model.fits]
    learns = (
        detector.classifier or type(detector.features).reference is not features.Features.reference
    )
    if not (missing and learns):
        return model
    world = scenario.replace(attack=None)
    references = _references(world, missing, seed, device)
    if not detector.classifier:
        return dataclasses.replace(
            model, fits={n: Fit(detector, references[n]) for n in missing} | model.fits
        )
    world = world.replace(snr_db=Uniform(*(scenario.train_snr_db or default_span_db(world))))
    cheap = has_shortcut(world, detector.features.report.needs, busy=True)
    costly_features = detector.features.report.needs == "samples"
    usual = detector.classifier.most_trials if cheap else 4000
    if costly_features:
        usual = 1500 if world.users < 3 else 1000
    trials = detector.trials or min(usual, detector.classifier.most_trials)
    found: dict[tuple[int, bool], list[Real]] = {
        (n, busy): [] for n in missing for busy in (False, True)
    }
    for busy in (False, True):
        for count, arrived in _arrivals(world, missing, trials, busy, "fit", Streams(seed), device):
            found[count, busy].append(
                fusion.extracted(detector.features, arrived, references[count])
            )
    fits = {
        count: Fit.learn(
            detector,
            references[count],
            *(np.concatenate(found[count, busy]) for busy in (False, True)),
            rng=Streams(seed).rng("classifier", count),
            device=device,
        )
        for count in missing
    }
    return dataclasses.replace(model, fits=fits | model.fits)


def _sizes(of: Model | Scenario) -> tuple[int, int, bool]:
    return of.users, of.samples, of.real_samples


def _references(
    world: Scenario, wanted: list[int], seed: int, device: str
) -> dict[int, Array | None]:
    stage = world.detector.base.features
    if type(stage).reference is features.Features.reference:
        return dict.fromkeys(wanted)
    trials = int(np.clip(2**14 // world.users**2, 16, _REFERENCE_TRIALS))
    idle = list(
        _arrivals(world, wanted, trials, False, "fit", Streams(seed).child("reference"), device)
    )
    return {
        n: stage.reference(np.concatenate([x for count, x in idle if count == n])) for n in wanted
    }


def _arrivals(
    world: Scenario,
    wanted: list[int],
    trials: int,
    busy: bool,
    purpose: Purpose,
    streams: Streams,
    device: str,
) -> Iterator[tuple[int, Array]]:
    """(count, reports) for each chunk and wanted count, from users picked at random."""
    stage, control = world.detector.base.features, world.control
    sampler = Sampler(world, stage.report.needs, streams, busy, purpose, device=device)
    title = "Training" if purpose == "fit" else "Calibrating"
    for observation, own in progress(sampler.trials(trials), -(-trials // sampler.chunk), title):
        reports, size = fusion.reported(stage, observation), len(observation)
        if control.averages:
            delivery = control.draw_independent(own, size)
            for count, _, averaged in fusion.by_count(stage, reports, world.users, delivery):
                yield count, averaged
            continue
        if min(wanted) < world.users:
            order = own.rng("senders").permuted(np.tile(np.arange(world.users), (size, 1)), axis=1)
        for count in wanted:
            yield (
                count,
                reports if count == world.users else stage.report.select(reports, order[:, :count]),
            )


def calibrate(model: Model, scenario: Scenario, seed: int, device: str = CPU) -> Model:
    """The model with single-frame thresholds for this scenario, without its attackers."""
    world, wanted = scenario.replace(attack=None), counts(scenario)
    if isinstance(model.base.features, voting.Votes):
        return dataclasses.replace(model, calibrations=_vote_calibrations(world, wanted, seed))

    def scores(busy: bool) -> dict[int, Real]:
        found: dict[int, list[Real]] = {count: [] for count in wanted}
        trials = calibration_trials(world, busy)
        for count, arrived in _arrivals(
            world, wanted, trials, busy, "calibrate", Streams(seed), device
        ):
            found[count].append(model.classify(count, arrived))
        if not all(found.values()):
            raise ValueError("failures: no user was ever up, so there is nothing to calibrate on")
        return {count: np.concatenate(parts) for count, parts in found.items()}

    idle = scores(busy=False)
    if scenario.own_boundary:
        return dataclasses.replace(
            model, calibrations={n: Calibration.fixed(0, idle[n]) for n in wanted}
        )
    held = scores(busy=True) if scenario.pd else idle
    independent = independent_decisions(world, busy=bool(scenario.pd))
    rate = scenario.pd or scenario.pfa
    calibrations = {n: Calibration.holding(rate, held[n], idle[n], independent) for n in wanted}
    return dataclasses.replace(model, calibrations=calibrations)


def _vote_calibrations(world: Scenario, wanted: list[int], seed: int) -> dict[int, Calibration]:
    """The local threshold at which a network of each wanted size holds its target."""
    votes, control, holds_pd = world.detector.base.features, world.control, bool(world.pd)

    def draws(busy: bool) -> Iterator[tuple[Real, Any]]:
        sampler = Sampler(world, "powers", Streams(seed), busy, "calibrate")
        for observation, own in sampler.trials(calibration_trials(world, busy)):
            yield observation.powers, control.draw_independent(own, len(observation))

    def scores(drawn: Any, voters: int, local: float) -> Real:
        parts = []
        for powers, delivery in drawn:
            heard = voting.as_heard(powers, local, delivery.flipped, None)[:, :voters]
            parts.append(
                votes.score(
                    heard, None if delivery.arrived is None else delivery.arrived[:, :voters]
                )
            )
        every = np.concatenate(parts)
        decided = every[~np.isnan(every)]
        return decided if len(decided) else np.full(1, np.inf)  # such a network never decides

    rate, flips = world.pd or world.pfa, bool(np.any(control.flip))
    held: Any = _Again(lambda: draws(holds_pd), keep=flips or len(wanted) > 1)
    independent, calibrations = independent_decisions(world, holds_pd), {}
    for voters in wanted:
        local = (
            _local_threshold(lambda t, n=voters: scores(held, n, t), held, rate, holds_pd)
            if flips
            else 0.0
        )
        found = scores(held, voters, local)
        idle = scores(draws(False), voters, local) if holds_pd else found
        calibration = Calibration.holding(rate, found, idle, independent)
        if flips:
            calibration.thresholds[1] = local
        calibrations[voters] = calibration
    return calibrations


class _Again:
    """Draws that can be gone through repeatedly: kept if that is worth their memory."""

    def __init__(self, draw: Any, keep: bool) -> None:
        self._draw, self._kept = draw, list(draw()) if keep else None

    def __iter__(self) -> Iterator[Any]:
        return iter(self._kept or self._draw())


def _local_threshold(scores: Any, drawn: Any, rate: float, holds_pd: bool) -> float:
    """Bisection, since flipped bits make each score depend on the threshold itself."""
    low, high = 0.0, max(powers.max() for powers, _ in drawn)

    def share(local: float) -> float:
        return float(np.mean(scores(local) > local))

    if np.isinf(scores(high)).all():
        return high
    if not holds_pd:
        refuse_below_floor(rate, share(high))
    if not share(high) < rate < share(low):
        raise ValueError(
            f"{'pd' if holds_pd else 'pfa'}: bit errors leave only {share(high):.3g} to {share(low):.3g} within reach"
        )
    for _ in range(26):
        middle = (low + high) / 2
        low, high = (middle, high) if share(middle) > rate else (low, middle)
    return high
