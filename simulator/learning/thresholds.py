"""Set single-frame thresholds, on draws that fitting never saw."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from simulator.core.arrays import Real
from simulator.core.models import tagged
from simulator.core.own import learned
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.calibration import Calibration, Target, refuse_below_floor
from simulator.detectors.memory import AnyDetector
from simulator.detectors.observation import Need, Observation
from simulator.detectors.quantizers import Sender, local_threshold
from simulator.detectors.reception import Reception, Reporting
from simulator.detectors.reports import Power
from simulator.detectors.scoring import Scorer
from simulator.learning.arrivals import Arrivals, Batches, simulated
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


def holds_trials(detector: AnyDetector, reporting: Reporting) -> bool:
    """Whether thresholds are searched for, among trials that must then all fit in memory."""
    is_searched = reporting.reverses_votes and detector.base.sender().quantizer.has_threshold
    return is_searched or bool(detector.memory and detector.memory.calibrates_itself)


def calibration_trials(world: World, need: Need, target: Target, is_held: bool = False) -> int:
    """How many trials set the threshold. Refuses a rate that is too small to calibrate."""
    is_cheap = world.when(target.is_busy).has_shortcut(need)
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
            f"{target.name}: {target.rate:g} is too extreme to calibrate for {users:,} users with "
            "reversed votes or a reputation; the limit is "
            f"{budget.least_events * users / _MOST_BALLOTS:.2g} from 0 or 1"
        )
    return max(min(budget.least_trials, _USUAL_BALLOTS // users), needed)


def scores_by_count(
    scorer: Scorer, arrivals: Arrivals, batches: Batches, threshold: float = 0.0
) -> dict[int, Real]:
    """The scores of the trials that can be decided, if users vote at that threshold."""
    found = defaultdict(list)
    for count, arrived in arrivals.of(batches, threshold):
        found[count].append(scorer.score(count, arrived))
    never_decides = [np.full(1, np.inf)]
    return {count: np.concatenate(found[count] or never_decides) for count in arrivals.counts}


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Gives a fitted model its thresholds. It has a memory only if that calibrates itself."""

    model: Model
    reporting: Reporting
    counts: list[int]
    target: Target
    trials: Callable[[bool], Batches]
    """Busy or idle ones, which are the same each time."""
    independent: Callable[[int], float] = float
    """How many independent trials so many of them are worth."""

    def calibrated(self) -> Model:
        if self.target.name == "own_boundary":
            for fit in self.model.fits.values():
                assert fit.detector.classifier
                fit.detector.classifier.require_boundary(fit.weights)
        model = replace(self.model, calibrations=self._calibrations())
        memory = model.detector.memory
        if memory is None:
            return model
        trials = itertools.starmap(self.reporting.of_trials, self.trials(self.target.is_busy))
        weights = learned("detector", memory, "calibrate", model.scorer, trials, self.target.rate)
        return replace(model, memory_weights=weights)

    def _calibrations(self) -> dict[int, Calibration]:
        scorer = self.model.scorer
        quantizer = scorer.sender.quantizer
        arrivals = Arrivals.at(self.model, self.reporting, self.counts)
        fixed = 0 if self.target.name == "own_boundary" else quantizer.fixed_threshold
        if fixed is not None:
            idle = scores_by_count(scorer, arrivals, self.trials(False), fixed)
            return {count: Calibration.fixed(fixed, idle[count]) for count in self.counts}
        if quantizer.has_threshold and self.reporting.reverses_votes:
            return {self.model.users: self._with_reversed_votes()}
        held = idle = scores_by_count(scorer, arrivals, self.trials(self.target.is_busy))
        if self.target.is_busy:
            idle = scores_by_count(scorer, arrivals, self.trials(False))
        return {count: self._calibration(held[count], idle[count]) for count in self.counts}

    def _calibration(self, held: Real, idle: Real) -> Calibration:
        calibration = Calibration.holding(self.target.rate, held, idle, self.independent(len(held)))
        self.model.base.features.require_threshold(calibration.threshold)
        return calibration

    def _with_reversed_votes(self) -> Calibration:
        """A search, since reversed votes make each score depend on the threshold itself."""
        held = idle = self._ballots(self.target.is_busy)
        if self.target.is_busy:
            idle = self._ballots(busy=False)
        users = self.model.users
        voter = Sender(Power(), self.model.scorer.sender.quantizer)
        arrivals = Arrivals(self.model.base, voter, self.reporting, [users])

        def scores(local: float, ballots: Batches = held) -> Real:
            return scores_by_count(self.model.scorer, arrivals, ballots, local)[users]

        ordered = np.concatenate([seen.data for seen, _ in held], axis=None)
        ordered.sort()  # in place, since the ballots may fill much of the memory
        local = self._search(scores, ordered)
        calibration = self._calibration(scores(local), scores(local, idle))
        calibration.thresholds[1] = local
        return calibration

    def _ballots(self, busy: bool) -> list[tuple[Observation, Streams]]:
        """Trials with each user's statistic in place of its power, all that voters need."""
        trials = []
        for seen, streams in self.trials(busy):
            ballots = self.model.scorer.sender.ballots(Reception(seen, streams=streams))
            trials.append((Observation(ballots, "powers", seen.samples, seen.real), streams))
        return trials

    def _search(self, scores: Callable[[float], Real], ordered: Real) -> float:
        @cache
        def share(local: float) -> float:
            return float(np.mean(scores(local) > local))

        if np.isinf(scores(ordered[-1])).all():
            return ordered[-1]
        rate = self.target.rate
        found = local_threshold(ordered, lambda local: share(local) - rate)
        if found is not None:
            return found
        floor = share(ordered[-1])
        if not (self.target.is_busy or self.reporting.falsifiers):
            refuse_below_floor(rate, floor)
        cause = "liars" if self.reporting.falsifiers else "bit errors"
        raise ValueError(
            f"{self.target.name}: {cause} leave only {floor:.3g} to {share(ordered[0]):.3g} "
            "within reach"
        )


@tagged("learning.ThresholdTask")
@dataclass(frozen=True, eq=False)
class ThresholdTask:
    """Calibrate a fitted model on simulated trials."""

    model: Model
    world: World
    """It has a primary only if Pd is to be held."""
    reporting: Reporting
    counts: list[int]
    target: Target
    streams: Streams
    device: str

    def __call__(self) -> Model:
        settings = (self.model, self.reporting, self.counts, self.target)
        return Calibrator(*settings, self._trials, self._independent).calibrated()

    def _sampler(self, busy: bool) -> Sampler:
        world = self.world.when(busy)
        return Sampler(world, self.model.base.needs, self.streams, "calibrate", self.device)

    def _trials(self, busy: bool) -> Batches:
        is_held = holds_trials(self.model.detector, self.reporting)
        target = self.target if busy == self.target.is_busy else Target("pfa")
        count = calibration_trials(self.world, self.model.base.needs, target, is_held)
        return simulated(self._sampler(busy), count)

    def _independent(self, trials: int) -> float:
        sampler = self._sampler(self.target.is_busy)
        independent = sampler.world.recorded_decisions
        if not sampler.world.primary:
            return independent
        drops = sampler.world.primary.distinct_drops(sampler.chunk, self.model.users)
        return min(independent, trials * drops / sampler.chunk)
