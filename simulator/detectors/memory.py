"""The last stage of a detector: what carries evidence from one frame to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from simulator.core.arrays import Real, Weights, part_of
from simulator.core.display import label
from simulator.core.models import fields_of, model
from simulator.core.own import fresh_copy, learned
from simulator.core.protocols import overrides
from simulator.detectors.calibration import CELL_EDGES, Target
from simulator.detectors.composition import Detector
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Scorer
from simulator.detectors.steering import steered
from simulator.setting import Setting

type Step = Callable[[int, int, Any], float]
"""From (channel, frame, that frame's evidence) to the frame's score."""


@dataclass(frozen=True)
class Trained:
    """What a memory is given to work with.

    Args:
        scorer: The single-frame detector, with its fits and calibrations.
        weights: What the memory's own `fit` returned.
        threshold: The score above which the memory says busy.
    """

    scorer: Scorer
    weights: Weights
    threshold: float


def _single_frame(value: Any) -> Detector:
    if not isinstance(value, Detector):
        kind = type(value).__name__
        raise ValueError(f"must be a single-frame detector such as Energy(), not a {kind}")
    return value


SingleFrame = Annotated[Detector, PlainValidator(_single_frame)]


@model(tag="detectors.Memory")
class Memory:
    """The base of a detector that remembers earlier frames. Define `start`; the rest is optional.

    Its threshold is calibrated on runs of the scenario, without attackers. To give a subclass
    parameters, decorate it with `@sim.model` and list them as fields.

    Args:
        detector: The single-frame detector whose evidence it carries on.

    Example:
        >>> import simulator as sim
        >>> class Smoothed(Memory):
        ...     def start(self, trained):
        ...         levels = {}
        ...         def step(channel, frame, deflection):
        ...             levels[channel] = (levels.get(channel, 0) + deflection) / 2
        ...             return levels[channel]
        ...         return step
        >>> Smoothed(sim.detectors.Energy()).label
        'smoothed(energy)'
    """

    detector: SingleFrame

    def start(self, trained: Trained) -> Step:
        """A fresh memory for one run: a function `step(channel, frame, evidence)`.

        It is called for each decided frame in turn, and returns a score that is high when busy, or
        NaN to leave the frame undecided. `trained.weights` is what `fit` returned.
        """
        raise NotImplementedError

    def evidence(self, scorer: Scorer, reception: Reception) -> Real:
        """What it takes from each frame of a batch, (frames, ...), with NaN where undecided.

        By default that is the deflection: the score, mapped so that idle ones are standard normal.
        Build on `super().evidence`, or on `scorer.assess(reception).scores`. The samples in
        `reception.observation` are those from before the link and any attack.
        """
        from scipy.special import ndtri

        levels = np.interp(scorer.cells(reception), np.arange(len(CELL_EDGES)), CELL_EDGES)
        return -ndtri(levels.mean(axis=1))

    def fit(self, evidence: Real) -> Weights:
        """Learn from the evidence of an unlabelled run, (channels, frames, ...).

        That is NaN where a channel was not sensed. Return all that is learned, as a dict of arrays,
        and keep nothing on `self`.
        """
        return {}

    @property
    def learns(self) -> bool:
        """Whether it has a `fit` of its own."""
        return overrides(self, "fit", of=Memory)

    @property
    def supervised(self) -> Any:
        """A classifier that it has, to be trained on labelled runs. See `Sequence`."""
        return None

    def prepare(self, trained: Trained, reception: Reception) -> list[Any]:
        """What `step` gets for each frame of a batch. None skips the frame as undecided."""
        return listed(self.evidence(trained.scorer, reception))

    def calibrate(self, scorer: Scorer, trials: Iterable[Reception], rate: float) -> Weights:
        """For a memory that holds the target by itself, at the single-frame threshold.

        It gets the trials that set that threshold, of which a share `rate` is to be called busy,
        and returns its weights. No run is then made, and `fit` is not called.
        """
        return {}

    @property
    def calibrates_itself(self) -> bool:
        """Whether it has a `calibrate` of its own."""
        return overrides(self, "calibrate", of=Memory)

    @property
    def steering_gain(self) -> float:
        """How far each false alarm too many lowers its later scores, or 0 to leave them alone.

        With a gain it holds its target however the users hop or sleep, which an environment needs.
        `step` must then get one number a frame. Take about half of the idle scores' deviation.
        """
        return 0.0

    def require(self, setting: Setting) -> None:
        """Refuse sizes that it cannot work with."""
        if not overrides(self, "start", of=Memory):
            raise ValueError(f"detector: {self.label} must define `start(trained)`")
        gain = self.steering_gain
        if not (isinstance(gain, float | int) and 0 <= gain < np.inf):
            raise ValueError(f"detector: `steering_gain` must be a number from 0, not {gain!r:.60}")

    def require_target(self, target: Target) -> None:
        """Refuse to decide at a classifier's boundary, which its own scores do not have."""
        if target.name == "own_boundary":
            raise ValueError(f"own_boundary: the scores of {self.label} are not a classifier's")

    @property
    def label(self) -> str:
        """Its name in results and plots, with any fields that differ from their defaults."""
        changed = [
            f"{name}={label(value)}"
            for name, value in fields_of(self).items()
            if name != "detector" and label(value) != label(getattr(type(self), name, None))
        ]
        return f"{type(self).__name__.lower()}({', '.join([self.detector.label, *changed])})"

    @property
    def base(self) -> Detector:
        """The part that decides on one frame alone."""
        return self.detector

    @property
    def memory(self) -> Memory:
        """The part that remembers, which is this one."""
        return self


type AnyDetector = Detector | Memory


def weights_from(
    memory: Memory,
    scorer: Scorer,
    rate: float,
    held: Iterable[Reception],
    consecutive: Iterable[Reception],
) -> Weights:
    """Train a memory on given frames of one channel. It reads only those that it needs."""
    if memory.calibrates_itself:
        return learned("detector", memory, "calibrate", scorer, held, rate)
    if not memory.learns:
        return {}
    evidence = np.concatenate([memory.evidence(scorer, reception) for reception in consecutive])
    return learned("detector", memory, "fit", evidence.astype(float)[None])


def started(memory: Memory, trained: Trained) -> tuple[Memory, Step]:
    """A fresh copy of a memory for one run, and its step."""
    memory = fresh_copy("detector", memory)
    step = memory.start(trained)
    if not callable(step):
        raise ValueError(f"detector: `start` must return its `step` function, not {step!r:.60}")
    steering = part_of(trained.weights, "steering")
    return memory, steered(step, steering, memory.steering_gain) if steering else step


def listed(evidence: Real) -> list[Any]:
    """One plain value for each frame, and None where it is NaN."""
    values = evidence.tolist()
    is_undecided = np.isnan(evidence.reshape(len(evidence), -1)[:, 0])
    for frame in np.flatnonzero(is_undecided).tolist():
        values[frame] = None
    return values
