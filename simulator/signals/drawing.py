"""The protocol of a signal, and how waveforms and their energies are drawn from any signal."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Bool, Complex, Int, Real, power, returned, to_real
from simulator.core.cells import spectrum
from simulator.core.display import label
from simulator.core.models import is_built_in
from simulator.core.protocols import declares
from simulator.core.randomness import Streams
from simulator.recordings.replay import available

MAX_WAVEFORM = 2_000_000
"""Samples in a window, for any signal of which thousands of waveforms are drawn."""
_BANK_SIZE = 4096
_CACHED_SAMPLES = 2**17


@runtime_checkable
class Signal(Protocol):
    """What a signal must have. The rest is optional.

    - `energies(rng, trials, edges, real)` returns Σ|s|² between each two `edges`, shape
      (trials, windows). The direct draw then needs no waveform.
    - `mean_power` states a mean power other than 1, which is otherwise refused.
    - `stationary = True` says that a waveform starts at a random place. Otherwise its first sample
      is the first of the window, and what echoes bring from before it is drawn separately.
    - `most_samples` raises the limit on a window, if `energies` needs no waveform.
    - `names(rng, trials)` names each waveform that `samples` would draw with that generator.
    - `prepared(sample_rate_hz, purpose, real)` returns the signal for one scenario and purpose.
    """

    def samples(self, rng: Generator, trials: int, samples: int) -> Complex:
        """Independent waveforms of mean power 1, real or complex, shape (trials, samples)."""


class Cut(NamedTuple):
    """How waveforms are cut into parts: into windows, or else into cells of their spectrum."""

    edges: Int
    real: bool
    is_spectral: bool = False

    def arranged(self, waveforms: Complex) -> Complex:
        """The values that the edges cut."""
        return spectrum(waveforms) if self.is_spectral else waveforms

    @property
    def key(self) -> tuple[tuple[int, ...], bool, bool]:
        """The same fields, for a cache."""
        return tuple(self.edges.tolist()), self.real, self.is_spectral


def pure_parts(signal: Any) -> list[Any]:
    """The signals that it is combined from, or else itself."""
    return getattr(signal, "pure_parts", [signal])


def has_peak_snr(signal: Any) -> bool:
    """Whether `snr_db` is the peak power of any of those, and not the mean."""
    return any(getattr(part, "snr_bandwidth_hz", None) for part in pure_parts(signal))


def waveforms(signal: Signal, rng: Generator, trials: int, samples: int, real: bool) -> Complex:
    """`signal.samples`, checked, and made real if the scenario is."""
    values = returned("signal: `samples`", signal.samples(rng, trials, samples), (trials, samples))
    values = values.astype(np.complex64 if np.iscomplexobj(values) else np.float32, copy=False)
    return to_real(values) if real else values


def names(signal: Any, rng: Generator, trials: int) -> list[str]:
    """Of the waveforms that `signal.samples` draws with a generator in this state."""
    if declares(signal, "names", instead_of="samples"):
        return signal.names(rng, trials)
    return [label(signal)] * trials


def with_margins(
    signal: Signal, rng: Generator, trials: int, samples: int, margins: tuple[int, int], real: bool
) -> Complex:
    """Waveforms with so many more samples before and after the window."""
    before, after = margins
    longer = waveforms(signal, rng, trials, before + samples + after, real)
    if getattr(signal, "stationary", False) or not before + after:
        return longer
    # A known waveform, such as a pilot, must start with the window whatever surrounds it.
    window = waveforms(signal, rng, trials, samples, real)
    return np.hstack([longer[:, samples + after :], window, longer[:, samples : samples + after]])


def energies_in(cut: Cut, signal: Any, rng: Generator, trials: int) -> Real:
    """‖s‖² in each part, (trials, parts)."""
    is_white = is_built_in(signal) and getattr(signal, "is_white", False)
    if is_white or not cut.is_spectral:
        return window_energies(signal, rng, trials, cut.edges, cut.real)
    if not is_built_in(signal) or np.isfinite(available(signal)):
        return drawn_energies(signal, rng, trials, cut)
    return _bank(signal, *cut.key)[rng.integers(_BANK_SIZE, size=trials)]


def window_energies(signal: Any, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
    """‖s‖² in each window, (trials, windows): all that a covariance needs to know of a signal."""
    if not declares(signal, "energies", instead_of="samples"):
        return drawn_energies(signal, rng, trials, Cut(edges, real))
    energies = signal.energies(rng, trials, edges, real)
    energies = returned("signal: `energies`", energies, (trials, len(edges) - 1), kinds="iuf")
    if (energies < 0).any():
        raise ValueError("signal: `energies` returned a negative energy")
    return energies


def drawn_energies(
    signal: Signal,
    rng: Generator,
    trials: int,
    cut: Cut,
    gate: Callable[[slice], Bool] | None = None,
) -> Real:
    """The same from whole waveforms. `gate(rows)` is a mask of the samples that are sent."""
    edges = cut.edges
    samples = int(edges[-1])
    step = max(1, _CACHED_SAMPLES // samples)
    energies = np.empty((trials, len(edges) - 1))
    for start in range(0, trials, step):
        rows = slice(start, min(start + step, trials))
        sent = waveforms(signal, rng, rows.stop - start, samples, cut.real)
        if gate:
            sent = sent * gate(rows)
        energies[rows] = np.add.reduceat(power(cut.arranged(sent)), edges[:-1], axis=1)
    return energies


def from_bank(self: Any, rng: Generator, trials: int, edges: Int, real: bool) -> Real:
    """‖s‖² in each window, (trials, windows), from a bank of 4,096 waveforms that is made once."""
    if not is_built_in(self) or np.isfinite(available(self)):  # a subclass may be mutable
        return drawn_energies(self, rng, trials, Cut(edges, real))
    bank = _bank(self, *Cut(edges, real).key)
    # The bank's own sampling error would otherwise shift every SNR alike.
    return bank[rng.integers(_BANK_SIZE, size=trials)] * (edges[-1] * _BANK_SIZE / bank.sum())


@lru_cache(maxsize=64)
def _bank(signal: Signal, edges: tuple[int, ...], real: bool, is_spectral: bool) -> Real:
    cut = Cut(np.array(edges), real, is_spectral)
    return drawn_energies(signal, Streams(0).rng("bank"), _BANK_SIZE, cut)
