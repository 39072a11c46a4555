"""All that a covariance needs to know of several waveforms S: a root L of S Sᴴ in each window."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from simulator.core import covariance
from simulator.core.arrays import Bool, Complex, power
from simulator.core.models import is_built_in
from simulator.core.randomness import Streams
from simulator.recordings.replay import available
from simulator.signals.drawing import (
    Cut,
    Signal,
    drawn_energies,
    energies_in,
    has_peak_snr,
    waveforms,
)

_BANK_WAVEFORMS = 8192
_CACHED_SAMPLES = 2**18


def roots(signals: tuple[Signal, ...], rng: Generator, trials: int, cut: Cut) -> Complex:
    """(trials, windows, signals, signals). Built-in signals come from a bank that is made once."""
    if len(signals) == 1:
        return np.sqrt(energies_in(cut, signals[0], rng, trials))[..., None, None]
    if not is_built_in(signals) or np.isfinite(min(map(available, signals))):
        return drawn_roots(signals, rng, trials, cut)
    bank = _bank(cast(Any, signals), *cut.key)
    return bank[rng.integers(len(bank), size=trials)]


def drawn_roots(
    signals: tuple[Signal, ...],
    rng: Generator,
    trials: int,
    cut: Cut,
    gate: Callable[[int, slice], Bool] | None = None,
) -> Complex:
    """The same from whole waveforms. `gate(signal, rows)` masks the samples that are sent."""
    if len(signals) == 1:
        mask = (lambda rows: gate(0, rows)) if gate else None
        return np.sqrt(drawn_energies(signals[0], rng, trials, cut, mask))[..., None, None]
    edges = cut.edges
    samples = int(edges[-1])
    step = max(1, _CACHED_SAMPLES // (samples * len(signals)))
    products = []
    for start in range(0, trials, step):
        rows = slice(start, min(start + step, trials))
        sent = [waveforms(one, rng, rows.stop - start, samples, cut.real) for one in signals]
        if gate:
            sent = [waveform * gate(place, rows) for place, waveform in enumerate(sent)]
        products.append(covariance.of_windows(cut.arranged(np.stack(sent, axis=1)), edges))
    grams = np.concatenate(products) * np.diff(edges)[:, None, None]
    return covariance.root(grams)


@lru_cache(maxsize=16)
def _bank(
    signals: tuple[Signal, ...], edges: tuple[int, ...], real: bool, is_spectral: bool
) -> Complex:
    size = _BANK_WAVEFORMS // len(signals)
    bank = drawn_roots(
        signals, Streams(0).rng("bank"), size, Cut(np.array(edges), real, is_spectral)
    )
    # The bank's own sampling error would otherwise shift every SNR alike.
    energies = power(bank).sum(axis=(1, 3)).mean(axis=0)
    is_by_peak = [has_peak_snr(signal) for signal in signals]
    return bank * np.where(is_by_peak, 1, np.sqrt(edges[-1] / energies))[:, None]
