"""Channels with several paths."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator, Field

from simulator.channels.doppler import Knots, Moving
from simulator.channels.protocols import Channel, Timing
from simulator.channels.tables import DELAY_LINES
from simulator.core import tensors
from simulator.core.arrays import Complex, Real, from_db
from simulator.core.filtering import echoed
from simulator.core.models import model
from simulator.core.randomness import complex_normal, random_phase
from simulator.core.validation import Decibels, Index, NonNegative
from simulator.setting import Setting

_SINC_REACH = 16
_MOST_DELAY = 100_000
_SIGHT_LINE_COSINE = 0.7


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
        tuple[Annotated[Index, Field(le=_MOST_DELAY)], ...], Field(min_length=1)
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


@model(tag="channels.TDL")
class TDL(Moving, Channel):
    """A tapped delay line of 3GPP TR 38.901. Each user has its own gain on each path.

    A delay between two samples is made by a sinc of ±16 samples, scaled to keep the path's power.

    Args:
        profile: "A", "B" and "C" have no line of sight, and "D" and "E" have one.
        delay_spread_s: The RMS delay spread, which the profile's delays are multiplied by.
        doppler_hz: The largest Doppler shift f. Scattered paths then have Jakes's spectrum, and a
            line of sight is shifted by 0.7·f. None draws the gains anew for each decision.

    Example:
        >>> delays_s, shares = TDL("C", delay_spread_s=300e-9).paths
        >>> round(float(np.sqrt(np.cov(delays_s, aweights=shares, ddof=0))) * 1e9)
        300
    """

    profile: Annotated[
        Literal["A", "B", "C", "D", "E"],
        BeforeValidator(lambda x: str(x).upper().removeprefix("TDL-")),
    ] = "A"
    delay_spread_s: NonNegative = 300e-9
    doppler_hz: NonNegative | None = None
    memory: ClassVar[int] = _SINC_REACH
    lookahead: ClassVar[int] = _SINC_REACH

    @property
    def paths(self) -> tuple[Real, Real]:
        """Each path's delay in seconds, and its share of the power."""
        line = DELAY_LINES[self.profile]
        powers = from_db(line.powers_db)
        return self.delay_spread_s * np.array(line.delays), powers / powers.sum()

    @property
    def memory_s(self) -> float:
        """The longest delay."""
        return float(self.paths[0].max())

    def require(self, setting: Setting) -> None:
        super().require(setting)
        if self.memory_s * setting.sample_rate_hz > _MOST_DELAY:
            raise ValueError(
                f"delay_spread_s: {self.delay_spread_s:g} seconds make an echo later than the "
                f"limit of {_MOST_DELAY:,} samples"
            )

    def apply(self, rng: Generator, waveform: Complex, users: int, timing: Timing) -> Complex:
        delays_s, shares = self.paths
        delays = delays_s * timing.sample_rate_hz
        lags = np.unique(np.rint(delays)[:, None] + np.arange(1 - _SINC_REACH, _SINC_REACH))
        offsets = lags - delays[:, None]
        sincs = np.sinc(offsets) * (np.abs(offsets) < _SINC_REACH)
        sincs *= np.sqrt(shares / np.square(sincs).sum(axis=1))[:, None]
        gains, step = self._gains(rng, waveform.shape, users, timing)
        # A sinc begins before its delay.
        early = tensors.library_of(waveform).roll(waveform, -_SINC_REACH, 1)
        return echoed(early, lags.astype(int) + _SINC_REACH, gains @ sincs, step)

    def _gains(
        self, rng: Generator, shape: tuple[int, ...], users: int, timing: Timing
    ) -> tuple[Complex, int]:
        """Of mean power 1, (trials, users, knots, paths), and the samples between the knots."""
        line = DELAY_LINES[self.profile]
        if self.doppler_hz is None:
            gains = complex_normal(rng, (shape[0], users, 1, len(line.delays)))
            if line.has_sight:
                gains[..., 0] = random_phase(rng, gains.shape[:-1])
            return gains, 0
        knots = Knots.of(self.doppler_hz, shape, timing)
        paths = [knots.scattered(rng, users) for _ in line.delays]
        if line.has_sight:
            paths[0] = knots.direct(rng, users, _SIGHT_LINE_COSINE)
        return np.stack(paths, axis=-1), knots.step
