"""Gains that move with time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from simulator.channels.protocols import Timing
from simulator.core.arrays import Complex, Real
from simulator.core.phasors import phasor
from simulator.setting import Setting

_SCATTERERS = 64
_KNOTS_PER_CYCLE = 64


class Moving:
    """For a channel whose gains continue from frame to frame if it has a `doppler_hz`."""

    doppler_hz: float | None

    @property
    def moves(self) -> bool:
        """Whether the gain continues from frame to frame."""
        return self.doppler_hz is not None

    @property
    def coherence_s(self) -> float:
        """About the integral of J₀², the autocorrelation of the gain's power, if it moves."""
        return 1 / self.doppler_hz if self.doppler_hz else np.inf

    def require(self, setting: Setting) -> None:
        if (self.doppler_hz or 0) > setting.sample_rate_hz / 2:
            raise ValueError("doppler_hz exceeds half of sample_rate_hz")


@dataclass(frozen=True)
class Knots:
    """The times in some windows at which gains are worked out. Between them they run straight."""

    doppler_hz: float
    step: int
    times_s: Real
    """(trials, knots), or one row for all trials."""
    processes: int
    """Each independent trial has its own, and a run has one."""

    @classmethod
    def of(cls, doppler_hz: float, shape: tuple[int, ...], timing: Timing) -> Knots:
        """For waveforms of this shape, (trials, samples)."""
        trials, samples = shape
        cycles = doppler_hz * samples / timing.sample_rate_hz
        step = max(1, int(samples / (1 + _KNOTS_PER_CYCLE * cycles)))
        start_s = np.zeros(1) if timing.start_s is None else timing.start_s
        times_s = start_s[:, None] + np.arange(0, samples + step, step) / timing.sample_rate_hz
        return cls(doppler_hz, step, times_s, trials if timing.start_s is None else 1)

    def scattered(self, rng: Generator, users: int) -> Complex:
        """Sums of sinusoids with Jakes's spectrum and mean power 1, (trials, users, knots)."""
        shape = (self.processes, users, 1, _SCATTERERS)
        angles = np.pi * (np.arange(_SCATTERERS) + rng.random(shape)) / _SCATTERERS
        shifts_hz = self.doppler_hz * np.cos(angles)
        phases = rng.random(shape)
        pieces = np.array_split(self.times_s, 1 + self.times_s.shape[1] // _KNOTS_PER_CYCLE, axis=1)
        waves = (phasor(shifts_hz * piece[:, None, :, None] + phases) for piece in pieces)
        return np.concatenate([wave.sum(axis=-1) for wave in waves], axis=-1) * _SCATTERERS**-0.5

    def direct(self, rng: Generator, users: int, cosine: float) -> Complex:
        """The same of one wave, from an angle with this cosine to the way that the users move."""
        phases = rng.random((self.processes, users, 1))
        return phasor(cosine * self.doppler_hz * self.times_s[:, None] + phases)
