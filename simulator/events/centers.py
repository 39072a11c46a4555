"""The fusion centers' part in a run: what can be worked out ahead, and what in each frame."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simulator.core.arrays import Array, Real
from simulator.detectors import Memory, Model
from simulator.detectors.memory import Step, started
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Evidence

Models = Sequence[Model]
"""One for each kind of group. Perfect sensing needs none."""


class Forgetful:
    """Each frame is decided on its own, so a message to the center is the verdict itself."""

    remembers = False
    silence: Any = True
    """The message of a frame with nothing to decide on."""

    def __init__(self, models: Models) -> None:
        self.models: Any = models

    def offer(
        self, kind: int, reception: Reception, ties: Callable[[], Real], entries: Array
    ) -> list[Any]:
        """A message for each window. What is known of them already goes into the `entries`."""
        enter(self.models[kind].scorer.assess(reception), ties, entries)
        return entries["nominal"].tolist()


class Remembering(Forgetful):
    """A memory's score depends on the channels that were sensed before, so it takes steps."""

    remembers = True
    silence = None

    def __init__(self, models: Models) -> None:
        super().__init__(models)
        self._memories: dict[int, Memory] = {}
        self._unused: dict[int, Step] = {}
        self._steps: dict[tuple[int, int], Step] = {}
        self.thresholds = [model.threshold for model in models]

    def offer(
        self, kind: int, reception: Reception, ties: Callable[[], Real], entries: Array
    ) -> list[Any]:
        if kind not in self._memories:
            self._memories[kind], self._unused[kind] = self._started(kind)
        prepared = self._memories[kind].prepare(self.models[kind].for_memory, reception)
        return [None if evidence is None else (kind, evidence) for evidence in prepared]

    def step(self, group: int, kind: int) -> Step:
        """That group's own memory."""
        if (group, kind) not in self._steps:
            is_first = kind in self._unused
            self._steps[group, kind] = (
                self._unused.pop(kind) if is_first else self._started(kind)[1]
            )
        return self._steps[group, kind]

    def _started(self, kind: int) -> tuple[Memory, Step]:
        return started(self.models[kind].detector.memory, self.models[kind].for_memory)


def centers_for(models: Models) -> Any:
    has_memory = any(model.detector.memory for model in models)
    return Remembering(models) if has_memory else Forgetful(models)


def enter(evidence: Evidence, ties: Callable[[], Real], entries: Array) -> None:
    """Write down the scores and verdicts. A center that cannot decide says busy."""
    verdicts = evidence.verdicts_by(ties)
    is_undecided = np.isnan(evidence.scores)
    entries["score"] = evidence.scores
    entries["strict"] = verdicts.strict | is_undecided
    entries["nominal"] = verdicts.nominal | is_undecided
    entries["lenient"] = verdicts.lenient | is_undecided
    for calibration, rows in evidence.groups:
        entries["threshold"][rows] = calibration.threshold
