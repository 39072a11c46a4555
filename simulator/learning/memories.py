"""Train a memory: its weights on one run, without the truth, and its threshold on another."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simulator.core.arrays import Real, Weights, count_true
from simulator.core.intervals import Z, batch_sums, ratio_spread
from simulator.core.models import tagged
from simulator.core.own import learned
from simulator.core.randomness import Streams
from simulator.detectors import Memory, Model
from simulator.detectors.calibration import Calibration, Target
from simulator.events.blocks import Block
from simulator.events.engine import Engine
from simulator.events.ledger import Ledger
from simulator.events.looks import Sensed
from simulator.events.setup import Setup
from simulator.learning.thresholds import calibration_trials
from simulator.recordings.replay import Purpose

_MOST_FIT_FRAMES = 50_000
_MOST_PILOT_FRAMES = 12_000
_RAREST_SHARE = 0.02
_LEAST_EVENTS = 10
_SLOW_STATES = 64
_MOST_ROUNDS = 12


class _Scores:
    """What the one group of a run found."""

    def __init__(self, channels: int, frames: int, busy: bool) -> None:
        self._shape = (channels, frames)
        self._busy = busy
        self.held: list[Real] = []
        """The scores of the windows in which the target is to hold."""
        self.evidence: Any = None
        """(channels, frames, ...), if that was asked for and anything was sensed."""

    def add(self, block: Block, looks: list[Sensed], ledger: Ledger) -> None:
        for look in looks:
            is_held = look.decided & ~look.switched & (look.heard == self._busy)
            self.held.append(look.entries["score"][is_held])
            if look.evidence is None:
                continue
            if self.evidence is None:
                self.evidence = np.full(self._shape + look.evidence.shape[2:], np.nan)
            rows = np.flatnonzero(look.channel >= 0)
            frames = block.frames.start + look.trials[rows]
            self.evidence[look.channel[rows, 0], frames] = look.evidence[rows, 0]


@tagged("learning.MemoryTask")
@dataclass(frozen=True, eq=False)
class MemoryTask:
    """Train the memory of a model whose single-frame detector is ready."""

    model: Model
    setup: Setup
    """Of one group."""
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
        share = np.clip(len(scores) / pilot_frames, _RAREST_SHARE, 1)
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
        return self.setup.schedule.channels == 1

    def _fit(self, memory: Memory, frames: int) -> Weights:
        if not memory.learns:
            return self.model.memory_weights
        single_frame = replace(self.model, detector=memory.base)
        runs = self._runs(single_frame, frames, "fit", "fit", evidence_for=memory)
        seen = [run.evidence for run in runs if run.evidence is not None]
        if not seen:
            raise ValueError(f"policy: it senses nothing, so {memory.label} cannot learn")
        by_channel = np.concatenate(seen, axis=1)
        return learned("detector", memory, "fit", by_channel)

    def _runs(
        self,
        model: Model,
        frames: int,
        purpose: Purpose,
        name: str,
        evidence_for: Memory | None = None,
    ) -> list[_Scores]:
        """So many frames: in one run, or in many if one would see few states of a slow process."""
        assert self.setup.world.propagation
        slowest_s = max(
            self.setup.world.propagation.coherence_s, self.setup.reporting.faults.coherence_s
        )
        count = (
            1 if frames * self.setup.schedule.frame_s > _SLOW_STATES * slowest_s else _SLOW_STATES
        )
        length = math.ceil(frames / count)
        channels = self.setup.schedule.channels
        runs = [_Scores(channels, length, self.target.is_busy) for _ in range(count)]
        for number, run in enumerate(runs):
            streams = self.streams.child("memory", name, number)
            Engine(self.setup, [model], length, streams, purpose, self.device, evidence_for).run(
                [run]
            )
        return runs

    def _held_scores(self, runs: list[_Scores]) -> Real:
        return np.concatenate([scores for run in runs for scores in run.held])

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
