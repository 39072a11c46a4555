"""The named detectors. Each is a short composition, and the pattern for your own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from simulator.core.arrays import Array
from simulator.core.models import Catalog, label
from simulator.detectors import reports
from simulator.detectors.classifiers import SVM, AdaBoost, FuzzyCMeans, KMeans
from simulator.detectors.composition import Detector, Reputation, Tracked
from simulator.detectors.features import (
    Covariance,
    Crest,
    Cyclic,
    Energies,
    Function,
    Geodesic,
    Mean,
    Statistic,
)
from simulator.detectors.neural import CNN, DNN
from simulator.detectors.statistics import STATISTICS
from simulator.detectors.subband import Bands
from simulator.detectors.voting import Votes
from simulator.signals import Pilot


def _named(
    name: str, features: Any, classifier: Any = None, usual: Any = None, **more: Any
) -> Detector:
    """Settings that differ from those of `usual` features become part of the name."""
    usual = usual or type(features)()
    changed = [
        f"{key}={label(value)}"
        for key, value in vars(features).items()
        if value != vars(usual)[key]
    ]
    return Detector(
        features, classifier, name=f"{name}({', '.join(changed)})" if changed else name, **more
    )


def Learned(
    features: Any, classifier: Any, trials: int | None = None, name: str | None = None
) -> Detector:
    """Any features with any classifier.

    `features` is a stage, its name, a detector or a function of the samples. `classifier` is a
    stage, its name, a scikit-learn classifier or a torch module.
    """
    if classifier is None:
        raise ValueError("classifier: is required")
    return Detector(features, classifier, trials, name)


def Custom(
    function: Callable[[Array], Any],
    on: Any = "samples",
    users_needed: int = 1,
    name: str | None = None,
) -> Detector:
    """Your own test: a function from a batch to one score for each trial, high when busy.

    `on` is "samples" (trials, users, samples), "covariances" (trials, users, users) or
    "powers" (trials, users). The last two are far faster to simulate.
    """
    return Detector(Function(function, on, users_needed), name=name or label(function).strip("<>"))


def IGDNN(windows: int = 10) -> Detector:
    """Geodesic distances of `windows` covariances from the noise's mean, into a 9-7-5 network."""
    return _named("ig-dnn", Geodesic(windows), DNN())


def IGFCM(windows: int = 10) -> Detector:
    """Geodesic distances, clustered by fuzzy c-means."""
    return _named("ig-fcm", Geodesic(windows), FuzzyCMeans())


def IGAdaBoost(windows: int = 10) -> Detector:
    """Geodesic distances, into boosted trees."""
    return _named("ig-adaboost", Geodesic(windows), AdaBoost())


def MMEDNN(windows: int = 10) -> Detector:
    """Each window's MME ratio, into IG-DNN's network."""
    return _named("mme-dnn", Statistic("mme", windows), DNN(), Statistic("mme", 10))


def DMMDNN(windows: int = 10) -> Detector:
    """Each window's eigenvalue difference, into IG-DNN's network."""
    return _named("dmm-dnn", Statistic("dmm", windows), DNN(), Statistic("dmm", 10))


def MMEKMeans(windows: int = 10) -> Detector:
    """Each window's MME ratio, clustered by k-means."""
    return _named("mme-k-means", Statistic("mme", windows), KMeans(), Statistic("mme", 10))


def CyclicAdaBoost(fft_size: int = 16) -> Detector:
    """The users' pooled cyclic features, into boosted trees."""
    return _named("cyclic-adaboost", Cyclic(fft_size), AdaBoost())


def CyclicSVM(fft_size: int = 16) -> Detector:
    """The users' pooled cyclic features, into a support vector machine."""
    return _named("cyclic-svm", Cyclic(fft_size), SVM())


def CrestFactor(fft_size: int = 16) -> Detector:
    """The crest factor of the cycle-frequency profile."""
    return _named("crest-factor", Crest(fft_size))


def EnergySVM() -> Detector:
    """The users' powers, into a support vector machine."""
    return Detector(Energies(), SVM(), name="energy-svm")


def CovarianceCNN() -> Detector:
    """The covariance as an image, into a small convolutional network."""
    return Detector(Covariance(), CNN(), name="covariance-cnn")


def Subband(cells: int = 128) -> Detector:
    """Covariances in frequency bands of many widths, fused by a small network. Blind."""
    return _named("subband", Bands(cells), DNN((16,), steps=1500, weight_decay=1.5e-3), trials=8000)


def Energy() -> Detector:
    """The mean power over all users."""
    return Detector(Mean(), name="energy")


def BandEnergy(band: tuple[float, float]) -> Detector:
    """The power within a known band, in cycles per sample: an informed reference."""
    return Detector(Mean(reports.BandPower(band)), name="band-energy")


def MatchedFilter(pilot: Pilot | None = None) -> Detector:
    """Correlation with a known `signals.Pilot`, at unknown phase. It sees no other signal."""
    return Detector(Mean(reports.Correlation(pilot or Pilot())), name="matched-filter")


def AndersonDarling() -> Detector:
    """Goodness of fit to nominal Gaussian noise, averaged over users."""
    return Detector(Mean(reports.GoodnessOfFit()), name="anderson-darling")


def Vote(k: Any = "majority") -> Detector:
    """Busy when k users' own energy detectors say so. k may be "or", "and" or "majority"."""
    return _named("vote", Votes(k))


def Classical(statistic: str) -> Detector:
    """A statistic of the covariance, by its name in `statistics.STATISTICS`."""
    return Detector(Statistic(statistic), name=statistic)


MaxEigenvalue = MED = partial(Classical, "max-eigenvalue")
MME = partial(Classical, "mme")
DMM = partial(Classical, "dmm")
MEED = partial(Classical, "me-ed")
EME = partial(Classical, "eme")
AGM = partial(Classical, "agm")
CAV = partial(Classical, "cav")
Hadamard = partial(Classical, "hadamard")
Volume = partial(Classical, "volume")
LMPIT = partial(Classical, "lmpit")
Gini = partial(Classical, "gini")
PietraRicci = partial(Classical, "pietra-ricci")

CATALOG: Catalog = {
    "subband": Subband,
    "ig-dnn": IGDNN,
    "ig-fcm": IGFCM,
    "ig-adaboost": IGAdaBoost,
    "mme-dnn": MMEDNN,
    "dmm-dnn": DMMDNN,
    "mme-k-means": MMEKMeans,
    "cyclic-adaboost": CyclicAdaBoost,
    "cyclic-svm": CyclicSVM,
    "crest-factor": CrestFactor,
    "energy-svm": EnergySVM,
    "covariance-cnn": CovarianceCNN,
    "energy": Energy,
    **{name: partial(Classical, name) for name in STATISTICS},
    "anderson-darling": AndersonDarling,
    "matched-filter": MatchedFilter,
    "vote": Vote,
    "vote-or": partial(Vote, "or"),
    "vote-and": partial(Vote, "and"),
    "tracked-energy": lambda: Tracked(Energy()),
    "reputation": Reputation,
}
