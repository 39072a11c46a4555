"""The detectors that learn nothing but their threshold.

R is the users' sample covariance, with eigenvalues λ₁ ≥ … ≥ λ_M, diagonal D and entries rᵢ.
"""

from __future__ import annotations

from simulator.core.display import settings_of, with_settings
from simulator.cyclic.profiles import Method
from simulator.detectors import reports
from simulator.detectors.composition import Detector
from simulator.detectors.features import Crest, Mean, Statistic
from simulator.detectors.fusion import Features
from simulator.signals import Pilot


def named(name: str, features: Features) -> str:
    """A detector's name, with the settings of its features that differ from their defaults."""
    return with_settings(name, settings_of(features))


def Energy() -> Detector:
    """The mean power over all users.

    Example:
        >>> import simulator as sim
        >>> round(sim.train(sim.Scenario(detector=Energy())).threshold, 3)
        1.008
    """
    return Detector(Mean(), name="energy")


def BandEnergy(band: tuple[float, float]) -> Detector:
    """The power within a known band: an informed reference.

    Args:
        band: Its lowest and highest frequency, in cycles per sample.

    Example:
        >>> import simulator as sim
        >>> BandEnergy(sim.signals.OFDM().band).label
        'band-energy'
    """
    return Detector(Mean(reports.BandPower(band)), name="band-energy")


def MatchedFilter(pilot: Pilot | None = None) -> Detector:
    """Correlation with a known pilot, |⟨x, pilot⟩|² averaged over users. It sees no other signal.

    Args:
        pilot: The `signals.Pilot` that the primary sends. By default that is `Pilot()`.

    Example:
        >>> import simulator as sim
        >>> scenario = sim.Scenario(signal="pilot", samples=100, detector=MatchedFilter())
        >>> sim.sweep(scenario, snr_db=-8, trials=100)["pd"].item()
        1.0
    """
    return Detector(Mean(reports.Correlation(pilot or Pilot())), name="matched-filter")


def AndersonDarling() -> Detector:
    """The misfit of the samples' powers to nominal Gaussian noise, averaged over users.

    Example:
        >>> import simulator as sim
        >>> sim.Scenario(detector=AndersonDarling()).control.bits
        32
    """
    return Detector(Mean(reports.GoodnessOfFit()), name="anderson-darling")


def CrestFactor(fft_size: int = 16, method: Method = "fam") -> Detector:
    """The cycle-frequency profile's peak over its root mean square, averaged over users.

    Args:
        fft_size: The channels of the first transform, a multiple of 4.
        method: "fam" for FFT accumulation, or "ssca" for the strip analyzer.

    Example:
        >>> CrestFactor(fft_size=32).label
        'crest-factor(fft_size=32)'
    """
    features = Crest(fft_size, method)
    return Detector(features, name=named("crest-factor", features))


def Classical(statistic: str) -> Detector:
    """A statistic of the covariance.

    Args:
        statistic: Its name in `statistics.STATISTICS`.

    Example:
        >>> Classical("geodesic").features
        Statistic(name='geodesic', windows=1)
    """
    return Detector(Statistic(statistic), name=statistic)


def MaxEigenvalue() -> Detector:
    """The largest eigenvalue, λ₁: Roy's test, also called MED."""
    return Classical("max-eigenvalue")


def MME() -> Detector:
    """The largest eigenvalue over the smallest, λ₁/λ_M."""
    return Classical("mme")


def DMM() -> Detector:
    """The largest eigenvalue minus the smallest, λ₁ − λ_M."""
    return Classical("dmm")


def MEED() -> Detector:
    """The largest eigenvalue over their mean, λ₁/mean λ: the GLRT."""
    return Classical("me-ed")


def EME() -> Detector:
    """The mean eigenvalue over the smallest, mean λ/λ_M."""
    return Classical("eme")


def AGM() -> Detector:
    """The eigenvalues' arithmetic mean over their geometric mean."""
    return Classical("agm")


def CAV() -> Detector:
    """The covariance's absolute values over its trace, Σ|rᵢ|/tr R."""
    return Classical("cav")


def Hadamard() -> Detector:
    """The Hadamard ratio, negated so that it is high when busy: −det R/det D."""
    return Classical("hadamard")


def Volume() -> Detector:
    """−ln det R, with the rows of R scaled to length 1."""
    return Classical("volume")


def LMPIT() -> Detector:
    """The locally most powerful invariant test, ‖D^−½·R·D^−½‖²."""
    return Classical("lmpit")


def Gini() -> Detector:
    """The Gini index of the covariance's entries, Σ|rᵢ|/ΣΣ|rᵢ − rⱼ|."""
    return Classical("gini")


def PietraRicci() -> Detector:
    """The Pietra–Ricci index of the covariance's entries, Σ|rᵢ|/Σ|rᵢ − mean r|."""
    return Classical("pietra-ricci")


MED = MaxEigenvalue
