"""The first stage of a detector: the local statistic that each user reports."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator import cyclic
from simulator.core.arrays import Array, Int, Real, Weights, mean_power, power
from simulator.core.devices import one_thread
from simulator.core.models import is_built_in, model
from simulator.core.protocols import overrides
from simulator.core.validation import Count
from simulator.cyclic.profiles import Method
from simulator.detectors.observation import Need, Observation
from simulator.setting import Setting
from simulator.signals import Pilot

NUMBER_BITS = 32
MAX_COVARIANCE_USERS = 128


class Report:
    """The base of a local statistic. Define `__call__(observation)`.

    By default a report is one number, and a batch of them is (trials, users, ...). The observation
    has `iq`, `powers` and `covariances(windows)`, as far as `needs` asks for them.
    """

    can_be_averaged: ClassVar[bool] = True
    can_tie: ClassVar[bool] = True
    """Whether equal values are to be expected, as of a count."""
    is_power: ClassVar[bool] = False
    """Whether a liar's claimed power is all that it takes to falsify it."""
    ignores_level: ClassVar[bool] = False
    """Whether it is the same at any power, so that a liar's claim of one would change nothing."""
    knows: ClassVar[str] = "noise level"
    """What a test on the mean of such reports must be told, for the leaderboard."""

    @property
    def needs(self) -> Need:
        """The least that it must be given: "samples", "powers", or so many window covariances."""
        return "samples"

    def bits(self, sample_bits: int) -> int:
        """The size of one report. `sample_bits` is the size of all of one user's samples."""
        return NUMBER_BITS

    def least_samples(self) -> int:
        """The shortest window that it can work on."""
        return 1

    @property
    def inner(self) -> Any:
        """The detector or model whose score it is, if any."""
        return None

    def fitted(self, weights: Weights) -> Report:
        """The same, with what that detector has learned."""
        return self

    def __call__(self, observation: Observation) -> Array:
        """Every user's statistic for a batch."""
        raise NotImplementedError

    def compute(self, observation: Observation) -> Array:
        """The same, computed once for all detectors that ask one observation for it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if is_built_in(self):  # otherwise, equal fields need not mean equal values
                return observation.shared(self, lambda: self(observation))
            values = np.asarray(self(replace(observation, data=deepcopy(observation.data))))
        shape = (len(observation), observation.users)
        if values.shape[:2] != shape and not overrides(self, "select", of=Report):
            raise ValueError(f"detector: a report's shape must start {shape}, not {values.shape}")
        if np.isnan(values).any():
            raise ValueError("detector: a report came out NaN")
        return values

    def select(self, reports: Array, users: Int) -> Array:
        """Keep only these users' reports in each trial. `users` is (trials, count)."""
        return reports[np.arange(len(users))[:, None], users]


@model(tag="detectors.Power")
class Power(Report):
    """The mean power, Σ|x|²/N."""

    can_tie: ClassVar[bool] = False
    is_power: ClassVar[bool] = True

    @property
    def needs(self) -> Need:
        return "powers"

    def __call__(self, observation: Observation) -> Real:
        return observation.powers


@model(tag="detectors.Samples")
class Samples(Report):
    """Every sample."""

    can_be_averaged: ClassVar[bool] = False

    def bits(self, sample_bits: int) -> int:
        return sample_bits

    def __call__(self, observation: Observation) -> Array:
        return observation.iq


@model(tag="detectors.Covariances")
class Covariances(Samples):
    """Every sample, of which the center keeps X·Xᴴ/n, (trials, windows, users, users).

    Args:
        windows: Into how many windows the samples are cut.
    """

    windows: Count = 1

    @property
    def needs(self) -> Need:
        return self.windows

    def least_samples(self) -> int:
        return self.windows

    def require(self, setting: Setting) -> None:
        if setting.users > MAX_COVARIANCE_USERS:
            raise ValueError(
                f"users: the limit for a detector on covariances is {MAX_COVARIANCE_USERS}"
            )

    def __call__(self, observation: Observation) -> Array:
        covariances = observation.covariances(self.windows)
        return covariances.real if observation.real else covariances

    def select(self, reports: Array, users: Int) -> Array:
        trials = np.arange(len(users))[:, None, None]
        return np.moveaxis(reports[trials, :, users[:, :, None], users[:, None]], 3, 1)


@model(tag="detectors.CyclicSummary")
class CyclicSummary(Report):
    """The power density, the cycle-frequency profile in as many groups, and its crest factor.

    Args:
        fft_size: The channels of the first transform. A report has twice as many numbers, and one
            more.
        method: "fam" or "ssca".
    """

    fft_size: Annotated[Count, Field(multiple_of=4, le=4096)] = 16
    method: Method = "fam"

    def bits(self, sample_bits: int) -> int:
        return NUMBER_BITS * (2 * self.fft_size + 1)

    def least_samples(self) -> int:
        return 4 * self.fft_size

    def __call__(self, observation: Observation) -> Real:
        size = self.fft_size
        with one_thread(torch=True):
            _, profile, density = cyclic.profile_and_density(
                observation.data, size, observation.device, self.method
            )
        starts = 1 + np.arange(size) * (profile.shape[-1] - 1) // size
        widths = np.diff(starts, append=profile.shape[-1])
        pooled = np.add.reduceat(profile, starts, axis=-1) / widths
        crest = mean_power(profile / profile.max(axis=-1, keepdims=True)) ** -0.5
        return np.concatenate([density, pooled, crest[..., None]], axis=-1)


@model(tag="detectors.BandPower")
class BandPower(Report):
    """The mean power density within a band.

    Args:
        band: Its lowest and highest frequency, in cycles per sample.
    """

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


@model(tag="detectors.Correlation")
class Correlation(Report):
    """The power at the output of a filter matched to a known pilot p, |Σ x·p|²/N.

    Args:
        pilot: A `signals.Pilot`.
    """

    pilot: Any = Pilot()
    knows: ClassVar[str] = "waveform"

    def __post_init__(self) -> None:
        if not isinstance(self.pilot, Pilot):
            raise ValueError(f"pilot: must be a signals.Pilot, not {self.pilot!r:.60}")

    def __call__(self, observation: Observation) -> Real:
        output = observation.iq @ self.pilot.sequence(observation.samples)
        return power(output).astype(float) / observation.samples


@model(tag="detectors.GoodnessOfFit")
class GoodnessOfFit(Report):
    """The Anderson-Darling distance of the samples' powers from those of nominal Gaussian noise."""

    def __call__(self, observation: Observation) -> Real:
        powers = np.sort(power(observation.iq)).astype(float)
        count = observation.samples
        if observation.real:
            from scipy.special import log_ndtr

            log_above = np.log(2) + log_ndtr(-np.sqrt(powers))
        else:
            log_above = -powers
        log_below = np.log(1e-12 - np.expm1(log_above))
        weights = (2 * np.arange(count) + 1) / count
        return -count - log_below @ weights - log_above @ weights[::-1].copy()
