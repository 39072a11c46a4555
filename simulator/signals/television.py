"""The incumbents of the TV bands: ATSC television and wireless microphones."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Complex, Real, from_db
from simulator.core.models import model
from simulator.core.phasors import phasor
from simulator.signals.drawing import from_bank
from simulator.signals.rated import Rated

SYMBOL_RATE_HZ = 10_762_237.76
CHANNEL_HZ = 6e6
PILOT_HZ = -CHANNEL_HZ / 2 + 309_440.56
"""From the centre of the channel."""
_SEGMENT = 832
_SYNC = (5, -5, -5, 5)
_ROLLOFF = 0.1152
_PILOT_OVER_DATA = from_db(-11.3)
_LEVEL_POWER = 21
"""The mean square of ±1, ±3, ±5 and ±7."""
_LEAST_SAMPLES = 2048
_TONES_AND_DEVIATIONS_HZ = {"silent": (32e3, 5e3), "soft": (3.9e3, 15e3), "loud": (13.4e3, 32.6e3)}


@model(tag="signals.ATSC")
class ATSC(Rated):
    """ATSC 8-VSB television, in a receiver that is tuned to the centre of its 6 MHz channel.

    Random symbols of eight levels come in segments of 832, each of which starts with the four of
    the sync. One sideband is kept, with root-raised-cosine edges. The pilot lies 309,440.56 Hz
    above the channel's lower edge, and 11.3 dB below the data. There is no field sync.

    Args:
        rate_hz: The scenario sets this: its sample rate, which must be 6 MHz or more.

    Example:
        >>> waveform = ATSC(rate_hz=6e6).samples(np.random.default_rng(0), 1, 6000)[0]
        >>> int(np.fft.fftfreq(6000, 1 / 6e3)[abs(np.fft.fft(waveform)).argmax()])  # kHz
        -2691
    """

    @property
    def least_rate_hz(self) -> float:
        return CHANNEL_HZ

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        from scipy import fft

        length = fft.next_fast_len(max(samples, _LEAST_SAMPLES))
        count = round(length * SYMBOL_RATE_HZ / self.rate_hz)
        symbols = 2 * rng.integers(8, size=(trials, count), dtype=np.int8) - np.float32(7)
        places = (np.arange(count) + rng.integers(_SEGMENT, size=(trials, 1))) % _SEGMENT
        is_sync = places < len(_SYNC)
        symbols[is_sync] = np.take(_SYNC, places[is_sync])
        # The symbols' spectrum is resampled around their carrier, which is where the pilot lies.
        bins = np.arange(-count // 8, count * 5 // 8)
        gains = _sideband(bins / count).astype(np.float32)
        bins, gains = bins[gains > 0], gains[gains > 0]
        gains *= (_LEVEL_POWER * np.square(gains).sum() * (1 + _PILOT_OVER_DATA)) ** -0.5
        spectrum = np.zeros((trials, length), np.complex64)
        spectrum[:, bins % length] = fft.fft(symbols, norm="ortho")[:, bins] * gains
        baseband = fft.ifft(spectrum, norm="forward", overwrite_x=True)[:, :samples]
        baseband += np.float32(np.sqrt(_PILOT_OVER_DATA / (1 + _PILOT_OVER_DATA)))
        baseband *= phasor(PILOT_HZ / self.rate_hz * np.arange(samples))
        return baseband * phasor(rng.random((trials, 1)))

    energies = from_bank


def _sideband(frequencies: Real) -> Real:
    """The filter's amplitude at frequencies above the carrier, in units of the symbol rate."""
    beyond_flat = (4 * np.abs(frequencies - 0.25) - 1 + _ROLLOFF) / (2 * _ROLLOFF)
    return np.sin(np.pi / 2 * np.clip(1 - beyond_flat, 0, 1))


@model(tag="signals.Microphone")
class Microphone(Rated):
    """A wireless microphone at the centre of the band: FM by one tone, at random phases.

    Args:
        speaker: "silent" has a tone of 32 kHz and a deviation of 5 kHz, "soft" has 3.9 and 15 kHz,
            and "loud" has 13.4 and 32.6 kHz.
        rate_hz: The scenario sets this: its sample rate, which must cover Carson's bandwidth.

    Example:
        >>> Microphone("loud").least_rate_hz
        92000.0
    """

    speaker: Literal["silent", "soft", "loud"] = "soft"

    @property
    def least_rate_hz(self) -> float:
        return 2 * sum(_TONES_AND_DEVIATIONS_HZ[self.speaker])

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        tone_hz, deviation_hz = _TONES_AND_DEVIATIONS_HZ[self.speaker]
        tone = phasor(tone_hz / self.rate_hz * np.arange(samples) + rng.random((trials, 1))).imag
        return phasor(deviation_hz / tone_hz / (2 * np.pi) * tone + rng.random((trials, 1)))

    energies = from_bank
