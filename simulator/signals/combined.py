"""Signals that are made of other signals."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Complex, Int, Real, at_unit_power
from simulator.core.display import label
from simulator.core.filtering import detuned
from simulator.core.models import model
from simulator.core.protocols import plug
from simulator.core.randomness import random_phase
from simulator.core.ranges import Uniform
from simulator.core.validation import Number
from simulator.recordings.replay import Purpose, available, prepared
from simulator.setting import Setting
from simulator.signals.catalog import CATALOG
from simulator.signals.drawing import (
    Cut,
    Signal,
    drawn_energies,
    from_bank,
    has_peak_snr,
    pure_parts,
    waveforms,
    window_energies,
)

AnySignal = Annotated[Signal, plug(CATALOG, Signal)]


class _Combination(Signal):
    """Answers for its parts whatever may be asked of a signal."""

    parts: tuple[Signal, ...]

    @property
    def stationary(self) -> bool:
        return all(getattr(part, "stationary", False) for part in self.parts)

    @property
    def mean_power(self) -> float:
        return float(np.mean([getattr(part, "mean_power", 1) for part in self.parts]))

    @property
    def available(self) -> float:
        return min(map(available, self.parts))

    @property
    def pure_parts(self) -> list[Signal]:
        return [pure for part in self.parts for pure in pure_parts(part)]

    @property
    def snr_bandwidth_hz(self) -> float | None:
        bands_hz = {getattr(part, "snr_bandwidth_hz", None) for part in self.parts}
        if len(bands_hz) > 1:
            raise ValueError(
                "signal: a power in dBm cannot be a peak for some parts and a mean too"
            )
        return bands_hz.pop()

    def require(self, setting: Setting) -> None:
        for part in self.parts:
            setting.check(part)


@model(tag="signals.Shifted")
class Shifted(_Combination):
    """A signal moved off the centre: s[n]·e^(j(2πfn + φ)), at a random phase φ.

    Args:
        signal: Any signal, or its name.
        cycles_per_sample: The shift f, or a `Uniform` range from which each decision draws it.

    Example:
        >>> anywhere = Shifted("ofdm", Uniform(-0.4, 0.4))
        >>> anywhere.samples(np.random.default_rng(0), trials=3, samples=100).shape
        (3, 100)
    """

    signal: AnySignal
    cycles_per_sample: Number | Uniform

    @property
    def parts(self) -> tuple[Signal, ...]:  # type: ignore[override]
        return (self.signal,)

    def prepared(self, sample_rate_hz: float, purpose: Purpose, real: bool) -> Shifted:
        return replace(self, signal=prepared(self.signal, sample_rate_hz, purpose, real=False))

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        shift = self.cycles_per_sample
        shifts = shift.draw(rng, trials) if isinstance(shift, Uniform) else np.array([shift])
        phases = random_phase(rng, (trials, 1))
        sent = waveforms(self.signal, rng, trials, samples, real=False) * phases
        return detuned(sent[:, None], shifts[:, None, None])[:, 0]

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        """‖s‖² in each window, (trials, windows). A shift changes it only for real samples."""
        if real:
            return drawn_energies(self, rng, trials, Cut(edges, real))
        return window_energies(self.signal, rng, trials, edges, real)


@model(tag="signals.ExactPower")
class ExactPower(_Combination):
    """A signal whose every window is scaled to power 1, so that each has exactly the SNR.

    Args:
        signal: Any signal, or its name.

    Example:
        >>> waveform = ExactPower("gaussian").samples(np.random.default_rng(0), 1, samples=4)
        >>> round(float(np.mean(abs(waveform) ** 2)), 3)
        1.0
    """

    signal: AnySignal

    @property
    def parts(self) -> tuple[Signal, ...]:  # type: ignore[override]
        return (self.signal,)

    @property
    def mean_power(self) -> float:
        return 1

    def __post_init__(self) -> None:
        if has_peak_snr(self):
            raise ValueError("signal: its SNR is a peak, which scaling each window would undo")

    def prepared(self, sample_rate_hz: float, purpose: Purpose, real: bool) -> ExactPower:
        return replace(self, signal=prepared(self.signal, sample_rate_hz, purpose, real))

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        return at_unit_power(waveforms(self.signal, rng, trials, samples, real=False))

    energies = from_bank


@model(tag="signals.Mix")
class Mix(_Combination):
    """One of several signals, picked with equal chance for each decision.

    Args:
        parts: The signals, or their names.

    Example:
        >>> Mix(["ofdm", "tone"]).samples(np.random.default_rng(0), trials=3, samples=100).shape
        (3, 100)
    """

    parts: Annotated[tuple[AnySignal, ...], Field(min_length=1)]

    def prepared(self, sample_rate_hz: float, purpose: Purpose, real: bool) -> Mix:
        parts = tuple(prepared(part, sample_rate_hz, purpose, real) for part in self.parts)
        return replace(self, parts=parts)

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        mixed = np.empty((trials, samples), np.complex64)
        for part, rows in self._picks(rng, trials):
            mixed[rows] = waveforms(part, rng, len(rows), samples, real=False)
        return mixed

    def energies(self, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
        """‖s‖² in each window, (trials, windows), by each part's own means."""
        mixed = np.empty((trials, len(edges) - 1))
        for part, rows in self._picks(rng, trials):
            mixed[rows] = window_energies(part, rng, len(rows), edges, real)
        return mixed

    def names(self, rng: Generator, trials: int) -> list[str]:
        """The part that each of the waveforms would come from."""
        named = np.empty(trials, object)
        for part, rows in self._picks(rng, trials):
            named[rows] = label(part)
        return named.tolist()

    def _picks(self, rng: Generator, trials: int) -> list[tuple[Signal, Int]]:
        picks = rng.integers(len(self.parts), size=trials)
        return [(self.parts[index], np.flatnonzero(picks == index)) for index in np.unique(picks)]
