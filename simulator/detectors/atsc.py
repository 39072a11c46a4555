"""Detection of ATSC television by its pilot."""

from __future__ import annotations

import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from simulator.core.arrays import Real, mean_power, power
from simulator.core.display import settings_of, with_settings
from simulator.core.models import model
from simulator.core.validation import NonNegative, Number
from simulator.detectors.composition import Detector
from simulator.detectors.features import Mean
from simulator.detectors.observation import Observation
from simulator.detectors.reports import Report
from simulator.setting import Setting
from simulator.signals.television import CHANNEL_HZ, PILOT_HZ

_PADDING = 2
_AROUND_HZ = 250e3
_LEAST_BINS_AROUND = 8


@model(tag="detectors.PilotLine")
class PilotLine(Report):
    """The periodogram's peak near the ATSC pilot, over its mean within ±250 kHz of the pilot.

    Args:
        sample_rate_hz: That of the scenario.
        tolerance_hz: How far from its place the pilot may lie.
    """

    sample_rate_hz: Annotated[Number, Field(ge=CHANNEL_HZ)] = CHANNEL_HZ
    tolerance_hz: Annotated[NonNegative, Field(le=_AROUND_HZ / 2)] = 2000
    knows: ClassVar[str] = "pilot frequency"
    can_tie: ClassVar[bool] = False

    def least_samples(self) -> int:
        return math.ceil(_LEAST_BINS_AROUND * self.sample_rate_hz / (2 * _AROUND_HZ))

    def require(self, setting: Setting) -> None:
        if setting.sample_rate_hz != self.sample_rate_hz:
            raise ValueError(
                f"sample_rate_hz: this ATSCPilot is for {self.sample_rate_hz:g}, not for "
                f"{setting.sample_rate_hz:g}. Give both the same, of 6 MHz or more"
            )

    def __call__(self, observation: Observation) -> Real:
        from scipy import fft

        length = fft.next_fast_len(_PADDING * observation.samples)
        off_hz = np.abs(fft.fftfreq(length, 1 / self.sample_rate_hz) - PILOT_HZ)
        spectrum = fft.fft(observation.iq, length)
        is_near = off_hz <= self.tolerance_hz + self.sample_rate_hz / length / 2
        peak = power(spectrum[..., is_near]).max(axis=-1)
        return peak / mean_power(spectrum[..., off_hz <= _AROUND_HZ])


def ATSCPilot(sample_rate_hz: float = CHANNEL_HZ, tolerance_hz: float = 2000) -> Detector:
    """The line of the ATSC pilot over the spectrum around it, averaged over users.

    The receivers are tuned to the channel's centre. The noise level need not be known.

    Args:
        sample_rate_hz: That of the scenario, 6 MHz or more.
        tolerance_hz: How far the pilot may lie from its place, by the offsets of the transmitter
            and of the receivers together.

    Example:
        >>> import simulator as sim
        >>> scenario = sim.Scenario(signal="atsc", sample_rate_hz=6e6, detector=ATSCPilot())
        >>> sim.sweep(scenario, snr_db=-12, trials=100)["pd"].item()
        1.0
    """
    report = PilotLine(sample_rate_hz, tolerance_hz)
    return Detector(Mean(report), name=with_settings("atsc-pilot", settings_of(report)))
