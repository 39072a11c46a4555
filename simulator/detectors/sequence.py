"""A classifier on the features of the last so many frames."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, PlainValidator

from simulator.core.arrays import Bool, Int, Real
from simulator.core.display import label
from simulator.core.models import model
from simulator.core.validation import Count
from simulator.detectors.calibration import Target
from simulator.detectors.classifiers import Classifier
from simulator.detectors.composition import to_classifier
from simulator.detectors.fitted import checked_scorer
from simulator.detectors.memory import Memory, Step, Trained
from simulator.detectors.reception import Reception
from simulator.setting import Setting

_VALUES_AT_ONCE = 2**20
_LEAST_AHEAD = 8


@model(tag="detectors.Sequence")
class Sequence(Memory):
    """What `Learned(..., frames=)` makes. It is trained on labelled runs over time.

    The classifier gets the frames that were last decided on the channel, oldest first. Zeros stand
    for those before the start of a run.

    Args:
        detector: The single-frame detector whose scaled features it takes.
        classifier: From (trials, frames, ...) to the score of the last frame.
        frames: How many.
        trials: Half of the training sequences, which do not overlap. None chooses by their cost.
        name: Its label in results and plots.
    """

    classifier: Annotated[Classifier, PlainValidator(to_classifier)]
    frames: Annotated[Count, Field(le=1000)] = 10
    trials: Count | None = None
    name: str | None = None

    @property
    def label(self) -> str:
        features = self.detector.features
        usual = f"{label(features)} + {label(self.classifier)}, {self.frames} frames"
        return (self.name or usual) + " (informed)" * features.is_informed

    @property
    def supervised(self) -> Classifier:
        return self.classifier

    def require(self, setting: Setting) -> None:
        setting.check(self.classifier)
        if self.classifier.any_users:
            raise ValueError("frames: a classifier for any number of users takes single frames")

    def require_target(self, target: Target) -> None:
        if target.name == "own_boundary":
            raise ValueError(f"own_boundary: {self.label} holds pfa or pd, in runs over time")

    def prepare(self, trained: Trained, reception: Reception) -> list[Any]:
        inputs = trained.scorer.inputs(reception)
        is_decided = ~np.isnan(inputs.reshape(len(inputs), -1)[:, 0])
        block = _Block(inputs, is_decided)
        return [(block, row) if ok else None for row, ok in enumerate(is_decided.tolist())]

    def start(self, trained: Trained) -> Step:
        score = checked_scorer(self.classifier, trained.weights)
        histories: dict[int, _History] = defaultdict(lambda: _History(self.frames, score))
        return lambda channel, frame, evidence: histories[channel].step(*evidence)


class _Block(NamedTuple):
    inputs: Real
    is_decided: Bool


class _History:
    """One channel's last frames.

    A network is slow on one sequence at a time. So frames are scored ahead, as if the users kept
    coming to the channel at the same pace, and the further the longer that guess has held. No score
    sees a later frame.
    """

    def __init__(self, frames: int, score: Callable[[Real], Real]) -> None:
        self._frames = frames
        self._score = score
        self._inputs: Any = None
        """The frames before the first that was scored ahead, and then those."""
        self._block: Any = None
        self._rows: list[int] = []
        self._scores: list[float] = []
        self._used = 0
        self._pace = 0

    def step(self, block: _Block, row: int) -> float:
        if block is not self._block or self._rows[self._used : self._used + 1] != [row]:
            self._score_ahead(block, self._guess(block, row))
        self._used += 1
        return self._scores[self._used - 1]

    def _guess(self, block: _Block, row: int) -> Int:
        """The rows that will come next, starting with this one."""
        if block is self._block:
            gap = row - self._rows[self._used - 1]
            self._pace = math.gcd(self._pace, gap)
        room = 1 + _VALUES_AT_ONCE // (self._frames * block.inputs[0].size)
        reach = min(max(_LEAST_AHEAD, 2 * self._used), room)
        pace = self._pace or 1
        rows = np.arange(row, min(row + pace * reach, len(block.inputs)), pace)
        return rows[block.is_decided[rows]]

    def _score_ahead(self, block: _Block, rows: Int) -> None:
        earlier = self._frames - 1
        if self._inputs is None:
            self._inputs = np.zeros((earlier, *block.inputs.shape[1:]), block.inputs.dtype)
        past = self._inputs[self._used : self._used + earlier]
        self._inputs = np.concatenate([past, block.inputs[rows]])
        places = np.arange(len(rows))[:, None] + np.arange(self._frames)
        self._scores = self._score(self._inputs[places]).tolist()
        self._block = block
        self._rows = rows.tolist()
        self._used = 0
