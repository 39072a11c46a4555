"""Train the users' side: a local detector of their own, and then their quantizer."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simulator.core.arrays import Real, Weights, to_db, under
from simulator.core.models import is_built_in, tagged
from simulator.core.randomness import Streams
from simulator.detectors import Detector, Model
from simulator.detectors.calibration import Target
from simulator.detectors.quantizers import Design
from simulator.detectors.reception import Reporting
from simulator.detectors.rules import Sum
from simulator.learning import fitting
from simulator.learning.arrivals import Arrivals, Batches, simulated
from simulator.network.delivery import Reports
from simulator.network.faults import Faults, RouteFaults
from simulator.sampling.sampler import Sampler
from simulator.sampling.world import World

_USUAL_PFA = 0.1
_STRONG_DB = 15
_FALSE_ALARMS = 100
_MOST_BUSY_TRIALS = 10_000
_USUAL_STATISTICS = 2**18
_MOST_STATISTICS = 2**24


def design_pfa(target: Target) -> float:
    """The Pfa that a quantizer is designed for."""
    return target.rate if target.name == "pfa" else _USUAL_PFA


def learn_local(
    local: Detector, trials: Callable[[bool], Batches], streams: Streams, device: str
) -> Weights:
    """One fit for all users, from each user's part of `trials(busy)`."""

    def alone(busy: bool) -> Batches:
        for observation, own in trials(busy):
            yield observation.split(), own

    arrivals = Arrivals(local, local.sender(), Reporting(RouteFaults.none(1)), [1])
    references = fitting.learn_references(arrivals, fitting.first_few(alone(False)))
    fits = fitting.learn_classifiers(arrivals, references, alone, streams, device)
    return under("local", fits[1].as_arrays())


def learn_codebook(
    model: Model, faults: Faults, pfa: float, trials: Callable[[bool], Batches], streams: Streams
) -> Weights:
    """What the quantizer makes of the local statistics of `trials(busy)`."""
    sender = model.scorer.sender
    if not sender.quantizer.learns:
        return {}

    seen = [
        [(sender.report.compute(one), one.snr) for one, _ in trials(busy)] for busy in (False, True)
    ]
    idle, busy = (np.vstack([values for values, _ in part]) for part in seen)
    snrs = None
    if model.base.features.is_informed:
        snrs = [np.vstack([np.asarray(snr) for _, snr in part]) for part in seen]
    return codebook_for(model, idle, busy, snrs, faults, pfa, streams)


def codebook_for(
    model: Model,
    idle: Real,
    busy: Real,
    snrs: list[Real] | None,
    faults: Faults,
    pfa: float,
    streams: Streams,
) -> Weights:
    """The same from the statistics, each (trials, users), and what an informed rule is told."""
    features = model.base.features
    # The user's own rule can be checked only once there are levels, so a sum stands in for it.
    rule = features if is_built_in(features) and hasattr(features, "score") else Sum()
    deliveries = [faults.draw_independent(streams, len(part)) for part in (idle, busy)]

    def scores(received: Reports, is_busy: bool) -> Real:
        told = replace(received, snr=snrs[is_busy]) if snrs else received
        found = [rule.extract(group.arrived, None)[:, 0] for group in rule.groups(told)]
        return np.concatenate([[], *found])

    design = Design(idle, busy, pfa, faults.flip, deliveries.__getitem__, scores)
    return under("codebook", model.scorer.sender.quantizer.learn(design))


@tagged("learning.SenderTask")
@dataclass(frozen=True, eq=False)
class SenderTask:
    """Do both on simulated trials, each on its own. A local detector that is given is kept."""

    model: Model
    world: World
    """Without attackers, and at any level unless the detector is told it."""
    faults: Faults
    pfa: float
    span_db: tuple[float, float] | None
    streams: Streams
    device: str

    def __call__(self) -> Model:
        detector = self.model.base
        low_db, high_db = self.span_db or fitting.default_span_db(self.world, detector)
        weights = self.model.sender_weights
        local = detector.untrained_local
        if local and not weights:
            # One user alone needs a stronger signal than all together.
            alone_db = 0 if self.span_db else to_db(self.model.users) / 2
            gain_db = 0 if self.span_db else local.features.narrowband_gain_db
            span_db = (low_db - gain_db, min(high_db + alone_db, 100))
            if local.features.is_for_one_signal and not self.span_db:
                span_db = (span_db[0], max(span_db[1], _STRONG_DB))
            trials = self._trials("local", span_db, *[self._local_trials(local)] * 2)
            weights = learn_local(local, trials, self.streams.child("local"), self.device)
        model = replace(self.model, sender_weights=weights)
        idle = self._design_trials()
        trials = self._trials("levels", (low_db, high_db), idle, min(idle, _MOST_BUSY_TRIALS))
        codebook = learn_codebook(model, self.faults, self.pfa, trials, self.streams.child("link"))
        return replace(model, sender_weights=weights | codebook)

    def _trials(
        self, name: str, span_db: tuple[float, float], idle: int, busy: int
    ) -> Callable[[bool], Batches]:
        def batches(is_busy: bool) -> Batches:
            world = self.world if self.world.told else fitting.spanning(self.world, span_db)
            world = world.when(is_busy)
            need = self.model.base.needs
            sampler = Sampler(world, need, self.streams.child(name), "fit", self.device)
            return simulated(sampler, busy if is_busy else idle)

        return batches

    def _local_trials(self, local: Detector) -> int:
        if not local.classifier:
            return fitting.REFERENCE_TRIALS
        one_user = replace(self.world, frontend=replace(self.world.frontend, users=1))
        return math.ceil(fitting.training_trials(local, one_user) / self.model.users)

    def _design_trials(self) -> int:
        users = self.model.users
        usual = 20_000 if self.world.has_shortcut(self.model.base.needs) else 1000
        needed = min(math.ceil(_FALSE_ALARMS / self.pfa), _MOST_STATISTICS // users)
        return max(min(usual, _USUAL_STATISTICS // users), needed)
