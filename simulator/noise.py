"""What the receivers add. Nominal noise power is 1."""

from __future__ import annotations

from typing import Annotated, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core import tensors
from simulator.core.arrays import Bool, Complex, Real, from_db
from simulator.core.compiled import helper, kernel, times
from simulator.core.lanes import WIDTH, load, store
from simulator.core.models import model
from simulator.core.protocols import Catalog
from simulator.core.randomness import complex_normal
from simulator.core.validation import Decibels, NonNegative, Number, Share
from simulator.recordings.bands import to_cycles
from simulator.recordings.replay import Replayed
from simulator.setting import Setting

__all__ = ["CATALOG", "Coloured", "Gaussian", "Impulsive", "Noise", "Recorded", "WorstCase"]

_LEAP = WIDTH // 2
Uncertainty = Annotated[NonNegative, Field(le=30)]


@runtime_checkable
class Noise(Protocol):
    """What a noise must have. Two methods are optional.

    - `powers(rng, trials, users)` says that it is white and Gaussian, and returns its power, shape
      (trials, users). Covariances are then drawn directly, without samples.
    - `level(busy)` returns a factor on its power for each trial, given the primary's state.
    """

    def samples(self, rng: Generator, trials: int, users: int, samples: int) -> Complex:
        """Noise for each decision and user, shape (trials, users, samples)."""


class _Shaped(Noise):
    """A noise that is made of white Gaussian values, which may be drawn on a device."""

    def samples(self, rng: Generator, trials: int, users: int, samples: int) -> Complex:
        return self.of_white(rng, complex_normal(rng, (trials, users, samples)))

    def of_white(self, rng: Generator, white: Complex) -> Complex:
        """The noise from such values of power 1, (trials, users, samples), which it uses up."""
        return white


@model(tag="noise.Gaussian")
class Gaussian(_Shaped):
    """White Gaussian noise, CN(0, σ²), whose power σ² may be known only roughly.

    Args:
        uncertainty_db: Each decision draws σ² uniformly within ± this many dB of 1.
        common: Whether all users share that draw.

    Example:
        >>> Gaussian(uncertainty_db=1).samples(np.random.default_rng(0), 3, 5, 100).shape
        (3, 5, 100)
    """

    uncertainty_db: Uncertainty = 0
    common: bool = False

    def powers(self, rng: Generator, trials: int, users: int) -> Real:
        """σ² for each decision and user, shape (trials, users)."""
        if not self.uncertainty_db:
            return np.ones((trials, users))
        drawn = rng.uniform(-1, 1, (trials, 1 if self.common else users))
        return from_db(self.uncertainty_db * drawn) * np.ones(users)

    def of_white(self, rng: Generator, white: Complex) -> Complex:
        powers = self.powers(rng, *white.shape[:2])
        if np.any(powers != 1):
            white *= tensors.like(white.real, np.sqrt(powers, dtype=np.float32)[..., None])
        return white


@model(tag="noise.WorstCase")
class WorstCase(_Shaped):
    """The SNR wall's noise: at its strongest when the channel is idle, its weakest when busy.

    Args:
        uncertainty_db: How far above and below 1 its power then lies.

    Example:
        >>> WorstCase(10).level(np.array([False, True])).tolist()
        [10.0, 0.1]
    """

    uncertainty_db: Uncertainty = 1

    def level(self, busy: Bool) -> Real:
        """The factor on its power in each trial."""
        return from_db(np.where(busy, -self.uncertainty_db, self.uncertainty_db))

    def powers(self, rng: Generator, trials: int, users: int) -> Real:
        """Its power before `level`, shape (trials, users)."""
        return np.ones((trials, users))


@model(tag="noise.Impulsive")
class Impulsive(_Shaped):
    """Bernoulli-Gaussian noise. Impulses come on top of the nominal power, user by user.

    Args:
        probability: The chance that a sample is an impulse.
        ratio_db: An impulse's mean power over that of the other samples.

    Example:
        >>> Impulsive(0.01, ratio_db=20).samples(np.random.default_rng(0), 3, 5, 100).shape
        (3, 5, 100)
    """

    probability: Share = 0.01
    ratio_db: Decibels = 20

    def of_white(self, rng: Generator, white: Complex) -> Complex:
        noise = white.ravel()
        count = rng.binomial(len(noise), self.probability)
        hit = rng.choice(len(noise), count, replace=False, shuffle=False)
        noise[hit] *= float(np.sqrt(from_db(self.ratio_db)))
        return noise.reshape(white.shape)


@model(tag="noise.Coloured")
class Coloured(_Shaped):
    """Gaussian noise with correlation ρᵏ at lag k, circular within a window.

    Args:
        correlation: ρ, between −1 and 1. Above 0, the noise is strongest at the band's centre.
        uncertainty_db: As for `Gaussian`.

    Example:
        >>> Coloured(0.9).samples(np.random.default_rng(0), 3, 5, 100).shape
        (3, 5, 100)
    """

    correlation: Annotated[Number, Field(gt=-1, lt=1)] = 0.5
    uncertainty_db: Uncertainty = 0

    def of_white(self, rng: Generator, white: Complex) -> Complex:
        noise = Gaussian(self.uncertainty_db).of_white(rng, white)
        if tensors.is_tensor(noise):
            return tensors.correlated(noise, self.correlation)
        _correlate(noise.reshape(-1, noise.shape[-1]), self.correlation)
        return noise


@kernel
def _correlate(rows: Complex, correlation: float) -> None:
    """x[n] = ρ·x[n − 1] + w[n] around a circle, at the power of w."""
    samples = rows.shape[1]
    around = correlation**samples
    gain = np.sqrt((1 - correlation**2) * (1 - around) / (1 + around))
    # Earlier samples than these have no weight left when the circle closes.
    memory = min(samples, int(20 / (1 - abs(correlation))))
    weights = (gain * correlation ** np.arange(_LEAP)).astype(np.float32)
    fading = np.float32(correlation**_LEAP)
    padded = np.zeros(samples + 2 * _LEAP, np.complex64)
    result = np.empty_like(padded)
    white, coloured = padded.view(np.float32), result.view(np.float32)
    for row in rows:
        last = 0j
        for index in range(samples - memory, samples):
            last = times(correlation, last) + row[index]
        padded[_LEAP - 1] = last / (1 - around)
        _copy(row, padded[_LEAP:], samples)
        # Each sample would wait for the one before, so each starts from the one a leap before.
        leap = weights[0] * load(white, 0)
        for first in range(WIDTH, WIDTH + 2 * samples, WIDTH):
            fresh = 0.0
            for lag in range(_LEAP):
                fresh += weights[lag] * load(white, first - 2 * lag)
            leap = fading * leap + fresh
            store(coloured, first, leap)
        _copy(result[_LEAP:], row, samples)


@helper
def _copy(source: Complex, target: Complex, count: int) -> None:
    """Many times as fast as numba's assignment to a slice."""
    origin, destination = source.view(np.float32), target.view(np.float32)
    for index in range(2 * count):
        destination[index] = origin[index]


@model(tag="noise.Recorded")
class Recorded(Replayed, Noise):
    """Stretches of an idle capture, scaled to mean power 1. No two users of a decision overlap.

    Fitting, calibration and evaluation each get their own third of it.

    Args:
        path: A file, or a `Recording` or a slice of one.
        channel: Which receiver of the recording.
        keep_dc: Keep the capture's mean, which then counts as noise. By default it is removed.
        band_hz: The (low, high) frequencies to take, which are moved to the centre.
        rate_hz: The scenario sets this: its sample rate.
        purpose: The scenario sets this: which third is used.
        real: The scenario sets this: whether its samples are real.

    Example:
        >>> import simulator as sim
        >>> idle = sim.recordings.from_array(np.random.default_rng(0).laplace(size=90_000))
        >>> sim.sample(sim.Scenario(noise=Recorded(idle), real_samples=True)).shape
        (1, 5, 5000)
    """

    keeps_drift: ClassVar[bool] = True

    def require(self, setting: Setting) -> None:
        width = np.ptp(to_cycles(self.path, self.band_hz)) if self.band_hz else 1
        if self.resampling > width * (1 + 1e-9):
            raise ValueError(
                f"{self.path.name} has no noise beyond its own band: "
                f"set sample_rate_hz to {width * (self.path.sample_rate_hz or 1):g} or less"
            )
        self.require_samples(setting.users * setting.samples)
        if not np.iscomplexobj(self.stretch.values) and not self.real:
            raise ValueError(f"{self.path.name} holds real samples, so set real_samples=True")

    def samples(self, rng: Generator, trials: int, users: int, samples: int) -> Complex:
        gaps = np.sort(rng.integers(self.available - users * samples + 1, size=(trials, users)))
        starts = rng.permuted(gaps + samples * np.arange(users), axis=1)
        return self.stretch.windows(starts, samples)


CATALOG: Catalog = {
    "gaussian": Gaussian,
    "worst-case": WorstCase,
    "impulsive": Impulsive,
    "coloured": Coloured,
}
