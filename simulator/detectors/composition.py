"""A detector as a composition of stages, and the two wrappers that give one a memory."""

from typing import Annotated, Any, TypeAlias

from pydantic import PlainValidator

from simulator.core.models import Catalog, Count, label, model, resolve
from simulator.detectors import classifiers, features, neural
from simulator.detectors.subband import Bands
from simulator.detectors.voting import Votes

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


def _features(value: Any) -> Any:
    if isinstance(value, Detector):
        return value.features
    value = resolve(value, FEATURES, "report", "__call__")
    return value if isinstance(value, features.Features) else features.Function(value)


def _classifier(value: Any) -> Any:
    if value is None:
        return None
    value = resolve(value, CLASSIFIERS, "fit", "state_dict")
    if isinstance(value, classifiers.Classifier):
        return value
    return neural.Torch(value) if hasattr(value, "state_dict") else classifiers.Scikit(value)


@model
class Detector:
    """Reports, features of those that arrived and, unless it is a classical test, a classifier."""

    features: Annotated[Any, PlainValidator(_features)]
    classifier: Annotated[Any, PlainValidator(_classifier)] = None
    trials: Count | None = None
    """Busy training trials, and as many idle ones. None chooses by what they cost."""
    name: str | None = None

    def __post_init__(self) -> None:
        if self.classifier and isinstance(self.features, Votes):
            raise ValueError("features: votes are counted, not learned; learn from 'energies'")

    @property
    def label(self) -> str:
        stages = [self.features, self.classifier] if self.classifier else [self.features]
        return self.name or " + ".join(map(label, stages))

    @property
    def base(self) -> "Detector":
        """The part that decides on one frame alone."""
        return self


def _single_frame(value: Any) -> Any:
    if not isinstance(value, Detector):
        kind = type(value).__name__
        raise ValueError(f"must be a single-frame detector such as Energy(), not a {kind}")
    return value


@model
class Tracked:
    """Carries any detector's evidence from frame to frame, with a hidden Markov filter."""

    detector: Annotated[Any, PlainValidator(_single_frame)]

    @property
    def label(self) -> str:
        return f"tracked({self.detector.label})"

    @property
    def base(self) -> Detector:
        return self.detector


@model
class Reputation:
    """Weighs each vote by how well that user has agreed with the others."""

    detector: Annotated[Any, PlainValidator(_single_frame)] = Detector(Votes(), name="vote")
    memory_frames: Count = 5000

    def __post_init__(self) -> None:
        if not isinstance(self.detector.features, Votes):
            raise ValueError(
                f"detector: reputation weighs votes, so it needs Vote(), not {self.detector.label}"
            )

    @property
    def label(self) -> str:
        return f"reputation({self.detector.label})"

    @property
    def base(self) -> Detector:
        return self.detector


AnyDetector: TypeAlias = Detector | Tracked | Reputation
