"""The learned detectors of the two papers and their rivals. Each is a short composition."""

from __future__ import annotations

from functools import partial
from typing import Any

from simulator.core.protocols import Catalog
from simulator.cyclic.profiles import Method
from simulator.detectors import classical
from simulator.detectors.atsc import ATSCPilot
from simulator.detectors.classical import named
from simulator.detectors.classifiers import SVM, AdaBoost, FuzzyCMeans, KMeans
from simulator.detectors.composition import Detector
from simulator.detectors.features import Covariance, Cyclic, Energies, Geodesic, Statistic
from simulator.detectors.guards import StrongSignalGuard
from simulator.detectors.neural import CNN, DNN
from simulator.detectors.prefix import CyclicPrefix
from simulator.detectors.pulses import Pulses
from simulator.detectors.spectrum import SpectrumBands
from simulator.detectors.statistics import STATISTICS
from simulator.detectors.subband import Bands

_GUARD = (StrongSignalGuard(),)


def _guarded(name: str, features: Any, classifier: Any, trials: int | None = None) -> Detector:
    return Detector(features, classifier, trials, name, _GUARD)


def _on_windows(name: str, features: Any, classifier: Any) -> Detector:
    suffix = "" if features.windows == 10 else f"(windows={features.windows})"
    return _guarded(name + suffix, features, classifier)


def IGDNN(windows: int = 10) -> Detector:
    """Geodesic distances of covariances from the noise's mean, into a 9-7-5 network.

    Args:
        windows: Into how many windows the samples are cut. Each gives one distance √Σ ln²λ.

    Example:
        >>> IGDNN(windows=5).label
        'ig-dnn(windows=5)'
    """
    return _on_windows("ig-dnn", Geodesic(windows), DNN())


def IGFCM(windows: int = 10) -> Detector:
    """Geodesic distances, clustered by fuzzy c-means.

    Args:
        windows: Into how many windows the samples are cut.

    Example:
        >>> IGFCM().classifier
        FuzzyCMeans(fuzziness=2.0)
    """
    return _on_windows("ig-fcm", Geodesic(windows), FuzzyCMeans())


def IGAdaBoost(windows: int = 10) -> Detector:
    """Geodesic distances, into boosted trees.

    Args:
        windows: Into how many windows the samples are cut.

    Example:
        >>> IGAdaBoost().classifier.trees
        60
    """
    return _on_windows("ig-adaboost", Geodesic(windows), AdaBoost())


def MMEDNN(windows: int = 10) -> Detector:
    """Each window's MME ratio, into IG-DNN's network.

    Args:
        windows: Into how many windows the samples are cut.

    Example:
        >>> MMEDNN().features
        Statistic(name='mme', windows=10)
    """
    return _on_windows("mme-dnn", Statistic("mme", windows), DNN())


def DMMDNN(windows: int = 10) -> Detector:
    """Each window's eigenvalue difference, into IG-DNN's network.

    Args:
        windows: Into how many windows the samples are cut.

    Example:
        >>> DMMDNN().features
        Statistic(name='dmm', windows=10)
    """
    return _on_windows("dmm-dnn", Statistic("dmm", windows), DNN())


def MMEKMeans(windows: int = 10) -> Detector:
    """Each window's MME ratio, clustered by k-means.

    Args:
        windows: Into how many windows the samples are cut.

    Example:
        >>> MMEKMeans().classifier
        KMeans()
    """
    return _on_windows("mme-k-means", Statistic("mme", windows), KMeans())


def CyclicAdaBoost(fft_size: int = 16, method: Method = "fam") -> Detector:
    """The users' pooled cyclic features, into boosted trees.

    Args:
        fft_size: The channels of the first transform, a multiple of 4.
        method: "fam" for FFT accumulation, or "ssca" for the strip analyzer.

    Example:
        >>> import simulator as sim
        >>> sim.Scenario(detector=CyclicAdaBoost()).control.bits
        1056
    """
    features = Cyclic(fft_size, method)
    return _guarded(named("cyclic-adaboost", features), features, AdaBoost())


def CyclicSVM(fft_size: int = 16, method: Method = "fam") -> Detector:
    """The users' pooled cyclic features, into a support vector machine.

    Args:
        fft_size: The channels of the first transform, a multiple of 4.
        method: "fam" for FFT accumulation, or "ssca" for the strip analyzer.

    Example:
        >>> CyclicSVM(fft_size=32).label
        'cyclic-svm(fft_size=32)'
    """
    features = Cyclic(fft_size, method)
    return _guarded(named("cyclic-svm", features), features, SVM())


def EnergySVM() -> Detector:
    """The users' powers, sorted, into a support vector machine.

    Example:
        >>> import simulator as sim
        >>> sim.Scenario(detector=EnergySVM()).control.bits
        32
    """
    return _guarded("energy-svm", Energies(), SVM())


def CovarianceCNN() -> Detector:
    """The covariance as an image, into a small convolutional network.

    Example:
        >>> CovarianceCNN().classifier.filters
        8
    """
    return _guarded("covariance-cnn", Covariance(), CNN())


def Subband(cells: int = 128) -> Detector:
    """Covariances in frequency bands of many widths, fused by a small network. Blind.

    Args:
        cells: The narrowest band is one of so many frequency cells.

    Example:
        >>> Subband(cells=64).label
        'subband(cells=64)'
    """
    network = DNN((16,), steps=1500, weight_decay=1.5e-3)
    name = named("subband", Bands(cells))
    return _guarded(name, Bands(cells, in_phase=True), network, trials=8000)


def Spectrum(cells: int = 40, bits: int = 3) -> Detector:
    """Each user reports a few quantised cell powers, and a small network finds a band in them.

    A report has `bits` for each cell, and eight for the user's level. The users need not be
    synchronised.

    Args:
        cells: Into how many equal cells the sampled band is cut.
        bits: The size of each cell's number, from 1 to 8.

    Example:
        >>> import simulator as sim
        >>> sim.Scenario(detector=Spectrum()).control.bits
        128
    """
    features = SpectrumBands(cells, bits)
    return _guarded(named("spectrum", features), features, DNN((8,), weight_decay=3e-4))


SINGLE_STAGE: Catalog = {
    "subband": Subband,
    "spectrum": Spectrum,
    "ig-dnn": IGDNN,
    "ig-fcm": IGFCM,
    "ig-adaboost": IGAdaBoost,
    "mme-dnn": MMEDNN,
    "dmm-dnn": DMMDNN,
    "mme-k-means": MMEKMeans,
    "cyclic-adaboost": CyclicAdaBoost,
    "cyclic-svm": CyclicSVM,
    "crest-factor": classical.CrestFactor,
    "energy-svm": EnergySVM,
    "covariance-cnn": CovarianceCNN,
    "energy": classical.Energy,
    **{name: partial(classical.Classical, name) for name in STATISTICS},
    "anderson-darling": classical.AndersonDarling,
    "matched-filter": classical.MatchedFilter,
    "cyclic-prefix": CyclicPrefix,
    "atsc-pilot": ATSCPilot,
    "pulses": Pulses,
}
"""The detectors in which the center gets exact reports, and decides on one frame."""
