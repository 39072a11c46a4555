"""The first stage of a detector: what each user sends."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator import cyclic
from simulator.core.arrays import Array, Int, Real, power
from simulator.core.devices import one_thread
from simulator.core.models import Count, model
from simulator.detectors.observation import Need, Observation
from simulator.signals import Pilot

NUMBER_BITS = 32


class Report:
    """By default a report is one number, and a batch of them is (trials, users, ...)."""

    can_be_averaged: ClassVar[bool] = True

    @property
    def needs(self) -> Need:
        return "samples"

    def bits(self, sample_bits: int) -> int:
        """The size of one report. `sample_bits` is the size of all of one user's samples."""
        return NUMBER_BITS

    def least_samples(self) -> int:
        return 1

    def __call__(self, observation: Observation) -> Array:
        raise NotImplementedError

    def select(self, reports: Array, users: Int) -> Array:
        """Keep only these users' reports in each trial. `users` is (trials, count)."""
        return reports[np.arange(len(users))[:, None], users]


@model
class Power(Report):
    """The mean power."""

    @property
    def needs(self) -> Need:
        return "powers"

    def __call__(self, observation: Observation) -> Real:
        return observation.powers


@model
class Bit(Power):
    """Whether the power exceeds the local threshold, which `Votes` applies."""

    can_be_averaged: ClassVar[bool] = False

    def bits(self, sample_bits: int) -> int:
        return 1


@model
class Samples(Report):
    """Every sample."""

    can_be_averaged: ClassVar[bool] = False

    def bits(self, sample_bits: int) -> int:
        return sample_bits

    def __call__(self, observation: Observation) -> Array:
        return observation.iq


@model
class Covariances(Samples):
    """Every sample, of which the center keeps (trials, windows, users, users)."""

    windows: Count = 1

    @property
    def needs(self) -> Need:
        return self.windows

    def least_samples(self) -> int:
        return self.windows

    def __call__(self, observation: Observation) -> Array:
        covariances = observation.covariances(self.windows)
        return covariances.real if observation.real else covariances

    def select(self, reports: Array, users: Int) -> Array:
        trials = np.arange(len(users))[:, None, None]
        return np.moveaxis(reports[trials, :, users[:, :, None], users[:, None]], 3, 1)


@model
class CyclicSummary(Report):
    """The power density, the cycle-frequency profile in as many groups, and its crest factor."""

    fft_size: Annotated[Count, Field(multiple_of=4, le=4096)] = 16

    def bits(self, sample_bits: int) -> int:
        return NUMBER_BITS * (2 * self.fft_size + 1)

    def least_samples(self) -> int:
        return 4 * self.fft_size

    def __call__(self, observation: Observation) -> Real:
        size = self.fft_size
        with one_thread(torch=True):
            _, profile, density = cyclic.profile_and_density(
                observation.data, size, observation.device
            )
        starts = 1 + np.arange(size) * (profile.shape[-1] - 1) // size
        pooled = np.add.reduceat(profile, starts, axis=-1) / np.diff(
            starts, append=profile.shape[-1]
        )
        crest = profile.max(axis=-1) / np.sqrt(np.square(profile, dtype=float).mean(axis=-1))
        return np.concatenate([density, pooled, crest[..., None]], axis=-1)


@model
class BandPower(Report):
    """The mean power density between two frequencies, in cycles per sample."""

    band: tuple[float, float]

    def __post_init__(self) -> None:
        if not -0.5 <= self.band[0] < self.band[1] <= 0.5:
            raise ValueError(
                f"band: must rise within -0.5 to 0.5 cycles per sample, not {self.band}"
            )

    def least_samples(self) -> int:
        return int(np.ceil(1 / (self.band[1] - self.band[0])))

    def __call__(self, observation: Observation) -> Real:
        from scipy import fft

        frequency = fft.fftfreq(observation.samples)
        inside = (frequency >= self.band[0]) & (frequency <= self.band[1])
        return power(fft.fft(observation.iq, norm="ortho")[..., inside]).mean(axis=-1, dtype=float)


@model
class Correlation(Report):
    """The power at the output of a filter matched to a known pilot."""

    pilot: Any = Pilot()

    def __post_init__(self) -> None:
        if not isinstance(self.pilot, Pilot):
            raise ValueError(f"pilot: must be a signals.Pilot, not {self.pilot!r:.60}")

    def __call__(self, observation: Observation) -> Real:
        output = observation.iq @ self.pilot.sequence(observation.samples)
        return power(output).astype(float) / observation.samples


@model
class GoodnessOfFit(Report):
    """The Anderson-Darling distance of the samples' powers from those of nominal Gaussian noise."""

    def __call__(self, observation: Observation) -> Real:
        powers, count = np.sort(power(observation.iq)).astype(float), observation.samples
        if observation.real:
            from scipy.special import log_ndtr

            log_above = np.log(2) + log_ndtr(-np.sqrt(powers))
        else:
            log_above = -powers
        log_below = np.log(1e-12 - np.expm1(log_above))
        weights = (2 * np.arange(count) + 1) / count
        return -count - log_below @ weights - log_above @ weights[::-1].copy()
