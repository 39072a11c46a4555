"""A capture as the primary's signal."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Complex, Int, Real
from simulator.core.models import model
from simulator.recordings.replay import Replayed
from simulator.setting import Setting
from simulator.signals.drawing import Signal


@model(tag="signals.Recorded")
class Recorded(Replayed, Signal):
    """Stretches of a capture, resampled to the scenario's rate and scaled to mean power 1.

    Fitting, calibration and evaluation each get their own third of it. A capture whose signal
    lies outside the band that resampling keeps is refused.

    Args:
        path: A file, or a `Recording` or a slice of one.
        channel: Which receiver of the recording.
        keep_dc: Keep the capture's mean. By default it is removed, as the recorder's own spike.
        band_hz: The (low, high) frequencies to take, which are moved to the centre.
        rate_hz: The scenario sets this: its sample rate.
        purpose: The scenario sets this: which third is used.
        real: The scenario sets this: whether its samples are real.

    Example:
        >>> import simulator as sim
        >>> capture = sim.recordings.from_array(np.exp(0.3j * np.arange(30_000)))
        >>> sim.sample(sim.Scenario(signal=Recorded(capture))).shape
        (1, 5, 5000)
    """

    stationary: ClassVar[bool] = True

    def require(self, setting: Setting) -> None:
        self.require_samples(setting.samples + setting.margin)
        if self.stretch.lacks_signal:
            raise ValueError(
                f"the strongest signal in {self.path.name} lies outside the central "
                f"{setting.sample_rate_hz:g} Hz, which are all that resampling keeps: raise "
                f"sample_rate_hz toward {self.path.sample_rate_hz:g}, or choose a band_hz"
            )

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        return self.stretch.windows(self._starts(rng, trials, samples), samples)

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        """‖s‖² in each window, (trials, windows), from running sums."""
        starts = self._starts(rng, trials, edges[-1])
        return np.diff(self.stretch.energy_before[starts[:, None] + edges])

    def _starts(self, rng: Generator, trials: int, samples: int) -> Int:
        return rng.integers(self.available - samples + 1, size=trials)
