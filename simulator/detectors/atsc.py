"""Detection of ATSC television by its pilot."""

from __future__ import annotations

import math
from dataclasses import field, is_dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator.core.arrays import Real, mean_power, power
from simulator.core.display import settings_of, with_settings
from simulator.core.models import fields_of, model
from simulator.core.validation import NonNegative, Positive
from simulator.detectors.composition import Detector
from simulator.detectors.features import Mean
from simulator.detectors.memory import Memory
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
        tolerance_hz: How far from its place the pilot may lie.
        rate_hz: The scenario or the scan sets this: its sample rate.
    """

    tolerance_hz: Annotated[NonNegative, Field(le=_AROUND_HZ / 2)] = 2000
    rate_hz: Positive = field(default=CHANNEL_HZ, repr=False)
    ignores_level: ClassVar[bool] = True
    knows: ClassVar[str] = "pilot frequency"
    can_tie: ClassVar[bool] = False

    def least_samples(self) -> int:
        return math.ceil(_LEAST_BINS_AROUND * self.rate_hz / (2 * _AROUND_HZ))

    def require(self, setting: Setting) -> None:
        if setting.sample_rate_hz < CHANNEL_HZ:
            raise ValueError(
                f"sample_rate_hz: ATSCPilot needs at least {CHANNEL_HZ:g}, not "
                f"{setting.sample_rate_hz:g}"
            )
        if setting.sample_rate_hz != self.rate_hz:
            raise ValueError(
                f"sample_rate_hz: this model was trained at {self.rate_hz:g}, not at "
                f"{setting.sample_rate_hz:g}"
            )

    def __call__(self, observation: Observation) -> Real:
        from scipy import fft

        length = fft.next_fast_len(_PADDING * observation.samples)
        off_hz = np.abs(fft.fftfreq(length, 1 / self.rate_hz) - PILOT_HZ)
        spectrum = fft.fft(observation.iq, length)
        is_near = off_hz <= self.tolerance_hz + self.rate_hz / length / 2
        peak = power(spectrum[..., is_near]).max(axis=-1)
        return peak / mean_power(spectrum[..., off_hz <= _AROUND_HZ])


def at_rate(stage: Any, rate_hz: float) -> Any:
    """A detector in which any `PilotLine` has this sample rate. A trained model stays as it is."""
    if isinstance(stage, PilotLine):
        return stage if stage.rate_hz == rate_hz else replace(stage, rate_hz=rate_hz)
    can_hold_one = isinstance(stage, Detector | Memory | Mean) and is_dataclass(stage)
    if not can_hold_one:
        return stage
    parts = fields_of(stage)
    changed = {name: at_rate(part, rate_hz) for name, part in parts.items()}
    is_same = all(changed[name] is part for name, part in parts.items())
    return stage if is_same else replace(stage, **changed)


def ATSCPilot(tolerance_hz: float = 2000) -> Detector:
    """The line of the ATSC pilot over the spectrum around it, averaged over users.

    The receivers are tuned to the channel's centre, and sample 6 MHz or more. The
    noise level need not be known.

    Args:
        tolerance_hz: How far the pilot may lie from its place, by the offsets of the transmitter
            and of the receivers together.

    Example:
        >>> import simulator as sim
        >>> scenario = sim.Scenario(signal="atsc", sample_rate_hz=6e6, detector=ATSCPilot())
        >>> sim.sweep(scenario, snr_db=-12, trials=100)["pd"].item()
        1.0
    """
    report = PilotLine(tolerance_hz)
    return Detector(Mean(report), name=with_settings("atsc-pilot", settings_of(report)))
