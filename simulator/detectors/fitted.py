"""What a detector has learned for one count of arrived reports."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Array, Bool, Real, Weights
from simulator.detectors.classifiers import Scorer
from simulator.detectors.composition import Detector

_KNEE = 4.0
_TIE_BREAK = 1e-6
_BEYOND_NOISE = 1.5


@dataclass(frozen=True, eq=False)
class Fit:
    """Features are standardised by the idle ones, and signed so that a signal raises them.

    A classifier says nothing sound far outside its training data. So features that lie much
    further out than any idle ones did get the highest score, and Pd stays 1 at any strong SNR.
    """

    detector: Detector
    reference: Array | None = None
    scaling: Weights = field(default_factory=dict)
    weights: Weights = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        detector: Detector,
        reference: Array | None,
        idle: Real,
        busy: Real,
        rng: Generator,
        device: str,
    ) -> "Fit":
        center, deviation = idle.mean(axis=0), idle.std(axis=0)
        deviation = np.where(deviation > 1e-9 * np.abs(center), deviation, 1)
        gain = np.where(busy.mean(axis=0) < center, -1, 1) / deviation
        standard = (np.vstack([idle, busy]) - center) * gain
        inputs, excess = _compressed(detector, standard), _excess(standard)
        weights = detector.classifier.fit(inputs, np.arange(len(inputs)) >= len(idle), rng, device)
        scaling = {
            "center": center,
            "gain": gain,
            "limit": _BEYOND_NOISE * excess[: len(idle)].max() + 1e-6,
        }
        fit = cls(detector, reference, scaling, weights)
        scaling["top"] = np.maximum(fit._scorer(inputs).max(), 0)
        return fit

    @cached_property
    def _scorer(self) -> Scorer:
        return self.detector.classifier.scorer(self.weights)

    def classify(self, features: Real) -> Real:
        if self.detector.classifier is None:
            if features.shape[1] != 1:
                raise ValueError(
                    f"detector: {self.detector.label} gives {features.shape[1]} values for each "
                    "trial, not one score. Several values need a classifier: use Learned"
                )
            return features[:, 0]
        standard = (features - self.scaling["center"]) * self.scaling["gain"]
        excess = _excess(standard) / self.scaling["limit"]
        scores = self._scorer(_compressed(self.detector, standard)) + _TIE_BREAK * excess
        beyond: Bool = excess > 1
        scores[beyond] = self.scaling["top"] + _TIE_BREAK + np.log(excess[beyond])
        return scores


def _compressed(detector: Detector, standard: Real) -> Real:
    return 2 * np.arcsinh(standard / _KNEE) if detector.classifier.wants_compression else standard


def _excess(standard: Real) -> Real:
    """How far a trial lies from the idle ones, on the side of a signal."""
    raised = np.maximum(standard, 0)
    return np.sqrt(np.einsum("tf,tf->t", raised, raised))
