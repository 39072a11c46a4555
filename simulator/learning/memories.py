"""Train a memory: its weights on one run, without the truth, and its threshold on others."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simulator.access import RoundRobin
from simulator.core.arrays import Bool, Real, Weights, count_true, under
from simulator.core.intervals import Z, batch_sums, ratio_spread
from simulator.core.models import tagged
from simulator.core.own import fresh_copy, learned
from simulator.core.randomness import Streams
from simulator.detectors import Memory, Model
from simulator.detectors.calibration import Calibration, Target
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Scorer
from simulator.detectors.steering import steering_from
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

    def __init__(self, engine: Engine, busy: bool) -> None:
        self._shape = (engine.setup.schedule.channels, engine.frames)
        self._air = engine.air
        self._frame_ticks = engine.setup.schedule.frame_ticks
        self._busy = busy
        self.held: list[Real] = []
        """The scores of the windows in which the target is to hold."""
        self.stayed = True
        """Whether it decided on channel 0 in every frame, and on no other."""
        self.evidence: Any = None
        """(channels, frames, ...), if that was asked for and anything was sensed."""

    def add(self, block: Block, looks: list[Sensed], ledger: Ledger) -> None:
        for look in looks:
            self.stayed &= bool(np.all(look.decided & (look.channel == 0)))
            is_held = look.decided & ~look.switched & (look.heard == self._busy)
            self.held.append(look.entries["score"][is_held])
            if look.evidence is None:
                continue
            if self.evidence is None:
                self.evidence = np.full(self._shape + look.evidence.shape[2:], np.nan)
            rows = np.flatnonzero(look.channel >= 0)
            frames = block.frames.start + look.trials[rows]
            self.evidence[look.channel[rows, 0], frames] = look.evidence[rows, 0]

    def heard(self) -> Bool:
        """Whether a primary was on in each window, sensed or not, (channels, frames)."""
        channels, frames = np.indices(self._shape).reshape(2, -1)
        return self._air.states(channels, frames * self._frame_ticks).heard.reshape(self._shape)


class _Prepared:
    """Makes a run keep, as its evidence, what the `step` of a model's memory would get."""

    def __init__(self, model: Model) -> None:
        self._memory: Any = fresh_copy("detector", model.detector.memory)
        self._trained = model.for_memory

    def evidence(self, scorer: Scorer, reception: Reception) -> Real:
        prepared = self._memory.prepare(self._trained, reception)
        if not all(isinstance(value, float | int | None) for value in prepared):
            raise ValueError("detector: with a `steering_gain`, `step` must get one number a frame")
        return np.array(prepared, float)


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
        fit_frames = min(trials, _MOST_FIT_FRAMES)
        model = replace(
            self.model,
            memory_weights=self._fit(memory, fit_frames),
            memory_calibration=Calibration.fixed(0, np.zeros(1)),
        )
        # A pilot run tells how many frames count, and roughly where the threshold lies.
        pilot_frames = min(trials // 4, _MOST_PILOT_FRAMES)
        pilots = self._runs(model, pilot_frames, "calibrate", "pilot")
        scores = self._held_scores(pilots)
        share = np.clip(len(scores) / pilot_frames, _RAREST_SHARE, 1)
        frames = math.ceil(1.1 * trials / share)
        model = self._calibrated(model, scores) or model
        if not memory.steering_gain:
            return self._settled(model, frames)
        if all(run.stayed for run in pilots):
            # Steering would never set in, so it can start from the final threshold.
            return self._steered(self._settled(model, frames), fit_frames, stayed=True)
        return self._settled(self._steered(model, fit_frames, stayed=False), frames)

    def _steered(self, model: Model, frames: int, stayed: bool) -> Model:
        """With the laws that steering needs, from a run that senses every channel in turn."""
        schedule = replace(self.setup.schedule, policy=RoundRobin(), handoff_s=0.0)
        in_turn = replace(self, setup=replace(self.setup, schedule=schedule))
        single_frame = replace(model, detector=model.base)
        runs = in_turn._runs(single_frame, frames, "fit", "steering", _Prepared(model))
        evidence = np.hstack([run.evidence for run in runs if run.evidence is not None])
        busy = np.hstack([run.heard() for run in runs if run.evidence is not None])
        steering = steering_from(evidence, busy, self.target, model.threshold, stayed)
        return replace(model, memory_weights=model.memory_weights | under("steering", steering))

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
        evidence_for: Any = None,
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
        runs = []
        for number in range(count):
            streams = self.streams.child("memory", name, number)
            settings = (length, streams, purpose, self.device, evidence_for)
            engine = Engine(self.setup, [model], *settings)
            runs.append(_Scores(engine, self.target.is_busy))
            engine.run(runs[-1:])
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
