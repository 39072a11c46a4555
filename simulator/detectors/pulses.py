"""Detection of radar: pulses and regular trains of them, in spectrograms of several sizes."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator.core.arrays import Array, Complex, Real
from simulator.core.models import model
from simulator.core.validation import Count
from simulator.detectors.classical import named
from simulator.detectors.composition import Detector
from simulator.detectors.fusion import Features
from simulator.detectors.observation import Observation
from simulator.detectors.pulse_search import MEASURES, search
from simulator.detectors.reports import NUMBER_BITS, Report

Periods = tuple[Count, Annotated[Count, Field(le=10**6)]]
PERIODS = (300, 40_000)
_SIZES = (4, 16, 64, 256)
_LEAST_FRAMES = 16
_GUMBEL_DEVIATION = np.pi / 6**0.5


@model(tag="detectors.PulseEvidence")
class PulseEvidence(Report):
    """For each size of spectrogram, the strongest cell, chirp and pulse train.

    Args:
        period_samples: The shortest and the longest spacing of pulses to look for.
    """

    period_samples: Periods = PERIODS
    can_be_averaged: ClassVar[bool] = False
    can_tie: ClassVar[bool] = False
    ignores_level: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.period_samples[0] > self.period_samples[1]:
            raise ValueError(f"period_samples: must be (low, high), not {self.period_samples}")

    def bits(self, sample_bits: int) -> int:
        return NUMBER_BITS * MEASURES * len(_SIZES)

    def least_samples(self) -> int:
        return _LEAST_FRAMES * _SIZES[0]

    def __call__(self, observation: Observation) -> Real:
        windows = observation.iq.reshape(-1, observation.samples)
        found = [self._of(windows, size) for size in _SIZES]
        return np.hstack(found).reshape(len(observation), observation.users, -1)

    def _of(self, windows: Complex, size: int) -> Real:
        if windows.shape[1] < _LEAST_FRAMES * size:
            return np.zeros((len(windows), MEASURES))
        return search(windows, size, self.period_samples)


@model(tag="detectors.StrongestPulses")
class StrongestPulses(Features):
    """The soft maximum of the kinds of `PulseEvidence`, each summed over the users.

    Each kind is scaled as the largest of many idle values would be, so that it reads as a log
    likelihood ratio. Each user is as likely to miss the radar as to hear it.

    Args:
        period_samples: The shortest and the longest spacing of pulses to look for.
    """

    period_samples: Periods = PERIODS

    @property
    def report(self) -> Report:
        return PulseEvidence(self.period_samples)

    @property
    def knows(self) -> str:
        return "nothing"

    def reference(self, idle_reports: Array) -> Array:
        idle = idle_reports.reshape(-1, idle_reports.shape[-1])
        deviation = idle.std(axis=0)
        return np.array([idle.mean(axis=0), _GUMBEL_DEVIATION / np.where(deviation, deviation, 1)])

    def __call__(self, arrived: Array, reference: Any) -> Real:
        mean, gain = reference
        evidence = np.logaddexp(0, (arrived - mean) * gain).sum(axis=1)
        return np.logaddexp.reduce(evidence, axis=1, keepdims=True)


def Pulses(period_samples: tuple[int, int] = PERIODS) -> Detector:
    """Radar pulses of any width, chirp and frequency, alone or in a train at regular spacing.

    It is told neither the radar's bin nor the noise level.

    Args:
        period_samples: The shortest and the longest spacing of pulses to look for. The default
            covers 300 to 3,000 pulses a second, from 1 to 12 million samples a second.

    Example:
        >>> import simulator as sim
        >>> radar = sim.signals.Radar(peak_snr=True)
        >>> scenario = sim.Scenario(users=1, signal=radar, detector=Pulses())
        >>> sim.sweep(scenario, snr_db=20, trials=100)["pd"].item()
        1.0
    """
    features = StrongestPulses(period_samples)
    return Detector(features, name=named("pulses", features))
