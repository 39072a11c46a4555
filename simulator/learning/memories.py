"""Train a memory: its weights on one run, without the truth, and its threshold on another."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from simulator.core.arrays import Real, Weights, count_true
from simulator.core.intervals import Z, batch_sums, ratio_spread
from simulator.core.models import tagged
from simulator.core.own import learned
from simulator.core.randomness import Streams
from simulator.detectors import Memory, Model
from simulator.detectors.calibration import Calibration, Target
from simulator.events.engine import Engine
from simulator.events.frames import Frames
from simulator.events.schedule import Setup
from simulator.learning.thresholds import calibration_trials
from simulator.recordings.replay import Purpose

_MOST_FIT_FRAMES = 50_000
_MOST_PILOT_FRAMES = 12_000
_RAREST_SHARE = 0.02
_LEAST_EVENTS = 10
_SLOW_STATES = 64
_MOST_ROUNDS = 12


@tagged("learning.MemoryTask")
@dataclass(frozen=True, eq=False)
class MemoryTask:
    """Train the memory of a model whose single-frame detector is ready."""

    model: Model
    setup: Setup
    target: Target
    streams: Streams
    device: str

    def __call__(self) -> Model:
        memory = self.model.detector.memory
        assert memory
        trials = calibration_trials(self.setup.world, memory.base.needs, self.target)
        model = replace(
            self.model,
            memory_weights=self._fit(memory, min(trials, _MOST_FIT_FRAMES)),
            memory_calibration=Calibration.fixed(0, np.zeros(1)),
        )
        # A pilot run tells how many frames count, and roughly where the threshold lies.
        pilot_frames = min(trials // 4, _MOST_PILOT_FRAMES)
        scores = self._held_scores(self._runs(model, pilot_frames, "calibrate", "pilot"))
        share = max(len(scores) / pilot_frames, _RAREST_SHARE)
        frames = math.ceil(1.1 * trials / share)
        return self._settled(self._calibrated(model, scores) or model, frames)

    def _settled(self, model: Model, frames: int) -> Model:
        """Calibrate on a long run, and again until the threshold holds in a run that it steered.

        With several channels, verdicts decide what is sensed, and so what the scores are.
        """
        too_low = -np.inf
        too_high = np.inf
        for _ in range(_MOST_ROUNDS):
            scores = self._held_scores(self._runs(model, frames, "calibrate", "final"))
            calibrated = self._calibrated(model, scores)
            if calibrated is None:
                state = "busy" if self.target.is_busy else "idle"
                raise ValueError(
                    f"traffic: too few frames are wholly {state} and get a score from "
                    f"{model.label}, so it cannot be calibrated"
                )
            surplus = count_true(scores > model.threshold) - self.target.rate * len(scores)
            independent = min(len(scores), independent_scores(scores, self.target.rate))
            is_held = (surplus / len(scores)) ** 2 <= self.target.rarer / independent
            if is_held or calibrated.threshold == model.threshold or self._has_one_channel:
                return calibrated
            if surplus > 0:
                too_low = model.threshold
            else:
                too_high = model.threshold
            middle = (too_low + too_high) / 2
            model = _moved(calibrated, middle) if np.isfinite(middle) else calibrated
        return model

    @property
    def _has_one_channel(self) -> bool:
        return len(self.setup.schedule.traffics) == 1

    def _fit(self, memory: Memory, frames: int) -> Weights:
        if not memory.learns:
            return self.model.memory_weights
        single_frame = replace(self.model, detector=memory.base)
        runs = self._runs(single_frame, frames, "fit", "fit", evidence_for=memory)
        evidence = np.concatenate([run.evidence for run in runs])
        sensed = np.concatenate([run.channel for run in runs])
        by_channel = np.full((len(self.setup.schedule.traffics), *evidence.shape), np.nan)
        for channel, frames_on_it in enumerate(by_channel):
            frames_on_it[sensed == channel] = evidence[sensed == channel]
        return learned("detector", memory, "fit", by_channel)

    def _runs(
        self,
        model: Model,
        frames: int,
        purpose: Purpose,
        name: str,
        evidence_for: Memory | None = None,
    ) -> list[Frames]:
        """So many frames: in one run, or in many if one would see few states of a slow process."""
        assert self.setup.world.propagation
        slowest_s = max(
            self.setup.world.propagation.coherence_s, self.setup.reporting.faults.coherence_s
        )
        count = (
            1 if frames * self.setup.schedule.frame_s > _SLOW_STATES * slowest_s else _SLOW_STATES
        )
        length = math.ceil(frames / count)
        streams = [self.streams.child("memory", name, run) for run in range(count)]
        return [
            Engine(self.setup, model, length, own, purpose, self.device, evidence_for).run()
            for own in streams
        ]

    def _held_scores(self, runs: list[Frames]) -> Real:
        """Those of the frames in which the target is to hold."""
        busy = self.target.is_busy
        return np.concatenate([run.score[run.wholly(busy) & run.decided] for run in runs])

    def _calibrated(self, model: Model, scores: Real) -> Model | None:
        rate = self.target.rate
        if len(scores) * self.target.rarer < _LEAST_EVENTS:
            return None
        independent = independent_scores(scores, rate)
        recorded = self.setup.world.when(self.target.is_busy).recorded_decisions
        calibration = Calibration.holding(rate, scores, scores, min(independent, recorded))
        return replace(model, memory_calibration=calibration)


def independent_scores(scores: Real, rate: float) -> float:
    """Neighbouring scores are alike, so for a threshold they count as fewer independent ones."""
    exceeds = scores > np.quantile(scores, 1 - rate)
    spread = ratio_spread(batch_sums(exceeds), batch_sums(np.ones(len(scores))))
    return rate * (1 - rate) * (Z / max(spread, 1e-12)) ** 2


def _moved(model: Model, threshold: float) -> Model:
    """The model with another threshold, whose interval is as wide."""
    calibration = model.final_calibration
    thresholds = calibration.thresholds + threshold - calibration.threshold
    return replace(model, memory_calibration=replace(calibration, thresholds=thresholds))
