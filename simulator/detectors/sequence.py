"""A classifier on the features of the last so many frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator

from simulator.core.arrays import Real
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
        block = inputs[is_decided]
        rows = (np.cumsum(is_decided) - 1).tolist()
        return [(block, row) if ok else None for row, ok in zip(rows, is_decided, strict=True)]

    def start(self, trained: Trained) -> Step:
        score = checked_scorer(self.classifier, trained.weights)
        histories: dict[int, _History] = defaultdict(lambda: _History(self.frames, score))
        return lambda channel, frame, evidence: histories[channel].step(*evidence)


class _History:
    """One channel's last frames.

    A network is slow on one sequence at a time. So frames are scored ahead as if the users stayed
    on the channel, the further the longer they have stayed. No score sees a later frame.
    """

    def __init__(self, frames: int, score: Callable[[Real], Real]) -> None:
        self._frames = frames
        self._score = score
        self._inputs: Any = None
        """The frames before the first that was scored ahead, and then those."""
        self._scores: list[float] = []
        self._used = 0
        self._block: Any = None
        self._next_row = 0
        self._reach = 1

    def step(self, block: Real, row: int) -> float:
        has_stayed = block is self._block and row == self._next_row
        if not has_stayed or self._used == len(self._scores):
            was_all_used = self._used == len(self._scores)
            goes_on = has_stayed or (was_all_used and row == 0)
            self._reach = 2 * self._reach if goes_on else 1
            self._score_ahead(block, row)
        self._block = block
        self._next_row = row + 1
        self._used += 1
        return self._scores[self._used - 1]

    def _score_ahead(self, block: Real, row: int) -> None:
        earlier = self._frames - 1
        if self._inputs is None:
            self._inputs = np.zeros((earlier, *block.shape[1:]), block.dtype)
        self._reach = min(self._reach, 1 + _VALUES_AT_ONCE // (self._frames * block[0].size))
        past = self._inputs[self._used : self._used + earlier]
        self._inputs = np.concatenate([past, block[row : row + self._reach]])
        lasts = np.arange(earlier, len(self._inputs))
        self._scores = self._score(self._inputs[lasts[:, None] + np.arange(-earlier, 1)]).tolist()
        self._used = 0
