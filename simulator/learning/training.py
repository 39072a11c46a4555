"""Give each scenario a model that is ready for it: fit, calibrate, then train any memory."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from simulator.core.arrays import part_of, under
from simulator.core.identity import Fingerprints
from simulator.core.randomness import Streams
from simulator.detectors import Detector, Model
from simulator.detectors.calibration import Target
from simulator.detectors.memory import AnyDetector
from simulator.detectors.reception import Reporting
from simulator.events.setup import Medium, Setup
from simulator.learning.fitting import FitTask, at_any_level
from simulator.learning.memories import MemoryTask
from simulator.learning.senders import SenderTask, design_pfa
from simulator.learning.sequences import SequenceTask
from simulator.learning.thresholds import ThresholdTask, calibration_trials, holds_trials
from simulator.learning.workers import Workers
from simulator.network.faults import RouteFaults
from simulator.sampling.world import World


@dataclass(frozen=True, eq=False)
class Request:
    """A detector, and what it is to be made ready for.

    Args:
        detector: The untrained detector.
        given: A trained model of it. Its weights are kept, and its thresholds while they hold.
        world: What single frames are learned from, over all drops.
        setup: The run, in one drop, that a memory learns from. Attackers that it or `world` has
            are trained under.
        target: What the threshold is to hold.
        span_db: The SNRs to fit on, or None for the default.
        streams: Where all its chance comes from.
        is_known_to_hold: Whether the given thresholds hold, whatever their `conditions` say.
        network: Where `setup` stands in for a group of a network, that group's own run. A memory
            learns from it, and sets its threshold in it.
    """

    detector: AnyDetector
    given: Model | None
    world: World
    setup: Setup
    target: Target
    span_db: tuple[float, float] | None
    streams: Streams
    is_known_to_hold: bool = False
    network: Setup | None = None

    @cached_property
    def counts(self) -> list[int]:
        """The counts of reports that need a threshold."""
        return self.detector.base.counts(self.setup.reporting.faults)

    @property
    def is_covered(self) -> bool:
        """Whether the given model has a threshold for each of them."""
        return self.given is not None and set(self.counts) <= set(self.given.calibrations)

    def check(self) -> None:
        """Refuse now what training would refuse later."""
        if not (self.given and self.given.is_frozen):
            is_held = holds_trials(self.detector, self.setup.reporting)
            calibration_trials(self.world, self.detector.base.needs, self.target, is_held)
        elif not self.is_covered:
            raise ValueError(
                "detector: this frozen model has no thresholds for lost reports: "
                "train it on this link"
            )

    def conditions(self, keys: Fingerprints) -> str:
        """A fingerprint of all that a threshold depends on, besides the weights."""
        # The user's own features may have changed since. Weights are kept, so no classifier counts.
        base = self.detector.base
        stages = Detector(base.features, local=base.local, quantizer=base.quantizer)
        memory = self.detector.memory
        world = self._run_setup if self._needs_runs else (self._held_world, self._reporting)
        settings = vars(memory) | {"detector": None} if memory else None
        return keys(self.target, self._untrained(stages), world, type(memory), settings)

    @cached_property
    def kept(self) -> Model:
        """The single-frame detector, with the given weights if they are for these sizes."""
        model = self._untrained(self.detector.base)
        given = self.given
        if not given or (given.samples, given.real_samples) != (model.samples, model.real_samples):
            return model
        if given.users != model.users and not model.base.takes_any_users:
            return model
        # Levels are chosen anew for other conditions, unless a classifier has learned from them.
        local = under("local", part_of(given.sender_weights, "local"))
        sender_weights = given.sender_weights if model.base.classifier else local
        return replace(model, fits=given.fits, sender_weights=sender_weights)

    def sender_task(self, model: Model, device: str) -> SenderTask | None:
        if model.is_sender_ready:
            return None
        world = self.setup.world.honest if self.world.told else at_any_level(self.world.honest)
        design = (self.setup.reporting.faults, design_pfa(self.target), self.span_db)
        return SenderTask(model, world, *design, self.streams, device)

    def fit_task(self, model: Model, device: str) -> FitTask | None:
        """For the counts that have no weights yet, if there are any."""
        missing = [count for count in self.counts if count not in model.fits]
        if model.base.takes_any_users:
            missing = [] if model.fits else [model.users]
        if not (missing and model.base.has_fit):
            return None
        settings = (self.world, self._reporting, missing, self.span_db, self.streams, device)
        return FitTask.of(replace(model, fits={}), *settings)

    def sequence_task(self, model: Model, device: str) -> SequenceTask | None:
        memory = self.detector.memory
        if not (memory and memory.supervised) or self.given:
            return None
        setup = replace(_essential(self.setup), world=at_any_level(self.setup.world))
        model = replace(model, detector=self.detector)
        return SequenceTask(model, setup, self.span_db, self.streams, device)

    def threshold_task(self, model: Model, device: str) -> ThresholdTask:
        detector = self.detector.base if self._needs_runs else self.detector
        model = replace(model, detector=detector, memory_weights={})
        settings = (self._held_world, self._reporting, self.counts, self.target)
        return ThresholdTask(model, *settings, self.streams, device)

    def memory_task(self, model: Model, device: str) -> MemoryTask | None:
        if not self._needs_runs:
            return None
        model = replace(model, detector=self.detector)
        if self.given and self.detector.memory and self.detector.memory.supervised:
            model = replace(model, memory_weights=self.given.memory_weights)
        return MemoryTask(model, self._run_setup, self.target, self.streams, device)

    def _untrained(self, detector: Detector) -> Model:
        frontend = self.world.frontend
        return Model(detector, frontend.users, frontend.samples, frontend.real)

    @property
    def _needs_runs(self) -> bool:
        return bool(self.detector.memory and not self.detector.memory.calibrates_itself)

    @property
    def _held_world(self) -> World:
        """A memory comes to know its own drop, and an informed detector is told of it."""
        world = self.setup.world if self.detector.memory or self.world.told else self.world
        return world.when(self.target.is_busy)

    @cached_property
    def _reporting(self) -> Reporting:
        """Where each count has its own threshold, losses matter only if they favour some users."""
        reporting = self.setup.reporting
        faults = reporting.faults
        matters = (
            faults.flips or faults.favours_some or self.detector.base.has_one_threshold(faults)
        )
        if faults.is_ideal or matters:
            return reporting
        return replace(reporting, faults=RouteFaults.none(faults.users))

    @cached_property
    def _run_setup(self) -> Setup:
        return _essential(self.network or self.setup)


def _essential(setup: Setup) -> Setup:
    """Without what no score can depend on, so that more runs share their training."""
    if setup.schedule.hears_outcomes:
        return setup
    setup = replace(setup, medium=Medium(), hops=1)
    if setup.schedule.handoff_s:
        return setup
    return replace(setup, schedule=replace(setup.schedule, reporting_s=0.0))


_STAGES = (
    (Request.sender_task, "Training"),
    (Request.fit_task, "Training"),
    (Request.sequence_task, "Training"),
    (Request.threshold_task, "Calibrating"),
    (Request.memory_task, "Calibrating"),
)


def train_all(requests: Sequence[Request], workers: Workers) -> list[Model]:
    """A model for each request. Those that can share a stage of the work do."""
    for request in requests:
        request.check()
    conditions = {request: request.conditions(workers.keys) for request in requests}
    models = {}
    for request, wanted in conditions.items():
        given = request.given
        if not (given and request.is_covered):
            continue
        if given.is_frozen or request.is_known_to_hold or given.conditions == wanted:
            models[request] = given
    untrained = [request for request in requests if request not in models]
    for request, model in zip(untrained, _trained(untrained, workers), strict=True):
        # A remembered detector equalled this one when it was trained, but may have changed since.
        models[request] = replace(model, detector=request.detector, conditions=conditions[request])
        if model.detector.memory:
            workers.keys(models[request])  # a memory of the user's own can be tried only now
    warn_of_doubts([models[request] for request in untrained if not request.given])
    return [models[request] for request in requests]


def _trained(requests: list[Request], workers: Workers) -> list[Model]:
    models = [request.kept for request in requests]
    for task_of, title in _STAGES:
        tasks = [task_of(*pair, workers.device) for pair in zip(requests, models, strict=True)]
        results = workers.models(tasks, title)
        models = [_merged(*pair) for pair in zip(models, results, strict=True)]
    return models


def _merged(before: Model, result: Model | None) -> Model:
    """A stage is given only what it needs, so what it was not given is put back."""
    if result is None:
        return before
    memory_weights = result.memory_weights or before.memory_weights
    return replace(result, fits=result.fits | before.fits, memory_weights=memory_weights)


def warn_of_doubts(models: list[Model]) -> None:
    """Here and not in training, which may have been in another process or an earlier call."""
    doubts = set()
    for model in models:
        memory = model.detector.memory
        local = model.base.untrained_local
        fit = model.fits.get(max(model.fits, default=0))
        for classifier, weights in (
            (model.base.classifier, fit.weights if fit else {}),
            (memory and memory.supervised, model.memory_weights),
            (local and local.classifier, part_of(model.sender_weights, "local/weights")),
        ):
            if classifier and (doubt := classifier.doubt(weights)):
                doubts.add(f"{model.label}: {doubt}")
        findings = model.sender_weights.get("local/reference/findings")
        if local and findings is not None and (doubt := local.features.doubt(findings)):
            doubts.add(f"{model.label}: {doubt}")
    for doubt in sorted(doubts):
        warnings.warn(doubt, stacklevel=5)
