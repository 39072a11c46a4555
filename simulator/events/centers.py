"""The fusion center's part in a run: what is worked out ahead, and what in each frame."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from simulator.core.arrays import Array, Real
from simulator.core.randomness import Streams
from simulator.detectors import Memory, Model
from simulator.detectors.memory import started
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Evidence


class Offer(NamedTuple):
    """What one channel would bring in each frame of a block, if it were sensed."""

    messages: list[Any]
    """For the center."""
    columns: dict[str, Array]
    """For the log."""


class Center(Protocol):
    @property
    def decide(self) -> Callable[[int, int, Any], bool] | None:
        """From (channel, frame, message) to the verdict. None if the message is the verdict."""

    def offer(self, reception: Reception) -> Offer:
        """All that can be worked out for a block before its frames come."""

    def silence(self, frames: int) -> list[Any]:
        """The messages of frames in which nothing is sensed."""

    def final_columns(self) -> dict[str, Array]:
        """The part of the log that is known only when the run has ended."""


def center_for(model: Model, frames: int, streams: Streams, evidence_for: Memory | None) -> Center:
    if model.detector.memory:
        return Remembering(model, model.detector.memory, frames, streams)
    return Forgetful(model, evidence_for)


def _columns(evidence: Evidence, streams: Streams) -> dict[str, Array]:
    return {
        "score": evidence.scores,
        "threshold": evidence.each(lambda calibration, _: calibration.threshold),
        **vars(evidence.verdicts(lambda: streams.rng("ties"))),
    }


class Forgetful:
    """Each frame is decided on its own, so every verdict is known ahead."""

    decide = None

    def __init__(self, model: Model, evidence_for: Memory | None) -> None:
        self._scorer = model.scorer
        self._evidence_for = evidence_for

    def offer(self, reception: Reception) -> Offer:
        columns = _columns(self._scorer.assess(reception), reception.streams)
        if self._evidence_for:
            evidence = self._evidence_for.evidence(self._scorer, reception)
            columns["evidence"] = np.asarray(evidence, float)
        says_busy = columns["nominal"] | np.isnan(columns["score"])
        return Offer(says_busy.tolist(), columns)

    def silence(self, frames: int) -> list[Any]:
        return [True] * frames

    def final_columns(self) -> dict[str, Array]:
        return {}


class Remembering:
    """A memory's score depends on the channels that were sensed before, so it takes steps."""

    def __init__(self, model: Model, memory: Memory, frames: int, streams: Streams) -> None:
        self._memory, self._step = started(memory, model.for_memory)
        self._trained = model.for_memory
        self._calibration = model.final_calibration
        self._threshold = model.threshold
        self._frames = frames
        self._streams = streams
        self._scores: list[float] = []

    def decide(self, channel: int, frame: int, evidence: Any) -> bool:
        score = np.nan if evidence is None else self._step(channel, frame, evidence)
        self._scores.append(score)
        if score == self._threshold:
            return bool(self._tie_draws[frame] < self._calibration.tie_share)
        return not score < self._threshold  # so NaN is busy

    def offer(self, reception: Reception) -> Offer:
        return Offer(self._memory.prepare(self._trained, reception), {})

    def silence(self, frames: int) -> list[Any]:
        return [None] * frames

    def final_columns(self) -> dict[str, Array]:
        evidence = Evidence.of(np.array(self._scores, float), self._calibration)
        return _columns(evidence, self._streams)

    @cached_property
    def _tie_draws(self) -> Real:
        """Those that `final_columns` uses too."""
        return self._streams.rng("ties").random(self._frames)
