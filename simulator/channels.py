"""How the primary's signal reaches each user. Every channel has mean power gain 1."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Complex, Real, from_db, power
from simulator.core.filtering import echoed
from simulator.core.models import model
from simulator.core.phasors import phasor
from simulator.core.protocols import Catalog, declares, overrides
from simulator.core.randomness import complex_normal, random_phase
from simulator.core.validation import Decibels, Index, NonNegative, Number
from simulator.setting import Setting

__all__ = [
    "AWGN",
    "CATALOG",
    "Channel",
    "FlatChannel",
    "Multipath",
    "Nakagami",
    "Rayleigh",
    "Rician",
    "Timing",
]

_SCATTERERS = 64
_KNOTS_PER_CYCLE = 64


@dataclass(frozen=True)
class Timing:
    """When the samples of a batch were taken.

    Args:
        sample_rate_hz: Samples per second.
        start_s: When each window of a run begins, (trials,), or None for independent trials.
    """

    sample_rate_hz: float
    start_s: Real | None = None


@runtime_checkable
class FlatChannel(Protocol):
    """A channel that is one gain for each user and decision.

    The optional `mean_power` states a mean power gain other than 1, which is otherwise refused.
    The optional `of_scatter(scatter)` turns values from CN(0, 1) into gains of the same law as
    `gains`. With it, a moving user's fading changes with the way that it has come.
    """

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        """One gain for each decision and user, shape (trials, users)."""


@runtime_checkable
class Channel(Protocol):
    """Any other channel. Besides `mean_power`, three attributes are optional.

    - `memory` is how many leading samples it needs to settle. They are drawn and dropped for it.
    - With `moves = True` it gets the same generator for every block of a run, so that it can
      continue one process along `timing.start_s`.
    - `coherence_s` is how long such a process takes to forget its state. Without it, intervals
      count a whole run as one draw of the channel.
    """

    def apply(self, rng: Generator, waveform: Complex, users: int, timing: Timing) -> Complex:
        """What each user receives of (trials, samples): shape (trials, users, samples)."""


def moves(channel: object) -> bool:
    """Whether a channel continues from one frame of a run to the next."""
    return getattr(channel, "moves", False)


def is_flat(channel: object) -> bool:
    """Whether one gain for each user and decision says everything."""
    if not hasattr(channel, "apply"):
        return True
    return declares(channel, "gains", instead_of="apply") and not moves(channel)


def follows_motion(channel: object) -> bool:
    """Whether a moving user's gain is a function of where it is."""
    return is_flat(channel) and declares(channel, "of_scatter", instead_of="gains")


@model(tag="channels.AWGN")
class AWGN(FlatChannel):
    """No fading: h = e^(jφ), at a random phase φ for each user and decision.

    Example:
        >>> abs(AWGN().gains(np.random.default_rng(0), trials=1, users=2)).round(3).tolist()
        [[1.0, 1.0]]
    """

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        return random_phase(rng, (trials, users))


@model(tag="channels.Rayleigh")
class Rayleigh(FlatChannel, Channel):
    """Scattering with no line of sight, h ~ CN(0, 1): drawn for each decision, or moving with time.

    Args:
        doppler_hz: The largest Doppler shift f. The gain is then a sum of 64 sinusoids, with
            Jakes's autocorrelation J₀(2πfτ) within and between frames.

    Example:
        >>> Rayleigh(doppler_hz=10).coherence_s
        0.1
    """

    doppler_hz: NonNegative | None = None

    @property
    def moves(self) -> bool:
        """Whether the gain continues from frame to frame."""
        return self.doppler_hz is not None

    @property
    def coherence_s(self) -> float:
        """About the integral of J₀², the autocorrelation of the gain's power, if it moves."""
        return 1 / self.doppler_hz if self.doppler_hz else np.inf

    def require(self, setting: Setting) -> None:
        if (self.doppler_hz or 0) > setting.sample_rate_hz / 2:
            raise ValueError("doppler_hz exceeds half of sample_rate_hz")
        if self.moves and overrides(self, "gains", of=Rayleigh):
            raise ValueError("with doppler_hz, its own `gains` would be ignored: define `apply`")

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        return complex_normal(rng, (trials, users))

    def of_scatter(self, scatter: Complex) -> Complex:
        """The gains where the scattered waves add up to these values."""
        return scatter

    def apply(self, rng: Generator, waveform: Complex, users: int, timing: Timing) -> Complex:
        # The sinusoids are summed at knots only, and interpolated between them.
        trials, samples = waveform.shape
        doppler_hz = self.doppler_hz or 0.0
        shape = (trials if timing.start_s is None else 1, users, 1, _SCATTERERS)
        angles = np.pi * (np.arange(_SCATTERERS) + rng.random(shape)) / _SCATTERERS
        shifts_hz = doppler_hz * np.cos(angles)
        phases = rng.random(shape)
        cycles = doppler_hz * samples / timing.sample_rate_hz
        step = max(1, int(samples / (1 + _KNOTS_PER_CYCLE * cycles)))
        start_s = np.zeros(1) if timing.start_s is None else timing.start_s
        time_s = start_s[:, None] + np.arange(0, samples + step, step) / timing.sample_rate_hz
        knots = np.empty((trials, users, time_s.shape[1]), np.complex64)
        for first in range(0, time_s.shape[1], _KNOTS_PER_CYCLE):
            part = slice(first, first + _KNOTS_PER_CYCLE)
            paths = phasor(shifts_hz * time_s[:, None, part, None] + phases)
            knots[:, :, part] = paths.sum(axis=-1) * _SCATTERERS**-0.5
        return echoed(waveform, np.zeros(1, int), knots[..., None], step)


@model(tag="channels.Rician")
class Rician(FlatChannel):
    """Flat fading with a line of sight: h = √(K/(K+1))·e^(jφ) + √(1/(K+1))·w, with w ~ CN(0, 1).

    Args:
        k_db: K, the power of the line of sight over that of the scattered paths, in dB.

    Example:
        >>> Rician(k_db=6).gains(np.random.default_rng(0), trials=100, users=5).shape
        (100, 5)
    """

    k_db: Decibels = 6

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        k = from_db(self.k_db)
        scattered = complex_normal(rng, (trials, users))
        return (np.sqrt(k) * random_phase(rng, (trials, users)) + scattered) / np.sqrt(k + 1)

    def of_scatter(self, scatter: Complex) -> Complex:
        """The gains where the scattered waves add up to these values, in the sight line's phase."""
        k = from_db(self.k_db)
        return (np.sqrt(k) + scatter) / np.sqrt(k + 1)


@model(tag="channels.Nakagami")
class Nakagami(FlatChannel):
    """Flat fading whose power |h|² is Gamma(m, 1/m), at a random phase.

    Args:
        m: At least 0.5. With 1 it is Rayleigh fading, and with more it is milder.

    Example:
        >>> Nakagami(m=3).gains(np.random.default_rng(0), trials=100, users=5).shape
        (100, 5)
    """

    m: Annotated[Number, Field(ge=0.5)] = 2

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        shape = (trials, users)
        return np.sqrt(rng.gamma(self.m, 1 / self.m, shape)) * random_phase(rng, shape)

    def of_scatter(self, scatter: Complex) -> Complex:
        """The gains that lie at the same quantiles as these Rayleigh ones."""
        from scipy.special import gammainccinv

        powers = gammainccinv(self.m, np.exp(-power(scatter), dtype=float)) / self.m
        return np.sqrt(powers) * np.exp(1j * np.angle(scatter))


@model(tag="channels.Multipath")
class Multipath(Channel):
    """Echoes, y[n] = Σ hₖ·s[n − dₖ], with a Rayleigh gain hₖ for each user and decision.

    Args:
        delays_samples: The delay dₖ of each path.
        powers_db: Their mean powers, relative to each other. Together they are scaled to 1.

    Example:
        >>> echo = Multipath(delays_samples=(0, 4), powers_db=(0, -10))
        >>> echo.apply(np.random.default_rng(0), np.ones((3, 100)), 5, Timing(1e6)).shape
        (3, 5, 100)
    """

    delays_samples: Annotated[
        tuple[Annotated[Index, Field(le=100_000)], ...], Field(min_length=1)
    ] = (0, 2, 5)
    powers_db: tuple[Decibels, ...] = (0, -3, -6)

    def __post_init__(self) -> None:
        if len(self.delays_samples) != len(self.powers_db):
            raise ValueError("powers_db: give one for each of delays_samples")

    @property
    def memory(self) -> int:
        """The longest delay, in samples."""
        return max(self.delays_samples)

    def apply(self, rng: Generator, waveform: Complex, users: int, timing: Timing) -> Complex:
        shares = from_db(self.powers_db) / from_db(self.powers_db).sum()
        taps = complex_normal(rng, (len(waveform), users, len(shares)))
        return echoed(waveform, np.array(self.delays_samples), (taps * np.sqrt(shares))[:, :, None])


CATALOG: Catalog = {
    "awgn": AWGN,
    "rayleigh": Rayleigh,
    "rician": Rician,
    "nakagami": Nakagami,
    "multipath": Multipath,
}
