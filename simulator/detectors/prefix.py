"""Detection of OFDM by its cyclic prefix, which repeats the end of each symbol."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator.core.arrays import Array, Complex, Real, at_unit_power, mean_power, power
from simulator.core.display import with_settings
from simulator.core.models import model
from simulator.core.validation import Count, checked
from simulator.detectors.classifiers import Average
from simulator.detectors.composition import Detector
from simulator.detectors.features import Mean
from simulator.detectors.fusion import Features
from simulator.detectors.local import Local
from simulator.detectors.observation import Observation
from simulator.detectors.reports import Report, Samples

Length = Annotated[Count, Field(le=2**24)]

UNCLEAR = "no clear cyclic prefix shows in the training trials"
_SHORTEST_LAG = 8
_LAGS_TRIED = 6
_PREFIXES_TRIED = 128
_SHORTEST_SHARE = 32
"""Prefixes from 1/32 to half of the lag are tried."""
_SAMPLES_TRIED = 2**19
_MOST_SAMPLES = 2**23
_LEAST_LAGS = 1.5
"""A window holds at least so many times the lag."""
_BY_CHANCE = 6
"""About what the best timing of noise gives."""
_CLEAR = 0.2
"""The share of a perfect match that strong trials of OFDM exceed."""


@model(tag="detectors.PrefixCorrelation")
class PrefixCorrelation(Report):
    """|Σ x[n]·x*[n + lag]|² over the prefixes of all symbols, at the best timing.

    It is divided by the count of terms and by the square of the user's own power.

    Args:
        lag: The samples of a symbol without its prefix.
        prefix: The samples of the prefix.
    """

    lag: Length
    prefix: Length
    knows: ClassVar[str] = "symbol lengths"
    can_tie: ClassVar[bool] = False
    ignores_level: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.prefix > self.lag:
            raise ValueError(f"prefix: {self.prefix} samples exceed the symbol's {self.lag}")

    def least_samples(self) -> int:
        return self.lag + self.prefix

    def __call__(self, observation: Observation) -> Real:
        return _at_best_timing(_products(observation.iq, self.lag), self.lag, self.prefix)


def _products(iq: Complex, lag: int) -> Complex:
    scaled = at_unit_power(iq)
    return scaled[..., :-lag] * scaled[..., lag:].conj()


def _at_best_timing(products: Complex, lag: int, prefix: int) -> Real:
    period = lag + prefix
    symbols, rest = divmod(products.shape[-1], period)
    whole = products[..., : symbols * period].reshape(*products.shape[:-1], symbols, period)
    folded = whole.sum(axis=-2).astype(complex)
    folded[..., :rest] += products[..., symbols * period :]
    terms = symbols + (np.arange(period) < rest)
    return (power(_around(folded, prefix)) / np.maximum(_around(terms, prefix), 1)).max(axis=-1)


def _around(values: Array, count: int) -> Array:
    """The sums of so many neighbours on a circle."""
    running = np.concatenate([values, values[..., :count]], axis=-1).cumsum(axis=-1)
    return running[..., count:] - running[..., :-count]


@model(tag="detectors.FoundPrefix")
class FoundPrefix(Features):
    """One user's `PrefixCorrelation`, with the lengths that show best in busy training trials.

    Args:
        lag: The samples of a symbol without its prefix, if those are known.
    """

    lag: Length | None = None
    surveys: ClassVar[bool] = True
    is_for_one_signal: ClassVar[bool] = True
    ignores_level: ClassVar[bool] = True

    @property
    def report(self) -> Report:
        return Samples()

    def require(self, setting: Any) -> None:
        least = math.ceil(_LEAST_LAGS * (self.lag or 2 * _SHORTEST_LAG))
        if setting.samples < least:
            raise ValueError(f"samples: finding the cyclic prefix takes at least {least}")

    def survey(self, busy_reports: Iterable[Array], reference: Any) -> Real:
        """The lag, the prefix, and their share of a perfect match."""
        batches = []
        for batch in busy_reports:
            batches.append(batch[:, 0])
            if sum(one.size for one in batches) >= _MOST_SAMPLES:
                break
        windows = np.concatenate(batches)
        count = 1 + min(_SAMPLES_TRIED // windows.shape[1], len(windows) // 8)
        strongest = windows[np.argsort(mean_power(windows))[-count:]]
        merits = {}
        for lag in [self.lag] if self.lag else _echoing_lags(strongest):
            products = _products(strongest, lag)
            for prefix in _prefixes(lag):
                merits[lag, prefix] = _at_best_timing(products, lag, prefix).mean()
        lag, prefix = max(merits, key=merits.__getitem__)
        terms = max(prefix * (windows.shape[1] - lag) / (lag + prefix), prefix)
        return np.array([lag, prefix, (merits[lag, prefix] - _BY_CHANCE) / terms])

    def doubt(self, findings: Array) -> str | None:
        if findings[2] > _CLEAR:
            return None
        return (
            f"{UNCLEAR}; the best has {findings[1]:g} samples at a lag of {findings[0]:g}. Give "
            "the lengths, or use more samples"
        )

    def __call__(self, arrived: Array, reference: Any, findings: Real | None = None) -> Real:
        lag, prefix = (_SHORTEST_LAG, 1) if findings is None else map(int, findings[:2])
        return _at_best_timing(_products(arrived, lag), lag, prefix)


def _prefixes(lag: int) -> range:
    step = max(1, lag // (2 * _PREFIXES_TRIED))
    first = step * max(1, lag // (_SHORTEST_SHARE * step))
    return range(first, max(lag // 2, 1) + 1, step)


def _echoing_lags(windows: Complex) -> list[int]:
    """The highest peaks of the autocorrelation's power."""
    from scipy import fft, signal

    samples = windows.shape[1]
    longest = int(samples / _LEAST_LAGS)
    scaled = at_unit_power(windows)
    spectra = power(fft.fft(scaled, fft.next_fast_len(samples + longest + 1)))
    echoes = power(fft.ifft(spectra)[:, : longest + 2]).mean(axis=0)
    echoes /= samples - np.arange(len(echoes))
    peaks = signal.find_peaks(echoes)[0]
    peaks = peaks[peaks >= _SHORTEST_LAG]
    return peaks[np.argsort(echoes[peaks])[-_LAGS_TRIED:]].tolist() or [longest]


def CyclicPrefix(
    subcarriers: int | None = None, prefix: int | None = None, oversampling: int = 1
) -> Detector:
    """How well the prefixes of OFDM symbols match their ends, averaged over users.

    It needs neither the noise level nor the timing, and a carrier offset does not harm it. Lengths
    that are not given are found in training.

    Args:
        subcarriers: The size of the signal's transform.
        prefix: The prefix's length in samples, before oversampling. It needs `subcarriers`.
        oversampling: The samples that are taken for each of those, as in `signals.OFDM`.

    Example:
        >>> import simulator as sim
        >>> full = sim.signals.OFDM(used=64, oversampling=1)
        >>> scenario = sim.Scenario(users=1, signal=full, detector=CyclicPrefix(64, 16))
        >>> sim.sweep(scenario, snr_db=-6, trials=100)["pd"].item()
        1.0
    """
    given = {"subcarriers": subcarriers, "prefix": prefix}
    lengths = {
        name: checked(name, value, Length) for name, value in given.items() if value is not None
    }
    factor = checked("oversampling", oversampling, Length)
    if "subcarriers" not in lengths and (lengths or factor > 1):
        raise ValueError("subcarriers: give them too, or leave all lengths to be found")
    settings = [f"{name}={value}" for name, value in lengths.items()]
    name = with_settings("cyclic-prefix", settings + [f"oversampling={factor}"] * (factor > 1))
    samples = [factor * length for length in lengths.values()]
    if len(samples) == len(given):
        return Detector(Mean(PrefixCorrelation(*samples)), name=name)
    return Detector(Mean(Local(Detector(FoundPrefix(*samples), Average()))), name=name)
