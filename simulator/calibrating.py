"""Set single-frame thresholds, on draws that fitting never saw and without attackers."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np

from simulator import conditions
from simulator.core.arrays import Real
from simulator.core.devices import CPU
from simulator.core.randomness import Streams
from simulator.delivery import Delivery
from simulator.detectors import Model
from simulator.detectors.calibration import Calibration
from simulator.detectors.voting import Votes, as_heard, refuse_below_floor
from simulator.sampling import Sampler, has_shortcut, independent_decisions
from simulator.scenario import Scenario
from simulator.training import arrivals

_CHEAP, _COSTLY = (50_000, 400, 1e-5), (4000, 200, 1e-4)
"""The least trials, the least events beyond the threshold, and the smallest rate."""

Ballots: TypeAlias = Iterable[tuple[Real, Delivery]]


def calibration_trials(scenario: Scenario, busy: bool = False) -> int:
    """How many trials set the threshold. Refuses a rate that is too small to calibrate."""
    honest = scenario.replace(attack=None) if scenario.attack else scenario
    cheap = has_shortcut(honest, scenario.needs, busy)
    least, events, smallest = _CHEAP if cheap else _COSTLY
    if busy != bool(scenario.pd) or scenario.own_boundary:
        return least
    name, rate = ("pd", scenario.pd) if scenario.pd else ("pfa", scenario.pfa)
    if min(rate, 1 - rate) < smallest * (1 - 1e-9):
        where = "" if cheap else " where every sample is drawn"
        raise ValueError(
            f"{name}: {rate:g} is too extreme to calibrate; "
            f"the limit{where} is {smallest:g} from 0 or 1"
        )
    return max(least, math.ceil(events / min(rate, 1 - rate)))


def calibrate(model: Model, scenario: Scenario, seed: int, device: str = CPU) -> Model:
    """The model with a threshold for each count of reports."""
    world, counts = scenario.replace(attack=None), conditions.counts(scenario)
    if isinstance(model.base.features, Votes):
        return dataclasses.replace(model, calibrations=_of_votes(world, counts, seed))

    def scores(busy: bool) -> dict[int, Real]:
        found: dict[int, list[Real]] = {count: [] for count in counts}
        trials, streams = calibration_trials(world, busy), Streams(seed)
        for count, arrived in arrivals(world, counts, trials, busy, "calibrate", streams, device):
            found[count].append(model.classify(count, arrived))
        if not all(found.values()):
            raise ValueError("failures: no user was ever up, so there is nothing to calibrate on")
        return {count: np.concatenate(parts) for count, parts in found.items()}

    idle = scores(busy=False)
    if world.own_boundary:
        calibrations = {count: Calibration.fixed(0, idle[count]) for count in counts}
    else:
        held = scores(busy=True) if world.pd else idle
        calibrations = {count: _holding(world, held[count], idle[count]) for count in counts}
    return dataclasses.replace(model, calibrations=calibrations)


def _holding(world: Scenario, held: Real, idle: Real) -> Calibration:
    independent = independent_decisions(world, busy=bool(world.pd))
    return Calibration.holding(world.pd or world.pfa, held, idle, independent)


def _of_votes(world: Scenario, sizes: list[int], seed: int) -> dict[int, Calibration]:
    """The local threshold at which a network of each size holds its target."""

    def ballots(busy: bool) -> Iterator[tuple[Real, Delivery]]:
        sampler = Sampler(world, "powers", Streams(seed), busy, "calibrate")
        for observation, own in sampler.trials(calibration_trials(world, busy)):
            yield observation.powers, world.control.draw_independent(own, len(observation))

    votes, flips = world.detector.base.features, np.any(world.control.flip)
    held: Ballots = ballots(busy=bool(world.pd))
    if flips or len(sizes) > 1:
        held = list(held)
    calibrations = {}
    for voters in sizes:
        tally, local = partial(_tally, votes, voters), 0.0
        if flips:
            highest = max(powers.max() for powers, _ in held)
            local = _local_threshold(world, partial(tally, held), highest)
        scores = tally(held, local)
        calibrations[voters] = _holding(
            world, scores, tally(ballots(False), local) if world.pd else scores
        )
        if flips:
            calibrations[voters].thresholds[1] = local
    return calibrations


def _tally(votes: Votes, voters: int, ballots: Ballots, local: float) -> Real:
    """The scores of the trials that the first `voters` users could decide."""
    parts = []
    for powers, delivery in ballots:
        heard = as_heard(powers, local, delivery.flipped, None)[:, :voters]
        parts.append(
            votes.score(heard, None if delivery.arrived is None else delivery.arrived[:, :voters])
        )
    scores = np.concatenate(parts)
    decided = scores[~np.isnan(scores)]
    return decided if len(decided) else np.full(1, np.inf)  # such a network never decides


def _local_threshold(world: Scenario, scores: Callable[[float], Real], highest: float) -> float:
    """A search, since flipped bits make each score depend on the threshold itself."""
    from scipy.optimize import brentq

    def share(local: float) -> float:
        return float(np.mean(scores(local) > local))

    if np.isinf(scores(highest)).all():
        return highest
    name, rate = ("pd", world.pd) if world.pd else ("pfa", world.pfa)
    floor, ceiling = share(highest), share(0)
    if not world.pd:
        refuse_below_floor(rate, floor)
    if not floor < rate < ceiling:
        raise ValueError(f"{name}: bit errors leave only {floor:.3g} to {ceiling:.3g} within reach")
    return brentq(lambda local: share(local) - rate, 0, highest, xtol=1e-3 / world.samples**0.5)
