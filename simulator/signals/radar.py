"""The radars that CBRS sensors must detect, in the five bins of NTIA TM 18-527."""

from __future__ import annotations

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator

from simulator.core.arrays import Complex, Int, Real, power
from simulator.core.models import model
from simulator.core.phasors import phasor
from simulator.core.validation import Number
from simulator.setting import Setting
from simulator.signals.drawing import Cut, drawn_energies
from simulator.signals.rated import Rated

type Span = tuple[float, float]
PEAK_BANDWIDTH_HZ = 1e6
_BARKER = (1, 1, -1, 1)
_TAILS_S = 16e-6
"""Room on either side of a pulse, for the ringing of the receiver's filter."""
_LEAST_TAILS = 16
_PEAK_OVERSAMPLING = 16
_CENTERS = 0.4
"""Of the sample rate: a random centre lies within ± this."""


class Bin(NamedTuple):
    """The spans from which a burst's figures are drawn, uniformly."""

    width_s: Span
    chirp_hz: Span
    pulses_per_s: Span
    pulses: tuple[int, int]
    code: tuple[int, ...] = (1,)


BINS = {
    "P0N1": Bin((0.5e-6, 2.5e-6), (0, 0), (900, 1100), (15, 40)),
    "P0N2": Bin((13e-6, 52e-6), (0, 0), (300, 3000), (5, 20), _BARKER),
    "Q3N1": Bin((3e-6, 5e-6), (50e6, 100e6), (300, 3000), (8, 24)),
    "Q3N2": Bin((10e-6, 30e-6), (1e6, 10e6), (300, 3000), (2, 8)),
    "Q3N3": Bin((50e-6, 100e-6), (50e6, 100e6), (300, 3000), (8, 24)),
}
BinName = Annotated[
    Literal["P0N1", "P0N2", "Q3N1", "Q3N2", "Q3N3"],
    BeforeValidator(lambda name: "".join(filter(str.isalnum, str(name))).upper()),
]


class Burst(NamedTuple):
    """Equal pulses at equal intervals."""

    width_s: float
    chirp_hz: float
    """Negative if the frequency falls."""
    code: tuple[int, ...]
    center_hz: float
    starts_s: Real

    def spectrum(self, frequencies_hz: Real) -> Complex:
        """The Fourier transform of one pulse of amplitude 1, whose middle is at time 0."""
        from scipy.special import fresnel

        offsets_hz = frequencies_hz - self.center_hz
        if not self.chirp_hz:
            chip_s = self.width_s / len(self.code)
            middles_s = chip_s * (np.arange(len(self.code)) + 0.5) - self.width_s / 2
            chips = np.exp(-2j * np.pi * offsets_hz[:, None] * middles_s) @ self.code
            return chip_s * np.sinc(offsets_hz * chip_s) * chips
        rate = abs(self.chirp_hz) / self.width_s
        ends_s = np.array([[-0.5], [0.5]]) * self.width_s - offsets_hz / rate
        sines, cosines = np.diff(fresnel(np.sqrt(2 * rate) * ends_s), axis=1)[:, 0]
        rising = (cosines + 1j * sines) * np.exp(-1j * np.pi * offsets_hz**2 / rate)
        return (rising if self.chirp_hz > 0 else rising.conj()) / np.sqrt(2 * rate)


@model(tag="signals.Radar")
class Radar(Rated):
    """One burst of a CBRS radar in each window, with figures drawn from the spans of its bin.

    The burst starts anywhere that it fits. A shorter window holds as many pulses as it can, and at
    least one. The receiver keeps only the sampled band of a wide chirp, and powers are those in it.

    Args:
        bin: "P0N1" has plain pulses, and "P0N2" a Barker code of four chips. "Q3N1", "Q3N2" and
            "Q3N3" are chirps, up or down. None draws one of the five for each decision.
        peak_snr: Let `snr_db` be the peak SNR as NIST defines it, and not the mean one. That is the
            peak power after a 1 MHz filter on the strongest frequency, over the noise in 1 MHz.
        center_hz: Its offset from the receiver's centre. None draws it within ±0.4 of the rate.
        rate_hz: The scenario sets this: its sample rate, which must be 1 MHz or more.

    Example:
        >>> burst = Radar("P0N1").burst(np.random.default_rng(0), samples=800_000)
        >>> 15 <= len(burst.starts_s) <= 40
        True
    """

    bin: BinName | None = None
    peak_snr: bool = False
    center_hz: Number | None = None

    @property
    def least_rate_hz(self) -> float:
        return PEAK_BANDWIDTH_HZ

    @property
    def snr_bandwidth_hz(self) -> float | None:
        """The band whose noise `snr_db` refers to, if that is not the sampled one."""
        return PEAK_BANDWIDTH_HZ if self.peak_snr else None

    def require(self, setting: Setting) -> None:
        super().require(setting)
        if abs(self.center_hz or 0) >= setting.sample_rate_hz / 2:
            raise ValueError(f"center_hz: {self.center_hz:g} lies outside the sampled band")
        if self.peak_snr and setting.real_samples:
            raise ValueError("peak_snr: it is defined for complex samples, not for real_samples")

    def burst(self, rng: Generator, samples: int) -> Burst:
        """Draw the figures of one burst, and where its pulses start in a window."""
        spans = BINS[self.bin or list(BINS)[rng.integers(len(BINS))]]
        width_s = rng.uniform(*spans.width_s)
        chirp_hz = rng.uniform(*spans.chirp_hz) * rng.choice([-1, 1])
        period_s = 1 / rng.uniform(*spans.pulses_per_s)
        offsets_s = period_s * np.arange(rng.integers(*spans.pulses, endpoint=True))
        drawn_hz = rng.uniform(-_CENTERS, _CENTERS) * self.rate_hz
        center_hz = drawn_hz if self.center_hz is None else self.center_hz
        last_start_s = samples / self.rate_hz - width_s
        room_s = last_start_s - offsets_s[-1]
        room_s = room_s if room_s >= 0 else min(period_s, last_start_s)
        # Of a pulse that is longer than the window, the middle is kept.
        starts_s = offsets_s + (rng.uniform(0, room_s) if room_s > 0 else room_s / 2)
        starts_s = starts_s[starts_s < samples / self.rate_hz]
        return Burst(width_s, chirp_hz, spans.code, center_hz, starts_s)

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        waveforms = np.zeros((trials, samples), np.complex64)
        for own, waveform in zip(_generators(rng, trials), waveforms, strict=True):
            self._add(self.burst(own, samples), own.random(), waveform)
            if not self.peak_snr:
                waveform *= np.sqrt(samples / np.vdot(waveform, waveform).real)
        return waveforms

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        """‖s‖² in each window, (trials, windows). That of a whole one is known."""
        if len(edges) == 2 and not (self.peak_snr or real):
            return np.full((trials, 1), edges[-1], float)
        return drawn_energies(self, rng, trials, Cut(edges, real))

    def names(self, rng: Generator, trials: int) -> list[str]:
        """The bin of each of the waveforms."""
        picks = (own.integers(len(BINS)) for own in _generators(rng, trials))
        return [f"radar {self.bin or list(BINS)[pick]}" for pick in picks]

    def _add(self, burst: Burst, phase: float, waveform: Complex) -> None:
        """At a peak SNR of 0 dB. Each pulse is made from its spectrum, so that nothing aliases."""
        from scipy import fft

        tails = max(_LEAST_TAILS, math.ceil(_TAILS_S * self.rate_hz))
        length = fft.next_fast_len(math.ceil(burst.width_s * self.rate_hz) + 2 * tails)
        cycles = fft.fftfreq(length)
        spectrum = burst.spectrum(cycles * self.rate_hz)
        spectrum *= np.sqrt(PEAK_BANDWIDTH_HZ / self.rate_hz / self._peak_power(spectrum))
        middles = (burst.starts_s + burst.width_s / 2) * self.rate_hz
        firsts = np.floor(middles).astype(int) - length // 2
        carrier = phase + burst.center_hz * burst.starts_s
        turns = carrier[:, None] - (middles - firsts)[:, None] * cycles
        pulses = fft.ifft(spectrum.astype(np.complex64) * phasor(turns), norm="forward")
        for first, pulse in zip(firsts.tolist(), pulses, strict=True):
            kept = pulse[max(-first, 0) : max(len(waveform) - first, 0)]
            waveform[max(first, 0) :][: len(kept)] += kept

    def _peak_power(self, spectrum: Complex) -> float:
        """After an ideal filter of 1 MHz, as near to the strongest frequency as the band allows."""
        from scipy import fft

        ordered = fft.fftshift(spectrum)
        width = min(round(len(ordered) * PEAK_BANDWIDTH_HZ / self.rate_hz), len(ordered))
        first = np.clip(np.abs(ordered).argmax() - width // 2, 0, len(ordered) - width)
        passed = ordered[first : first + width]
        return float(power(fft.ifft(passed, _PEAK_OVERSAMPLING * width, norm="forward")).max())


def _generators(rng: Generator, trials: int) -> list[Generator]:
    """One for each burst, so that its bin can be told without drawing the others."""
    return [np.random.default_rng(seed) for seed in rng.integers(2**63, size=trials)]
