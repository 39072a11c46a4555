"""Detectors that are made of the user's own function or classifier."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from simulator.core.arrays import Array
from simulator.core.display import label
from simulator.core.validation import naming
from simulator.detectors.classifiers import Average
from simulator.detectors.composition import Detector, to_classifier
from simulator.detectors.features import Function
from simulator.detectors.guards import StrongSignalGuard
from simulator.detectors.memory import AnyDetector
from simulator.detectors.sequence import Sequence


def Learned(
    features: Any,
    classifier: Any,
    trials: int | None = None,
    name: str | None = None,
    guard: bool = False,
    frames: int | None = None,
    **training: Any,
) -> AnyDetector:
    """Any features with any classifier. The score is the classifier's own.

    Args:
        features: A stage from `detectors.features`, its name, a detector, or your function from
            samples (trials, users, samples) to (trials, ...). A module gets "iq" as (trials, users,
            2, samples), and "complex-covariance" as (trials, 2, users, users).
        classifier: A stage, its name, a scikit-learn classifier or a torch module.
        trials: Busy training trials, and as many idle ones. None chooses by what they cost.
        name: Its label in results and plots.
        guard: Add a `StrongSignalGuard`, as the built-in learned detectors have.
        frames: Give the classifier the features of the last so many frames, as (trials, frames,
            ...), oldest first. It is then trained on runs over time.
        **training: Settings of the classifier's stage. A module's are those of `neural.Torch`,
            such as `steps`, `learning_rate`, `batch_size` and `optimizer`.

    Example:
        >>> Learned("energies", "svm", guard=True).label
        'Energies() + SVM() + StrongSignalGuard()'
        >>> Learned("energies", "dnn", frames=10, steps=200).label
        'Energies() + DNN(steps=200), 10 frames'
    """
    with naming("classifier"):
        stage: Any = to_classifier(classifier)
        if stage is None:
            raise ValueError("is required")
    stage = replace(stage, **training) if training else stage
    sender: dict[str, Any] = {key: getattr(features, key, None) for key in ("local", "quantizer")}
    sender = sender if isinstance(features, Detector) else {}
    if frames is None:
        overrides = (StrongSignalGuard(),) if guard else ()
        return Detector(features, stage, trials, name, overrides, is_named=bool(name), **sender)
    if guard:
        raise ValueError("guard: it judges single frames, so it cannot go with `frames`")
    return Sequence(Detector(features, Average(), **sender), stage, frames, trials, name)


def Custom(
    function: Callable[[Array], Any],
    on: Any = "samples",
    users_needed: int = 1,
    name: str | None = None,
) -> Detector:
    """Your own test. Its threshold is calibrated for you.

    Args:
        function: From a batch to one score for each trial, high when busy. A trial's score must
            not depend on the other trials.
        on: What it gets: "samples" (trials, users, samples), "covariances" (trials, users, users)
            or "powers" (trials, users). The last two are far faster to simulate.
        users_needed: With fewer reports, a frame is undecided.
        name: Its label in results and plots. By default that is the function's name.

    Example:
        >>> import simulator as sim
        >>> strongest = Custom(lambda powers: powers.max(axis=1), on="powers")
        >>> sim.sweep(sim.Scenario(detector=strongest, snr_db=-10))["pd"].item()
        1.0
    """
    return Detector(Function(function, on, users_needed), name=name or label(function).strip("<>"))
