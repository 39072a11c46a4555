"""A detector as a pipeline of stages."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import PlainValidator

from simulator.core.display import label
from simulator.core.models import model
from simulator.core.protocols import Catalog, declares, from_catalog, plug
from simulator.core.validation import Count
from simulator.detectors import classifiers, features, neural
from simulator.detectors.calibration import Target, refuse_below_floor
from simulator.detectors.classifiers import Classifier
from simulator.detectors.fusion import Features
from simulator.detectors.guards import Override
from simulator.detectors.observation import Need
from simulator.detectors.reception import Reporting
from simulator.detectors.subband import Bands
from simulator.network.faults import Faults
from simulator.setting import Setting

EXACT_COUNTS = 32
"""Up to here, every count of arrived reports has its own fit and calibration."""
_COUNT_STEP = 1.1

FEATURES: Catalog = {
    "geodesic": features.Geodesic,
    "cyclic": features.Cyclic,
    "energies": features.Energies,
    "covariance": features.Covariance,
    "bands": Bands,
    "mme": lambda: features.Statistic("mme", windows=10),
    "dmm": lambda: features.Statistic("dmm", windows=10),
}
CLASSIFIERS: Catalog = {
    "dnn": neural.DNN,
    "cnn": neural.CNN,
    "adaboost": classifiers.AdaBoost,
    "svm": classifiers.SVM,
    "k-means": classifiers.KMeans,
    "fcm": classifiers.FuzzyCMeans,
}


def _features(value: Any) -> Features:
    value = from_catalog(value, FEATURES)
    if isinstance(value, Detector):
        return value.features
    if isinstance(value, Features):
        return value
    if not callable(value):
        raise ValueError(
            f"must be a stage from detectors.features or a function, not {value!r:.60}"
        )
    return features.Function(value)


def _classifier(value: Any) -> Classifier | None:
    value = from_catalog(value, CLASSIFIERS)
    if value is None or isinstance(value, Classifier):
        return value
    if hasattr(value, "state_dict"):
        return neural.Torch(value)
    if hasattr(value, "fit"):
        return classifiers.Scikit(value)
    raise ValueError(f"must be a torch module or have a `fit` method, not {value!r:.60}")


@model(tag="detectors.Detector")
class Detector:
    """What decides on a single frame: report, quantizer, features, classifier and overrides.

    The functions of `simulator.detectors` make these, so you will seldom call it yourself.

    Args:
        features: What the center computes. That stage names the report and quantizer it needs.
        classifier: What turns several features into one score. A classical test has none.
        trials: Busy training trials, and as many idle ones. None chooses by what they cost.
        name: Its label in results and plots.
        overrides: Stages that may overrule the classifier, such as `StrongSignalGuard()`.

    Example:
        >>> Detector("geodesic", "svm").label
        'Geodesic() + SVM()'
    """

    features: Annotated[Features, PlainValidator(_features)]
    classifier: Annotated[Classifier | None, PlainValidator(_classifier)] = None
    trials: Count | None = None
    name: str | None = None
    overrides: tuple[Annotated[Override, plug({}, Override)], ...] = ()

    def __post_init__(self) -> None:
        if self.classifier and self.features.quantizer.has_threshold:
            raise ValueError("features: votes are counted, not learned; learn from 'energies'")
        if self.overrides and not self.classifier:
            raise ValueError("overrides: there is no classifier to overrule")

    @property
    def label(self) -> str:
        """Its name, or else its stages."""
        stages = filter(None, [self.features, self.classifier, *self.overrides])
        return self.name or " + ".join(map(label, stages))

    @property
    def base(self) -> Detector:
        """The part that decides on one frame alone, which is all of it."""
        return self

    @property
    def memory(self) -> None:
        """The part that remembers earlier frames. There is none."""
        return None

    @property
    def needs(self) -> Need:
        """The least that it must be given of the samples."""
        return self.features.report.needs

    def report_bits(self, sample_bits: int) -> int:
        """The size of one report, if all of one user's samples take `sample_bits`."""
        return self.features.quantizer.bits(self.features.report.bits(sample_bits))

    def has_one_threshold(self, faults: Faults) -> bool:
        """Voters and consensus cannot know how many reports will arrive."""
        return faults.averages or not self.features.knows_count

    def counts(self, faults: Faults) -> list[int]:
        """The counts of reports that get a fit and a calibration. Large ones are thinned."""
        if self.has_one_threshold(faults):
            return [faults.users]
        possible = faults.counts
        count = max(self.features.least_users, possible[0])
        chosen = {faults.users}
        while count <= possible[-1]:
            chosen.add(count)
            step = 1 if count < EXACT_COUNTS else _COUNT_STEP
            count = max(count + 1, min(int(count * step), possible[-1]))
        return sorted(chosen)

    def require(self, setting: Setting) -> None:
        """Refuse sizes that one of its stages cannot work with."""
        if setting.users < self.features.least_users:
            raise ValueError(
                f"users: {self.label} needs at least {self.features.least_users} users or "
                f"channels, not {setting.users}"
            )
        for stage in (self.features, self.features.report, self.classifier, *self.overrides):
            setting.check(stage)
        least_samples = self.features.report.least_samples()
        if setting.samples < least_samples:
            raise ValueError(f"samples: {self.label} needs at least {least_samples}")

    def require_target(self, target: Target) -> None:
        """Refuse to decide at a boundary that it does not have."""
        if target.name == "own_boundary" and not self.classifier:
            raise ValueError(f"own_boundary: {self.label} has no classifier, so it has none")

    def require_network(self, reporting: Reporting, target: Target) -> None:
        """Refuse a network that it cannot work in, or an attack that could not reach it."""
        faults = reporting.faults
        stage = self.features
        pools = stage.pools and declares(stage, "pools", instead_of="__call__")
        if faults.averages and not (pools and stage.report.can_be_averaged):
            raise ValueError(
                f"cooperation: consensus only averages, and {self.label} needs each user's own "
                "report. Use Energy() or a cyclic detector"
            )
        if self.classifier and len(faults.counts) > EXACT_COUNTS + 1:
            raise ValueError(
                f"users: {self.label} is fitted for each count of arrived reports, so the limit "
                f"with lost reports is {EXACT_COUNTS}"
            )
        if faults.flips and self.needs != "powers":
            raise ValueError(f"link: bit errors need votes on the users' powers, not {self.label}")
        if target.name == "pfa":
            refuse_below_floor(target.rate, stage.false_alarm_floor(faults))
        if reporting.falsifier:
            stage.quantizer.require_effect(reporting.falsifier)
