"""Named stages that may overrule a classifier. A detector has none unless it lists them."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

import numpy as np

from simulator.core.arrays import Real, Weights
from simulator.core.models import model

_BEYOND_NOISE = 1.5
_ABOVE_TOP = 1e-6


@runtime_checkable
class Override(Protocol):
    """A stage after the classifier. Features come standardised, (trials, features)."""

    def fit(self, idle: Real, busy: Real, scores: Real) -> Weights:
        """What to remember of the training trials, and of the classifier's scores on them."""

    def apply(self, weights: Weights, features: Real, scores: Real) -> Real:
        """The scores as this stage leaves them, (trials,)."""


@model(tag="detectors.StrongSignalGuard")
class StrongSignalGuard(Override):
    """Says busy far outside the training data, where a classifier says nothing sound.

    With standardised features z, each signed so that a signal raises it, a trial's excess is
    e = ‖max(z, 0)‖. Above L, which is 1.5 times the largest excess of any idle training trial,
    the score becomes the highest training score plus ln(e/L). So Pd stays 1 at any strong SNR.

    Example:
        >>> import simulator as sim
        >>> sim.detectors.IGDNN().overrides
        (StrongSignalGuard(),)
    """

    def fit(self, idle: Real, busy: Real, scores: Real) -> Weights:
        signs = np.where(busy.mean(axis=0) < idle.mean(axis=0), -1.0, 1.0)
        limit = _BEYOND_NOISE * excess(idle * signs).max() + 1e-6
        return {"signs": signs, "limit": limit, "top": np.maximum(scores.max(), 0)}

    def apply(self, weights: Weights, features: Real, scores: Real) -> Real:
        relative = excess(features * weights["signs"]) / weights["limit"]
        beyond = relative > 1
        guarded = scores.copy()
        guarded[beyond] = weights["top"] + _ABOVE_TOP + np.log(relative[beyond])
        return guarded


def excess(features: Real) -> Real:
    """‖max(z, 0)‖ of each trial."""
    raised = np.maximum(features, 0)
    return np.sqrt(np.einsum("tf,tf->t", raised, raised))
