"""What a detector has learned for one count of arrived reports."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Array, Bool, Real, Weights, mean_power, part_of, returned, under
from simulator.core.models import is_built_in, tagged
from simulator.core.own import fresh_copy, learned
from simulator.detectors.classifiers import Classifier
from simulator.detectors.composition import Detector
from simulator.detectors.fusion import Features
from simulator.detectors.rows import require_independent_rows

_KNEE = 4.0
_LARGEST = 1e150
_CHECKED_ROWS = 512
_CHECKED_VALUES = 2**20


@tagged("detectors.Fit")
@dataclass(frozen=True, eq=False)
class Fit:
    """The classifier gets the features less their idle mean, over their idle deviation.

    Raw features are only divided by their idle root mean square.
    """

    detector: Detector
    reference: Array | None = None
    """What the features remember of the noise."""
    scaling: Weights = field(default_factory=dict)
    weights: Weights = field(default_factory=dict)
    override_weights: tuple[Weights, ...] = ()
    findings: Array | None = None
    """What the features remember of the signal."""

    @property
    def remembered(self) -> Weights:
        """The `reference` and the `findings`, as far as there are any."""
        named = {"value": self.reference, "findings": self.findings}
        return {name: array for name, array in named.items() if array is not None}

    def features_of(self, arrived: Any) -> Real:
        """Of the reports of some trials."""
        findings = () if self.findings is None else (self.findings,)
        return self.detector.features.extract(arrived, self.reference, *findings)

    def trained(self, idle: Real, busy: Real, rng: Generator, device: str) -> Fit:
        """With a classifier, from the features of idle and of busy trials, each (trials, ...)."""
        detector = self.detector
        assert detector.classifier
        fit = replace(self, detector=snapshot(detector), scaling=_scaling(idle, detector.features))
        standard = fit._standardised(np.concatenate([idle, busy]))
        is_busy = np.arange(len(standard)) >= len(idle)
        weights = trained_weights(detector.classifier, fit._inputs(standard), is_busy, rng, device)
        fit = replace(fit, weights=weights)
        if not is_built_in(detector.classifier):
            require_independent_rows("classifier", fit._classifier_scores, some_rows(standard))
        if not detector.overrides:
            return fit
        trained_on = (standard[~is_busy], standard[is_busy], fit._classifier_scores(standard))
        of_overrides = [learned("overrides", x, "fit", *trained_on) for x in detector.overrides]
        return replace(fit, override_weights=tuple(of_overrides))

    def as_arrays(self) -> Weights:
        """All that it has learned, in one set."""
        arrays = under("reference", self.remembered)
        arrays |= under("scaling", self.scaling) | under("weights", self.weights)
        for place, weights in enumerate(self.override_weights):
            arrays |= under(f"override.{place}", weights)
        return arrays

    @classmethod
    def from_arrays(cls, detector: Detector, arrays: Weights) -> Fit:
        """The reverse of `as_arrays`."""
        parts = (part_of(arrays, "scaling"), part_of(arrays, "weights"))
        overrides = [part_of(arrays, f"override.{n}") for n in range(len(detector.overrides))]
        reference, findings = (arrays.get(f"reference/{name}") for name in ("value", "findings"))
        return cls(snapshot(detector), reference, *parts, tuple(overrides), findings)

    def classify(self, features: Real) -> Real:
        """One score for each trial of (trials, ...)."""
        if self.detector.classifier is None:
            if features.size != len(features):
                raise ValueError(
                    f"detector: {self.detector.label} gives {features[0].size} values for each "
                    "trial, not one score. Several values need a classifier: use Learned"
                )
            return features.reshape(-1)
        standard = self._standardised(features)
        scores = self._classifier_scores(standard)
        for override, weights in zip(self.detector.overrides, self.override_weights, strict=True):
            overruled = override.apply(weights, standard, scores)
            scores = returned("overrides: `apply`", overruled, scores.shape, kinds="iuf")
        return scores

    def inputs(self, features: Real) -> Real:
        """What the classifier would get, in the features' shape."""
        return self._inputs(self._standardised(features))

    def build_scorer(self) -> None:
        """Do now what the first scores would, so that not every worker has to."""
        if self.detector.classifier:
            self._scorer  # noqa: B018

    def _standardised(self, features: Real) -> Real:
        """(trials, features), whatever their shape."""
        flat = features.reshape(len(features), -1)
        return (flat - self.scaling["center"]) * self.scaling["gain"]

    def _inputs(self, standard: Real) -> Real:
        assert self.detector.classifier
        if self.detector.classifier.wants_compression and not self.detector.features.is_raw:
            standard = 2 * _arcsinh(standard / _KNEE)
        shape = self.scaling.get("shape", ())
        return standard.reshape(len(standard), *shape) if len(shape) > 1 else standard

    def _classifier_scores(self, standard: Real) -> Real:
        return self._scorer(self._inputs(standard))

    @cached_property
    def _scorer(self) -> Callable[[Real], Real]:
        assert self.detector.classifier
        return checked_scorer(self.detector.classifier, self.weights)


def _arcsinh(values: Real) -> Real:
    """NumPy's own is fast only with AVX-512."""
    size = np.minimum(np.abs(values), _LARGEST)
    return np.copysign(np.log(size + np.sqrt(size * size + 1)), values)


def trained_weights(
    classifier: Classifier, inputs: Real, busy: Bool, rng: Generator, device: str
) -> Weights:
    return learned("classifier", classifier, "fit", classifier.shaped(inputs), busy, rng, device)


def checked_scorer(classifier: Classifier, weights: Weights) -> Callable[[Real], Real]:
    return partial(_checked_scores, classifier, classifier.scorer(weights))


def _checked_scores(classifier: Classifier, scorer: Callable[[Real], Real], inputs: Real) -> Real:
    scores = scorer(classifier.shaped(inputs))
    return returned("classifier: it", scores, (len(inputs),), kinds="iuf").astype(float)


def some_rows(inputs: Real) -> Real:
    """Enough to check a classifier on."""
    affordable = max(6, min(_CHECKED_ROWS, _CHECKED_VALUES // inputs[0].size))
    return inputs[:: 1 + len(inputs) // affordable]


def snapshot(detector: Detector) -> Detector:
    """The detector with its classifier as it is now. The user may change it later."""
    if is_built_in(detector.classifier):
        return detector
    return replace(detector, classifier=fresh_copy("classifier", detector.classifier))


def _scaling(idle: Real, features: Features) -> Weights:
    shape = np.array(idle.shape[1:])
    idle = idle.reshape(len(idle), -1)
    if features.is_raw:
        gain = 1 / (np.sqrt(mean_power(idle).mean()) or 1)
        return {
            "center": np.zeros((), np.float32),
            "gain": np.array(gain, np.float32),
            "shape": shape,
        }
    axis = None if features.shares_scale else 0
    center = idle.mean(axis=axis)
    deviation = idle.std(axis=axis)
    is_constant = deviation <= 1e-9 * np.abs(center)
    gains = 1 / np.where(is_constant, 1, deviation)
    return {"center": np.asarray(center), "gain": gains, "shape": shape}
