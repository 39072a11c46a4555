"""A detector as a pipeline of stages."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Annotated, Any

from pydantic import PlainValidator

from simulator.core.arrays import Weights, part_of
from simulator.core.display import label, settings_of, with_settings
from simulator.core.models import model
from simulator.core.protocols import Catalog, declares, from_catalog, overrides, plug
from simulator.core.validation import Count
from simulator.detectors import classifiers, features, neural
from simulator.detectors.calibration import Target, refuse_below_floor
from simulator.detectors.classifiers import Classifier
from simulator.detectors.fusion import Features
from simulator.detectors.guards import Override
from simulator.detectors.observation import Need
from simulator.detectors.quantizers import Quantizer, Sender
from simulator.detectors.reception import Reporting
from simulator.detectors.reports import Report
from simulator.detectors.subband import Bands
from simulator.network.control import Packet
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
    "iq": features.IQ,
    "complex-covariance": features.ComplexCovariance,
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


def to_classifier(value: Any) -> Classifier | None:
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
        local: The report that each user works out, in place of the one that the features name.
        quantizer: What each user makes of it, in place of the one that the features name.
        is_named: Whether `name` is its whole label. Otherwise those two stages' settings are added.

    Example:
        >>> Detector("geodesic", "svm").label
        'Geodesic() + SVM()'
    """

    features: Annotated[Features, PlainValidator(_features)]
    classifier: Annotated[Classifier | None, PlainValidator(to_classifier)] = None
    trials: Count | None = None
    name: str | None = None
    overrides: tuple[Annotated[Override, plug({}, Override)], ...] = ()
    local: Report | None = None
    quantizer: Quantizer | None = None
    is_named: bool = False

    def __post_init__(self) -> None:
        if self.classifier and self.features.quantizer.has_threshold:
            raise ValueError("features: votes are counted, not learned; learn from 'energies'")
        if self.sender().quantizer.censors and self.features.knows_count:
            raise ValueError("censor: these features count reports, so silence would mislead them")
        if self.takes_any_users and not (self.features.shares_scale and not self.overrides):
            raise ValueError("any_users: it needs the features 'energies', and no guard")
        if self.overrides and not self.classifier:
            raise ValueError("overrides: there is no classifier to overrule")

    @property
    def label(self) -> str:
        """Its name, or else its stages."""
        stages = filter(None, [self.features, self.classifier, *self.overrides])
        text = self.name or " + ".join(map(label, stages))
        if not self.is_named:
            settings = [f"local={label(self.local)}"] if self.local else []
            text = with_settings(text, settings + settings_of(self.quantizer))
        return f"{text} (informed)" if self.features.is_informed else text

    def noting(self, stage: str, setting: str, value: Any) -> Detector:
        """The same, with a label that tells of a change to a setting of that stage."""
        if not self.name or stage not in ("features", "classifier"):
            return self
        name = re.sub(rf"\b{setting}=[^,()]*(, )?", "", self.name)
        name = name.replace(", )", ")").removesuffix("()")
        return replace(self, name=with_settings(name, [f"{setting}={label(value)}"]))

    @property
    def base(self) -> Detector:
        """The part that decides on one frame alone, which is all of it."""
        return self

    @property
    def memory(self) -> None:
        """The part that remembers earlier frames. There is none."""
        return None

    @property
    def report(self) -> Report:
        """Each user's local statistic."""
        return self.local or self.features.report

    @property
    def needs(self) -> Need:
        """The least that it must be given of the samples."""
        return self.report.needs

    @property
    def quantizes(self) -> bool:
        """Whether anything happens to the statistic before it is sent."""
        return type(self.sender().quantizer) is not Quantizer

    @property
    def takes_power_claims(self) -> bool:
        """Whether a liar falsifies its report by claiming another power."""
        quantizer = self.sender().quantizer
        return not quantizer.has_threshold and (self.report.is_power or not quantizer.learns)

    @property
    def takes_any_users(self) -> bool:
        """Whether one fit serves any number of reports."""
        return bool(self.classifier and self.classifier.any_users)

    @property
    def has_reference(self) -> bool:
        """Whether its features remember something of the noise."""
        return overrides(self.features, "reference", of=Features)

    @property
    def has_fit(self) -> bool:
        """Whether the center has more to learn than a threshold."""
        return bool(self.classifier) or self.has_reference

    @property
    def untrained_local(self) -> Detector | None:
        """The detector that each user runs, if that has yet to learn something."""
        inner = self.report.inner
        return inner if inner and inner is inner.base and inner.has_fit else None

    def sender(self, learned: Weights | None = None) -> Sender:
        """What each user does, with what the users' side has `learned`."""
        quantizer = self.quantizer or self.features.quantizer
        report = self.report.fitted(part_of(learned or {}, "local"))
        return Sender(report, quantizer, part_of(learned or {}, "codebook"))

    def packet(self, sample_bits: int) -> Packet:
        """One report, if all of one user's samples take `sample_bits`."""
        quantizer = self.sender().quantizer
        return Packet(quantizer.size(self.report.bits(sample_bits)), quantizer.has_checksum)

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
        for stage in (self.features, self.report, self.classifier, *self.overrides):
            setting.check(stage)
        least_samples = self.report.least_samples()
        if setting.samples < least_samples:
            raise ValueError(f"samples: {self.label} needs at least {least_samples}")

    def require_target(self, target: Target) -> None:
        """Refuse to decide at a boundary that it does not have."""
        if target.name == "own_boundary" and not self.classifier:
            raise ValueError(f"own_boundary: {self.label} has no classifier, so it has none")
        if target.is_busy and self.sender().quantizer.fixed_threshold is not None:
            raise ValueError(f"pd: the threshold of {self.label} is fixed, so it cannot hold one")

    def require_network(self, reporting: Reporting, target: Target) -> None:
        """Refuse a network that it cannot work in, or an attack that could not reach it."""
        faults = reporting.faults
        stage = self.features
        quantizer = self.sender().quantizer
        pools = stage.pools and declares(stage, "pools", instead_of="__call__")
        if faults.averages and not (pools and self.report.can_be_averaged and not self.quantizes):
            raise ValueError(
                f"cooperation: consensus only averages, and {self.label} needs each user's own "
                "report. Use Energy() or a cyclic detector"
            )
        fits_each_count = self.classifier and stage.knows_count and not self.takes_any_users
        if fits_each_count and len(faults.counts) > EXACT_COUNTS + 1:
            raise ValueError(
                f"users: {self.label} is fitted for each count of arrived reports, so the limit "
                f"with lost reports is {EXACT_COUNTS}"
            )
        if target.name == "pfa" and quantizer.fixed_threshold is None:
            refuse_below_floor(target.rate, stage.false_alarm_floor(faults))
        if reporting.falsifiers and self.takes_power_claims and self.report.ignores_level:
            raise ValueError(
                f"attack: liars claim a power, which {self.label} ignores. Put it in "
                "Fused(local=...) or Vote(local=...), whose reports they can falsify"
            )
        for falsifier in reporting.falsifiers:
            quantizer.require_effect(falsifier)
