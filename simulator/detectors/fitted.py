"""What a detector has learned for one count of arrived reports."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Array, Real, Weights, returned
from simulator.core.models import is_built_in, tagged
from simulator.core.own import fresh_copy, learned
from simulator.detectors.composition import Detector
from simulator.detectors.rows import require_independent_rows

_KNEE = 4.0
_CHECKED_ROWS = 512


@tagged("detectors.Fit")
@dataclass(frozen=True, eq=False)
class Fit:
    """The classifier gets the features less their idle mean, over their idle deviation."""

    detector: Detector
    reference: Array | None = None
    """What the features remember of the noise."""
    scaling: Weights = field(default_factory=dict)
    weights: Weights = field(default_factory=dict)
    override_weights: tuple[Weights, ...] = ()

    @classmethod
    def learn(
        cls,
        detector: Detector,
        reference: Array | None,
        idle: Real,
        busy: Real,
        rng: Generator,
        device: str,
    ) -> Fit:
        """From the features of idle and of busy trials, each (trials, features)."""
        assert detector.classifier
        fit = cls(snapshot(detector), reference, _scaling(idle, detector.features.shares_scale))
        standard = fit._standardised(np.vstack([idle, busy]))
        is_busy = np.arange(len(standard)) >= len(idle)
        examples = (fit._inputs(standard), is_busy)
        weights = learned("classifier", detector.classifier, "fit", *examples, rng, device)
        fit = replace(fit, weights=weights)
        if not is_built_in(detector.classifier):
            some = standard[:: 1 + len(standard) // _CHECKED_ROWS]
            require_independent_rows("classifier", fit._classifier_scores, some)
        if not detector.overrides:
            return fit
        trained_on = (standard[~is_busy], standard[is_busy], fit._classifier_scores(standard))
        of_overrides = [learned("overrides", x, "fit", *trained_on) for x in detector.overrides]
        return replace(fit, override_weights=tuple(of_overrides))

    def classify(self, features: Real) -> Real:
        """One score for each trial of (trials, features)."""
        if self.detector.classifier is None:
            if features.shape[1] != 1:
                raise ValueError(
                    f"detector: {self.detector.label} gives {features.shape[1]} values for each "
                    "trial, not one score. Several values need a classifier: use Learned"
                )
            return features[:, 0]
        standard = self._standardised(features)
        scores = self._classifier_scores(standard)
        for override, weights in zip(self.detector.overrides, self.override_weights, strict=True):
            overruled = override.apply(weights, standard, scores)
            scores = returned("overrides: `apply`", overruled, scores.shape, kinds="iuf")
        return scores

    def build_scorer(self) -> None:
        """Do now what the first scores would, so that not every worker has to."""
        if self.detector.classifier:
            self._scorer  # noqa: B018

    def _standardised(self, features: Real) -> Real:
        return (features - self.scaling["center"]) * self.scaling["gain"]

    def _inputs(self, standard: Real) -> Real:
        assert self.detector.classifier
        if self.detector.classifier.wants_compression:
            return 2 * np.arcsinh(standard / _KNEE)
        return standard

    def _classifier_scores(self, standard: Real) -> Real:
        scores = self._scorer(self._inputs(standard))
        return returned("classifier: it", scores, (len(standard),), kinds="iuf").astype(float)

    @cached_property
    def _scorer(self) -> Callable[[Real], Real]:
        assert self.detector.classifier
        return self.detector.classifier.scorer(self.weights)


def snapshot(detector: Detector) -> Detector:
    """The detector with its classifier as it is now. The user may change it later."""
    if is_built_in(detector.classifier):
        return detector
    return replace(detector, classifier=fresh_copy("classifier", detector.classifier))


def _scaling(idle: Real, shares_scale: bool) -> Weights:
    axis = None if shares_scale else 0
    center = idle.mean(axis=axis)
    deviation = idle.std(axis=axis)
    is_constant = deviation <= 1e-9 * np.abs(center)
    return {"center": center, "gain": 1 / np.where(is_constant, 1, deviation)}
