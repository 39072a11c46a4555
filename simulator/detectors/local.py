"""A whole detector as each user's local statistic."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from simulator.core.arrays import Real, Weights
from simulator.core.display import label
from simulator.core.models import model
from simulator.core.protocols import Catalog, from_catalog
from simulator.detectors.composition import Detector
from simulator.detectors.features import Function
from simulator.detectors.fitted import Fit
from simulator.detectors.observation import Need, Observation
from simulator.detectors.reception import Reception
from simulator.detectors.reports import NUMBER_BITS, Report
from simulator.detectors.trained import Model
from simulator.setting import Setting


@model(tag="detectors.Local")
class Local(Report):
    """The score that a detector gives one user's own samples.

    Args:
        detector: A single-frame detector, which is trained for the purpose, or a trained model.
    """

    detector: Any

    @property
    def label(self) -> str:
        return self.detector.label

    @property
    def needs(self) -> Need:
        return self.detector.base.needs

    @property
    def inner(self) -> Any:
        return self.detector

    @property
    def knows(self) -> str:  # type: ignore[override]
        base = self.detector.base
        return (base.classifier or base.features).knows

    @property
    def ignores_level(self) -> bool:  # type: ignore[override]
        base = self.detector.base
        return getattr(base.features, "ignores_level", base.report.ignores_level)

    def least_samples(self) -> int:
        return self.detector.base.report.least_samples()

    def require(self, setting: Setting) -> None:
        for stage in (self.detector.base, self.detector):
            replace(setting, users=1).check(stage)

    def fitted(self, weights: Weights) -> Report:
        if not weights:
            return self
        fits = {1: Fit.from_arrays(self.detector.base, weights)}
        return Local(Model(self.detector.base, 1, 0, False, fits))

    def __call__(self, observation: Observation) -> Real:
        alone = Reception(observation.split())
        detector = self.detector.base
        fit = getattr(self.detector, "fits", {}).get(1) or Fit(detector)
        reports = detector.sender().receive(alone).values
        try:
            scores = fit.classify(fit.features_of(reports))
        except ValueError as error:
            raise ValueError(
                f"local: {self.label} must give one finite number for each trial of one user. "
                f"{str(error).removeprefix('detector: ')}"
            ) from error
        return scores.reshape(len(observation), observation.users)


def local_report(value: Any, catalog: Catalog) -> Report:
    """The report that `value` is or names: a detector, a model, a function or a report."""
    value = from_catalog(value, catalog)
    if isinstance(value, Report):
        if value.bits(sample_bits=0) != NUMBER_BITS:
            raise ValueError(f"{label(value)} is more than one number")
        return value
    if not hasattr(value, "base"):
        if not callable(value):
            raise ValueError(f"must be a detector, its name or a function, not {value!r:.60}")
        return Local(Detector(Function(value), name=label(value).strip("<>")))
    detector = value.base
    if getattr(value, "detector", value) is not detector or getattr(value, "memory", None):
        raise ValueError(f"{value.label} remembers earlier frames; put that around the whole")
    if detector.quantizes:
        raise ValueError(f"{value.label} is itself a way of fusing; give its local statistic")
    if detector.features.least_users > 1:
        raise ValueError(f"{value.label} compares users, so one user cannot work it out")
    if detector.features.averaged and not (detector.classifier or detector.local):
        return detector.features.averaged
    return Local(value)
