"""How the primary's signal reaches each user. Every channel has mean power gain 1."""

from dataclasses import dataclass
from typing import Annotated, Protocol

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Complex, Real, from_db
from simulator.core.models import Catalog, Decibels, Index, NonNegative, Number, declares, model
from simulator.core.randomness import complex_normal, phasor, random_phase

_SCATTERERS = 64
_KNOTS_PER_CYCLE = 64


@dataclass(frozen=True)
class Timing:
    sample_rate_hz: float
    start_s: Real | None = None
    """When each window of a run begins, or None if the trials are independent."""


class FlatChannel(Protocol):
    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        """One gain for each decision and user, shape (trials, users)."""


class Channel(Protocol):
    """Any other channel. Two attributes are optional.

    `memory` is how many leading samples it needs to settle; they are drawn and dropped for it.
    With `moves = True` it gets the same generator for every block of a run, so that it can
    continue one process along `timing.start_s`.
    """

    def apply(self, rng: Generator, waveform: Complex, users: int, timing: Timing) -> Complex:
        """What each user receives of (trials, samples): shape (trials, users, samples)."""


def is_flat(channel: object) -> bool:
    """Whether one gain for each user and decision says everything."""
    return declares(channel, "gains", instead_of="apply") and not getattr(channel, "moves", False)


@model
class AWGN:
    """No fading: gain 1, at a random phase for each user and decision."""

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        return random_phase(rng, (trials, users))


@model
class Rayleigh:
    """Scattering with no line of sight: drawn for each decision, or moving with time."""

    doppler_hz: NonNegative | None = None
    """The largest Doppler shift. The gain then has Jakes's autocorrelation J₀(2π·f·τ)."""

    @property
    def moves(self) -> bool:
        return self.doppler_hz is not None

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        return complex_normal(rng, (trials, users))

    def apply(self, rng: Generator, waveform: Complex, users: int, timing: Timing) -> Complex:
        """A sum of scatterers' sinusoids, evaluated at knots and interpolated between them."""
        (trials, samples), doppler_hz = waveform.shape, self.doppler_hz or 0.0
        shape = (trials if timing.start_s is None else 1, users, 1, _SCATTERERS)
        angles = np.pi * (np.arange(_SCATTERERS) + rng.random(shape)) / _SCATTERERS
        shifts_hz, phases = doppler_hz * np.cos(angles), rng.random(shape)
        cycles = doppler_hz * samples / timing.sample_rate_hz
        step = max(1, int(samples / (1 + _KNOTS_PER_CYCLE * cycles)))
        start_s = np.zeros(1) if timing.start_s is None else timing.start_s
        time_s = start_s[:, None] + np.arange(0, samples + step, step) / timing.sample_rate_hz
        knots = np.empty((trials, users, time_s.shape[1], 1), np.complex64)
        for first in range(0, time_s.shape[1], _KNOTS_PER_CYCLE):
            part = slice(first, first + _KNOTS_PER_CYCLE)
            paths = phasor(shifts_hz * time_s[:, None, part, None] + phases)
            knots[:, :, part] = paths.sum(axis=-1, keepdims=True) * _SCATTERERS**-0.5
        ramp = np.arange(step, dtype=np.float32) / step
        gains = knots[:, :, :-1] + np.diff(knots, axis=2) * ramp
        return gains.reshape(trials, users, -1)[..., :samples] * waveform[:, None]


@model
class Rician:
    """A line of sight plus scattering."""

    k_db: Decibels = 6
    """Power of the line of sight over that of the scattered paths."""

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        k = from_db(self.k_db)
        scattered = complex_normal(rng, (trials, users))
        return (np.sqrt(k) * random_phase(rng, (trials, users)) + scattered) / np.sqrt(k + 1)


@model
class Nakagami:
    """Fading whose power is Gamma(m, 1/m). m = 1 is Rayleigh, and more is milder."""

    m: Annotated[Number, Field(ge=0.5)] = 2

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        shape = (trials, users)
        return np.sqrt(rng.gamma(self.m, 1 / self.m, shape)) * random_phase(rng, shape)


@model
class Multipath:
    """Echoes, each with its own Rayleigh gain for each user and decision."""

    delays_samples: Annotated[
        tuple[Annotated[Index, Field(le=100_000)], ...], Field(min_length=1)
    ] = (0, 2, 5)
    powers_db: tuple[Decibels, ...] = (0, -3, -6)
    """Relative to each other. Together they are scaled to 1."""

    def __post_init__(self) -> None:
        if len(self.delays_samples) != len(self.powers_db):
            raise ValueError("powers_db: give one for each of delays_samples")

    @property
    def memory(self) -> int:
        return max(self.delays_samples)

    def apply(self, rng: Generator, waveform: Complex, users: int, timing: Timing) -> Complex:
        shares = from_db(self.powers_db) / from_db(self.powers_db).sum()
        taps = complex_normal(rng, (len(waveform), users, len(shares)))
        echoes = np.stack([np.roll(waveform, delay, axis=1) for delay in self.delays_samples], 1)
        return (taps * np.sqrt(shares, dtype=np.float32)) @ echoes


CATALOG: Catalog = {
    "awgn": AWGN,
    "rayleigh": Rayleigh,
    "rician": Rician,
    "nakagami": Nakagami,
    "multipath": Multipath,
}
