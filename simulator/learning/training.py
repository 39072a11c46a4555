"""Give each scenario a model that is ready for it: fit, calibrate, then train any memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from simulator.core.identity import Fingerprints
from simulator.core.randomness import Streams
from simulator.detectors import Detector, Model
from simulator.detectors.calibration import Target
from simulator.detectors.memory import AnyDetector
from simulator.detectors.reception import Reporting
from simulator.events.schedule import Setup
from simulator.learning.fitting import FitTask, has_fit
from simulator.learning.memories import MemoryTask
from simulator.learning.thresholds import ThresholdTask, calibration_trials, holds_trials
from simulator.learning.workers import Workers
from simulator.network.faults import Faults, RouteFaults
from simulator.sampling.world import World


@dataclass(frozen=True, eq=False)
class Request:
    """A detector, and what it is to be made ready for.

    Args:
        detector: The untrained detector.
        given: A trained model of it. Its weights are kept, and its thresholds while they hold.
        world: What single frames are learned from, over all drops.
        setup: The run, in one drop, that a memory learns from.
        target: What the threshold is to hold.
        span_db: The SNRs to fit on, or None for the default.
        streams: Where all its chance comes from.
        is_known_to_hold: Whether the given thresholds hold, whatever their `conditions` say.
    """

    detector: AnyDetector
    given: Model | None
    world: World
    setup: Setup
    target: Target
    span_db: tuple[float, float] | None
    streams: Streams
    is_known_to_hold: bool = False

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
            is_held = holds_trials(self.detector, self.setup.reporting.faults)
            calibration_trials(self.world, self.detector.base.needs, self.target, is_held)
        elif not self.is_covered:
            raise ValueError(
                "detector: this frozen model has no thresholds for lost reports: "
                "train it on this link"
            )

    def conditions(self, keys: Fingerprints) -> str:
        """A fingerprint of all that a threshold depends on, besides the weights."""
        # The user's own features may have changed since. Weights are kept, so no classifier counts.
        features = self._untrained(Detector(self.detector.base.features))
        memory = self.detector.memory
        world = self._honest_setup if self._needs_runs else (self._held_world, self._faults)
        settings = vars(memory) | {"detector": None} if memory else None
        return keys(self.target, features, world, type(memory), settings)

    def fit_task(self, device: str) -> FitTask | None:
        """For the counts that have no weights yet, if there are any."""
        missing = [count for count in self.counts if count not in self.kept.fits]
        if not (missing and has_fit(self.detector.base)):
            return None
        model = self._untrained(self.detector.base)
        return FitTask.of(
            model, self.world, self._faults, missing, self.span_db, self.streams, device
        )

    def threshold_task(self, fitted: Model | None, device: str) -> ThresholdTask:
        model = replace(self.kept, fits=fitted.fits | self.kept.fits) if fitted else self.kept
        if not self._needs_runs:
            model = replace(model, detector=self.detector)
        return ThresholdTask(
            model, self._held_world, self._faults, self.counts, self.target, self.streams, device
        )

    def memory_task(self, calibrated: Model, device: str) -> MemoryTask | None:
        if not self._needs_runs:
            return None
        model = replace(calibrated, detector=self.detector)
        return MemoryTask(model, self._honest_setup, self.target, self.streams, device)

    @cached_property
    def kept(self) -> Model:
        """The single-frame detector, with the given weights if they are for these sizes."""
        model = self._untrained(self.detector.base)
        if self.given and _sizes(self.given) == _sizes(model):
            return replace(model, fits=self.given.fits)
        return model

    def _untrained(self, detector: Detector) -> Model:
        frontend = self.world.frontend
        return Model(detector, frontend.users, frontend.samples, frontend.real)

    @property
    def _needs_runs(self) -> bool:
        return bool(self.detector.memory and not self.detector.memory.calibrates_itself)

    @property
    def _held_world(self) -> World:
        """A memory comes to know its own drop, so its target is held there."""
        world = self.setup.world if self.detector.memory else self.world
        return world.honest.when(self.target.is_busy)

    @cached_property
    def _faults(self) -> Faults:
        """Where each count has its own threshold, losses matter only if they favour some users."""
        faults = self.setup.reporting.faults
        if faults.is_ideal or faults.favours_some or self.detector.base.has_one_threshold(faults):
            return faults
        return RouteFaults.none(faults.users)

    @cached_property
    def _honest_setup(self) -> Setup:
        schedule = self.setup.schedule
        if not schedule.handoff_s:  # then no score depends on the time that reports take
            schedule = replace(schedule, reporting_s=0.0)
        return Setup(self.setup.world.honest, Reporting(self.setup.reporting.faults), schedule)


def _sizes(model: Model) -> tuple[int, int, bool]:
    return model.users, model.samples, model.real_samples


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
    return [models[request] for request in requests]


def _trained(requests: list[Request], workers: Workers) -> list[Model]:
    device = workers.device
    fitted = workers.models([request.fit_task(device) for request in requests], "Training")
    threshold_tasks = [
        request.threshold_task(model, device)
        for request, model in zip(requests, fitted, strict=True)
    ]
    calibrated = [model for model in workers.models(threshold_tasks, "Calibrating") if model]
    memory_tasks = [
        request.memory_task(model, device)
        for request, model in zip(requests, calibrated, strict=True)
    ]
    remembering = workers.models(memory_tasks, "Calibrating")
    return [final or model for final, model in zip(remembering, calibrated, strict=True)]
