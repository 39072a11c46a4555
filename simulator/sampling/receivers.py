"""The faults of real radios: their own oscillators, clocks, DC and converters."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core import tensors
from simulator.core.arrays import Complex, Real, from_db
from simulator.core.compiled import kernel
from simulator.core.filtering import detuned
from simulator.core.models import is_built_in, model
from simulator.core.phasors import phasor
from simulator.core.randomness import random_phase
from simulator.core.validation import Count, Decibels, NonNegative, Number
from simulator.setting import Setting

_MAX_TIMING_OFFSET = 1_000_000
_SINC_TAIL = 32


@model(tag="receivers.Receivers")
class Receivers:
    """The faults of the users' radios.

    An offset is one value for each user, or a bound within ± which each decision draws it.

    Args:
        frequency_offset_hz: How far a user is mistuned.
        timing_offset_samples: How late the signal reaches it. It may be a fraction of a sample.
        dc_offset_db: The power of a constant, over the nominal noise, at a random phase for each
            decision.
        bits: The converter's resolution, for each of I and Q. None is exact.
        headroom_db: Where the converter clips, above the nominal noise level. Its gain is fixed.

    Example:
        >>> import simulator as sim
        >>> iq = sim.sample(sim.Scenario(receivers=Receivers(bits=2)))
        >>> len(np.unique(iq.real))
        4
    """

    frequency_offset_hz: NonNegative | tuple[Number, ...] = 0
    timing_offset_samples: NonNegative | tuple[Number, ...] = 0
    dc_offset_db: Decibels | None = None
    bits: Annotated[Count, Field(le=24)] | None = None
    headroom_db: Decibels = 12

    def __post_init__(self) -> None:
        if np.abs(self.timing_offset_samples).max(initial=0) > _MAX_TIMING_OFFSET:
            raise ValueError(f"timing_offset_samples: the limit is {_MAX_TIMING_OFFSET:,}")

    def require(self, setting: Setting) -> None:
        setting.require_one_each("frequency_offset_hz", self.frequency_offset_hz)
        setting.require_one_each("timing_offset_samples", self.timing_offset_samples)

    @cached_property
    def offsets(self) -> Receivers | None:
        """The part that acts on the signal alone, or None if it does nothing."""
        if type(self) is not Receivers:  # a subclass may do anything
            return self
        offsets = (self.frequency_offset_hz, self.timing_offset_samples)
        return Receivers(*offsets) if any(map(np.any, offsets)) else None

    @cached_property
    def converter(self) -> Receivers | None:
        """The part that acts on signal and noise together, or None if it does nothing."""
        if type(self) is not Receivers:
            return self
        if self.dc_offset_db is None and self.bits is None:
            return None
        return Receivers(0, 0, self.dc_offset_db, self.bits, self.headroom_db)

    @cached_property
    def margin(self) -> int:
        """How many samples a timing offset needs on either side of the window."""
        largest = np.abs(self.timing_offset_samples).max(initial=0)
        return int(largest) + _SINC_TAIL if largest else 0

    def offset(self, rng: Generator, signal: Complex, users: int, sample_rate_hz: float) -> Complex:
        """Delay and detune (trials, users, samples). Both ends, up to `margin`, are spoilt."""
        trials, _, samples = signal.shape
        if self.margin:
            from scipy.fft import next_fast_len

            fft = tensors.transforms_of(signal)
            size = next_fast_len(samples, real=True)
            delays = _each(rng, self.timing_offset_samples, trials, users)
            spectrum = detuned(fft.fft(signal, size), -delays / size)
            negative = slice((size + 1) // 2, None)
            spectrum[..., negative] *= tensors.like(spectrum, phasor(delays))
            signal = fft.ifft(spectrum)[..., :samples]
        if np.any(self.frequency_offset_hz):
            offsets_hz = _each(rng, self.frequency_offset_hz, trials, users)
            signal = detuned(signal, offsets_hz / sample_rate_hz)
        return signal

    def digitize(self, rng: Generator, iq: Complex) -> Complex:
        """Add DC to (trials, users, samples), then clip and round."""
        is_complex = tensors.is_complex(iq)
        if self.dc_offset_db is not None:
            phase = random_phase(rng, (*iq.shape[:2], 1))
            level = float(np.sqrt(from_db(self.dc_offset_db)))
            iq = iq + tensors.like(iq, level * (phase if is_complex else np.sign(phase.real)))
        if self.bits is not None:
            half = 2 ** (self.bits - 1)
            step = float(np.sqrt(from_db(self.headroom_db) / (2 if is_complex else 1))) / half
            if tensors.is_tensor(iq):
                return tensors.rounded(iq, step, half)
            values = np.require(iq, np.complex64 if is_complex else np.float32, ["C", "W"])
            rounded = _rounded(values.view(np.float32).ravel(), step, half)
            iq = rounded.view(values.dtype).reshape(iq.shape)
        return iq


def digitized(converter: Receivers, rng: Generator, iq: Complex) -> Complex:
    """A user's own converter gets a NumPy array, wherever the samples lie."""
    return converter.digitize(rng, iq if is_built_in(converter) else tensors.to_host(iq))


@kernel
def _rounded(values: Real, step: float, half: int) -> Real:
    """To the middle of one of `half` steps on either side of 0."""
    rounded = np.empty_like(values)
    size, top = np.float32(step), np.float32(half)
    for index in range(len(values)):
        level = np.floor(values[index] / size)
        level = level if level > -top else -top
        level = level if level < top - np.float32(1) else top - np.float32(1)
        rounded[index] = (level + np.float32(0.5)) * size
    return rounded


def _each(rng: Generator, offset: float | tuple[float, ...], trials: int, users: int) -> Real:
    if isinstance(offset, tuple):
        return np.array(offset)[:, None]
    return rng.uniform(-offset, offset, (trials, users, 1))
