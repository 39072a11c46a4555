"""Set single-frame thresholds, on draws that fitting never saw and without attackers."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simulator.core.arrays import Real
from simulator.core.models import tagged
from simulator.core.own import learned
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.calibration import Calibration, Target, refuse_below_floor
from simulator.detectors.memory import AnyDetector
from simulator.detectors.observation import Need, Observation
from simulator.detectors.reception import Reporting
from simulator.detectors.scoring import Scorer
from simulator.learning.arrivals import Arrivals, Batches, simulated
from simulator.network.faults import Faults
from simulator.sampling.sampler import Sampler
from simulator.sampling.world import World

_USUAL_BALLOTS = 2**24
_MOST_BALLOTS = 2**27
"""Trials times users, where a search must hold them all in memory."""


@dataclass(frozen=True)
class _Budget:
    least_trials: int
    least_events: int
    """On the threshold's rarer side."""
    smallest_rate: float


_DRAWN_DIRECTLY = _Budget(50_000, 400, 1e-5)
_SAMPLE_BY_SAMPLE = _Budget(4000, 200, 1e-4)


def holds_trials(detector: AnyDetector, faults: Faults) -> bool:
    """Whether thresholds are searched for, among trials that must then all fit in memory."""
    return faults.flips or bool(detector.memory and detector.memory.calibrates_itself)


def calibration_trials(world: World, need: Need, target: Target, is_held: bool = False) -> int:
    """How many trials set the threshold. Refuses a rate that is too small to calibrate."""
    is_cheap = world.honest.when(target.is_busy).has_shortcut(need)
    budget = _DRAWN_DIRECTLY if is_cheap else _SAMPLE_BY_SAMPLE
    if target.rarer < budget.smallest_rate * (1 - 1e-9):
        where = "" if is_cheap else " where every sample is drawn"
        raise ValueError(
            f"{target.name}: {target.rate:g} is too extreme to calibrate; "
            f"the limit{where} is {budget.smallest_rate:g} from 0 or 1"
        )
    needed = math.ceil(budget.least_events / target.rarer)
    if not is_held:
        return max(budget.least_trials, needed)
    users = world.frontend.users
    if needed * users > _MOST_BALLOTS:
        raise ValueError(
            f"{target.name}: {target.rate:g} is too extreme to calibrate for {users:,} voters with "
            "bit errors or a reputation; the limit is "
            f"{budget.least_events * users / _MOST_BALLOTS:.2g} from 0 or 1"
        )
    return max(min(budget.least_trials, _USUAL_BALLOTS // users), needed)


def scores_by_count(
    scorer: Scorer, arrivals: Arrivals, batches: Batches, local_threshold: float = 0.0
) -> dict[int, Real]:
    """The scores of the trials that can be decided."""
    found = defaultdict(list)
    for count, arrived in arrivals.of(batches, local_threshold):
        found[count].append(scorer.score(count, arrived))
    never_decides = [np.full(1, np.inf)]
    return {count: np.concatenate(found[count] or never_decides) for count in arrivals.counts}


@tagged("learning.ThresholdTask")
@dataclass(frozen=True, eq=False)
class ThresholdTask:
    """Give a fitted model its thresholds. It has a memory only if that calibrates itself."""

    model: Model
    world: World
    """It has a primary only if Pd is to be held."""
    faults: Faults
    counts: list[int]
    target: Target
    streams: Streams
    device: str

    def __call__(self) -> Model:
        if self.target.name == "own_boundary":
            for fit in self.model.fits.values():
                assert fit.detector.classifier
                fit.detector.classifier.require_boundary(fit.weights)
        calibrations = self._with_flipped_votes() if self.faults.flips else self._by_count()
        model = replace(self.model, calibrations=calibrations)
        memory = model.detector.memory
        if memory is None:
            return model
        trials = itertools.starmap(Reporting(self.faults).of_trials, self._batches(self.target))
        weights = learned("detector", memory, "calibrate", trials, self.target.rate)
        return replace(model, memory_weights=weights)

    def _by_count(self) -> dict[int, Calibration]:
        arrivals = Arrivals(self.model.base, self.faults, self.counts)
        held = idle = scores_by_count(self.model.scorer, arrivals, self._batches(self.target))
        if self.target.is_busy:
            idle = scores_by_count(self.model.scorer, arrivals, self._batches(Target("pfa")))
        return {count: self._calibration(held[count], idle[count]) for count in self.counts}

    def _sampler(self, target: Target) -> Sampler:
        world = self.world.when(target.is_busy)
        return Sampler(world, self.model.base.needs, self.streams, "calibrate", self.device)

    def _batches(self, target: Target) -> Batches:
        is_held = holds_trials(self.model.detector, self.faults)
        trials = calibration_trials(self.world, self.model.base.needs, target, is_held)
        return simulated(self._sampler(target), trials)

    def _calibration(self, held: Real, idle: Real) -> Calibration:
        if self.target.name == "own_boundary":
            return Calibration.fixed(0, idle)
        sampler = self._sampler(self.target)
        independent = sampler.world.recorded_decisions
        if sampler.world.primary:
            drops = sampler.world.primary.distinct_drops(sampler.chunk, self.model.users)
            independent = min(independent, len(held) * drops / sampler.chunk)
        calibration = Calibration.holding(self.target.rate, held, idle, independent)
        self.model.base.features.require_threshold(calibration.threshold)
        return calibration

    def _with_flipped_votes(self) -> dict[int, Calibration]:
        """A search, since flipped bits make each score depend on the threshold itself."""
        held = idle = self._ballots(self.target)
        if self.target.is_busy:
            idle = self._ballots(Target("pfa"))
        highest = max(observation.powers.max() for observation, _ in held)
        users = self.model.users
        arrivals = Arrivals(self.model.base, self.faults, [users])

        def scores(local: float, ballots: Batches = held) -> Real:
            return scores_by_count(self.model.scorer, arrivals, ballots, local)[users]

        local = self._search(scores, highest)
        calibration = self._calibration(scores(local), scores(local, idle))
        calibration.thresholds[1] = local
        return {users: calibration}

    def _ballots(self, target: Target) -> list[tuple[Observation, Streams]]:
        """Trials with only the users' powers, which is all that voters need."""
        return [
            (Observation(seen.powers, "powers", seen.samples, seen.real), streams)
            for seen, streams in self._batches(target)
        ]

    def _search(self, scores: Callable[[float], Real], highest: float) -> float:
        from scipy.optimize import brentq

        def share(local: float) -> float:
            return float(np.mean(scores(local) > local))

        if np.isinf(scores(highest)).all():
            return highest
        rate = self.target.rate
        floor = share(highest)
        ceiling = share(0)
        if floor < rate < ceiling:
            tolerance = 1e-3 / self.model.samples**0.5
            return brentq(lambda local: share(local) - rate, 0, highest, xtol=tolerance)
        if not self.target.is_busy:
            refuse_below_floor(rate, floor)
        raise ValueError(
            f"{self.target.name}: bit errors leave only {floor:.3g} to {ceiling:.3g} within reach"
        )
