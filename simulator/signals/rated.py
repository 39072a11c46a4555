"""The base of signals that are defined in seconds and hertz."""

from __future__ import annotations

from dataclasses import KW_ONLY, replace
from typing import ClassVar, Self

from simulator.core.models import model
from simulator.core.validation import Positive
from simulator.recordings.replay import Purpose
from simulator.setting import Setting
from simulator.signals.drawing import Signal


@model(tag="signals.Rated")
class Rated(Signal):
    """A scenario gives it its sample rate, and refuses one that is too low."""

    _: KW_ONLY
    rate_hz: Positive = 10e6
    stationary: ClassVar[bool] = True

    @property
    def least_rate_hz(self) -> float:
        """The band that complex samples must cover."""
        raise NotImplementedError

    def prepared(self, sample_rate_hz: float, purpose: Purpose, real: bool) -> Self:
        """This signal at a scenario's rate."""
        return replace(self, rate_hz=sample_rate_hz)

    def require(self, setting: Setting) -> None:
        if setting.sample_rate_hz < self.least_rate_hz:
            raise ValueError(
                f"{type(self).__name__} needs a sample_rate_hz of at least {self.least_rate_hz:g}, "
                f"not {setting.sample_rate_hz:g}"
            )
