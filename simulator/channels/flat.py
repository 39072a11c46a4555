"""Channels that are one gain for each user and decision, unless they are given a Doppler shift."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.channels.doppler import Knots, Moving
from simulator.channels.protocols import Channel, FlatChannel, Timing
from simulator.core.arrays import Complex, from_db, power
from simulator.core.filtering import echoed
from simulator.core.models import model
from simulator.core.protocols import overrides
from simulator.core.randomness import complex_normal, random_phase
from simulator.core.validation import Decibels, NonNegative, Number
from simulator.setting import Setting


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
class Rayleigh(Moving, FlatChannel, Channel):
    """Scattering with no line of sight, h ~ CN(0, 1): drawn for each decision, or moving with time.

    Args:
        doppler_hz: The largest Doppler shift f. The gain is then a sum of 64 sinusoids, with
            Jakes's autocorrelation J₀(2πfτ) within and between frames.

    Example:
        >>> Rayleigh(doppler_hz=10).coherence_s
        0.1
    """

    doppler_hz: NonNegative | None = None

    def require(self, setting: Setting) -> None:
        super().require(setting)
        if self.moves and overrides(self, "gains", of=Rayleigh):
            raise ValueError("with doppler_hz, its own `gains` would be ignored: define `apply`")

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        return complex_normal(rng, (trials, users))

    def of_scatter(self, scatter: Complex) -> Complex:
        """The gains where the scattered waves add up to these values."""
        return scatter

    def apply(self, rng: Generator, waveform: Complex, users: int, timing: Timing) -> Complex:
        knots = Knots.of(self.doppler_hz or 0.0, waveform.shape, timing)
        gains = knots.scattered(rng, users)[..., None]
        return echoed(waveform, np.zeros(1, int), gains, knots.step)


def _rician(k_db: float, direct: Complex | float, scattered: Complex) -> Complex:
    """Two gains of power 1, mixed so that the direct one has K times the other's power."""
    k = from_db(k_db)
    return (np.sqrt(k) * direct + scattered) / np.sqrt(k + 1)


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
        scattered = complex_normal(rng, (trials, users))
        return _rician(self.k_db, random_phase(rng, (trials, users)), scattered)

    def of_scatter(self, scatter: Complex) -> Complex:
        """The gains where the scattered waves add up to these values, in the sight line's phase."""
        return _rician(self.k_db, 1, scatter)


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


@model(tag="channels.LineOfSight")
class LineOfSight(FlatChannel):
    """A line of sight that reaches all users in one random phase, as at an array that faces it.

    Args:
        k_db: Its power over that of scattered paths, which are each user's own. None has none.

    Example:
        >>> gains = LineOfSight().gains(np.random.default_rng(0), trials=3, users=2)
        >>> bool((gains[:, 0] == gains[:, 1]).all())
        True
    """

    k_db: Decibels | None = None

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        direct = np.repeat(random_phase(rng, (trials, 1)), users, axis=1)
        if self.k_db is None:
            return direct
        return _rician(self.k_db, direct, complex_normal(rng, (trials, users)))
