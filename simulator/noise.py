"""What the receivers add. Nominal noise power is 1."""

from typing import Annotated, ClassVar, Protocol

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Bool, Complex, Real, from_db, power
from simulator.core.models import Catalog, Decibels, NonNegative, Number, Share, model
from simulator.core.randomness import complex_normal
from simulator.recordings.replay import Replayed

Uncertainty = Annotated[NonNegative, Field(le=30)]


class Noise(Protocol):
    """A noise that is white and Gaussian may also define `powers(rng, trials, users)`.

    Covariances are then drawn directly, without samples.
    """

    def samples(self, rng: Generator, trials: int, users: int, samples: int) -> Complex:
        """Noise for each decision and user, shape (trials, users, samples)."""


@model
class Gaussian:
    """White Gaussian noise, whose power may be known only roughly."""

    uncertainty_db: Uncertainty = 0
    """The power is drawn uniformly within ± this many dB for each decision."""
    common: bool = False
    """Whether all users share one draw."""

    def powers(self, rng: Generator, trials: int, users: int) -> Real:
        if not self.uncertainty_db:
            return np.ones((trials, users))
        drawn = rng.uniform(-1, 1, (trials, 1 if self.common else users))
        return from_db(self.uncertainty_db * drawn) * np.ones(users)

    def samples(self, rng: Generator, trials: int, users: int, samples: int) -> Complex:
        noise = complex_normal(rng, (trials, users, samples))
        if self.uncertainty_db or type(self) is not Gaussian:
            noise *= np.sqrt(self.powers(rng, trials, users), dtype=np.float32)[..., None]
        return noise


@model
class WorstCase:
    """The SNR wall's noise: at its strongest when the channel is idle, its weakest when busy."""

    uncertainty_db: Uncertainty = 1

    def level(self, busy: Bool) -> Real:
        return from_db(np.where(busy, -self.uncertainty_db, self.uncertainty_db))

    def powers(self, rng: Generator, trials: int, users: int) -> Real:
        return np.ones((trials, users))

    def samples(self, rng: Generator, trials: int, users: int, samples: int) -> Complex:
        return complex_normal(rng, (trials, users, samples))


@model
class Impulsive:
    """Bernoulli-Gaussian noise. Impulses come on top of the nominal power, user by user."""

    probability: Share = 0.01
    ratio_db: Decibels = 20

    def samples(self, rng: Generator, trials: int, users: int, samples: int) -> Complex:
        noise = complex_normal(rng, (trials * users * samples,))
        count = rng.binomial(noise.size, self.probability)
        hit = rng.choice(noise.size, count, replace=False, shuffle=False)
        noise[hit] *= float(np.sqrt(from_db(self.ratio_db)))
        return noise.reshape(trials, users, samples)


@model
class Coloured:
    """Gaussian noise whose correlation falls by the factor `correlation` from sample to sample."""

    correlation: Annotated[Number, Field(gt=-1, lt=1)] = 0.5
    uncertainty_db: Uncertainty = 0

    def samples(self, rng: Generator, trials: int, users: int, samples: int) -> Complex:
        from scipy.fft import ifft

        turns = np.exp(2j * np.pi * np.arange(samples) / samples)
        density = 1 / power(1 - self.correlation * turns)
        spectrum = Gaussian(self.uncertainty_db).samples(rng, trials, users, samples)
        spectrum *= np.sqrt(density / density.mean(), dtype=np.float32)
        return ifft(spectrum, norm="ortho", overwrite_x=True)


@model
class Recorded(Replayed):
    """Stretches of an idle capture, scaled to mean power 1. No two users of a decision overlap."""

    keeps_drift: ClassVar[bool] = True

    def require(self, samples: int) -> None:
        if self.resampling > 1:
            raise ValueError(
                f"{self.path.name} has no noise beyond its own band: "
                f"set sample_rate_hz to {self.path.sample_rate_hz:g} or less"
            )
        super().require(samples)
        if not (self.real or np.iscomplexobj(self.stretch.values)):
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
