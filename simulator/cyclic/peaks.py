"""FAM's profile on the CPU, with a channel on each vector lane. No plane is ever kept."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Complex, Real
from simulator.core.compiled import helper, lean_kernel, times
from simulator.core.fourier import Transform, bin_of, split
from simulator.core.lanes import (
    WIDTH,
    Lanes,
    complex_buffer,
    complexes,
    groups_of,
    load,
    max_across,
    paired,
    real_buffer,
    squared,
    store,
)

_transform_of = lru_cache(maxsize=4)(Transform.of)


class _Plan(NamedTuple):
    """The tables of one size of transform."""

    taper: Real
    roots: Complex
    """Of the first transform."""
    channels: Real
    """0, 1, 2 and so on, for the lanes to tell which channel is theirs."""
    transform: Transform


class _Room(NamedTuple):
    padded: Complex
    filters: Real
    spectra: Real
    """(blocks, real and imaginary part, channels), where the first half follows once more."""
    products: Real


def peaks_and_density(windows: Complex, gains: Real, taper: Real, blocks: int) -> tuple[Real, Real]:
    """Squared magnitudes: the largest of each diagonal (windows, lag, bin), and those at α = 0."""
    size = len(taper)
    filled = groups_of(size) * WIDTH
    roots = np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64)
    plan = _Plan(taper, roots, np.arange(filled, dtype=np.float32), _transform_of(blocks))
    spectra = real_buffer((blocks, 2, groups_of(size) + groups_of(size // 2)), np.float32)
    room = _Room(
        np.zeros(blocks * size // 4 + size, np.complex64),
        complex_buffer((size,), np.float32),
        spectra.reshape(blocks, 2, -1),
        complex_buffer((blocks,), np.float32),
    )
    peaks = np.zeros((len(windows), size, blocks // 4), np.float32)
    density = np.empty((len(windows), 2, filled), np.float32)
    _analyze(np.ascontiguousarray(windows), gains, plan, room, peaks, density)
    return peaks, density[..., size // 2 : size].reshape(-1, size)


@lean_kernel
def _analyze(
    windows: Complex, gains: Real, plan: _Plan, room: _Room, peaks: Real, density: Real
) -> None:
    size = len(plan.taper)
    padded = room.padded.view(np.float32)
    for window in range(len(windows)):
        parts = windows[window].view(np.float32)
        gain = gains[window]
        for n in range(len(parts)):
            padded[n] = parts[n] * gain
        for first in range(0, size, WIDTH):
            _demodulate(plan, room, first)
        for first in range(0, size, WIDTH):
            for lag in range(1, size // 2):
                _correlate(plan, room, first, lag, peaks[window])
            _correlate_opposite(plan, room, first, peaks[window], density[window])


@helper
def _demodulate(plan: _Plan, room: _Room, first: int) -> None:
    """The envelopes of the channels from `first` on. A direct sum costs little beside the rest."""
    size = len(plan.taper)
    hop = size // 4
    weights = complexes(room.filters)
    # A channel's phase at the start of a block repeats after four blocks.
    for phase in range(4):
        for n in range(size):
            for lane in range(WIDTH):
                weight = times(plan.taper[n], plan.roots[(first + lane) * (n + phase * hop) % size])
                room.filters[n, 0, lane], room.filters[n, 1, lane] = weight.real, weight.imag
        for block in range(phase, len(room.spectra), 4):
            frame = room.padded[block * hop :]
            envelope = 0j
            for n in range(size):
                envelope += weights[n] * frame[n]
            _put(room.spectra, block, first, envelope)
            if first < size // 2:
                _put(room.spectra, block, first + size, envelope)


@helper
def _put(spectra: Real, block: int, first: int, channels: Lanes) -> None:
    store(spectra[block, 0], first, channels.real)
    store(spectra[block, 1], first, channels.imag)


@helper
def _channels(spectra: Real, block: int, first: int) -> Lanes:
    return paired(load(spectra[block, 0], first), load(spectra[block, 1], first))


@helper
def _correlate(plan: _Plan, room: _Room, first: int, lag: int, peaks: Real) -> None:
    """Channel k meets k + lag. Pairs that wrap around mirror diagonal size − lag."""
    size = len(plan.taper)
    bins = peaks.shape[1]
    pairs = complexes(room.products)
    for block in range(len(pairs)):
        lower = _channels(room.spectra, block, first)
        pairs[block] = _channels(room.spectra, block, first + lag) * np.conj(lower)
    split(pairs, plan.transform)
    is_direct = _among(plan, first, 0, size - lag)
    is_wrapped = _among(plan, first, size - lag, size)
    for index in range(bins + 1):
        magnitudes = squared(bin_of(pairs, plan.transform, index - bins // 2))
        if index < bins:
            _raise(peaks[lag], index, magnitudes * is_direct)
        if index:
            _raise(peaks[size - lag], bins - index, magnitudes * is_wrapped)


@helper
def _correlate_opposite(plan: _Plan, room: _Room, first: int, peaks: Real, density: Real) -> None:
    """At half the size the upper channels would repeat the pairs of the lower ones.

    Their lanes serve lag 0 instead, whose products are real, so that two fit in one transform.
    """
    half = len(plan.taper) // 2
    middle = peaks.shape[1] // 2
    pairs = complexes(room.products)
    is_lower = _among(plan, first, 0, half)
    is_upper = _among(plan, first, half, 2 * half)
    for block in range(len(pairs)):
        own = _channels(room.spectra, block, first)
        opposite = _channels(room.spectra, block, first + half)
        powers = paired(squared(own), squared(opposite))
        pairs[block] = opposite * np.conj(own) * is_lower + powers * is_upper
    split(pairs, plan.transform)
    for index in range(middle):
        above = bin_of(pairs, plan.transform, index)
        below = bin_of(pairs, plan.transform, -index)
        _raise(peaks[half], middle + index, squared(above) * is_lower)
        _raise(peaks[half], middle - index, squared(below) * is_lower)
        twice = np.maximum(squared(above + np.conj(below)), squared(above - np.conj(below)))
        _raise(peaks[0], middle + index, 0.25 * twice * is_upper)
    _raise(peaks[half], 0, squared(bin_of(pairs, plan.transform, -middle)) * is_lower)
    powers = bin_of(pairs, plan.transform, 0)
    store(density[0], first, powers.imag * powers.imag)
    store(density[1], first, powers.real * powers.real)


@helper
def _among(plan: _Plan, first: int, start: int, stop: int) -> Lanes:
    """1 in the lanes whose channels lie in that range, and 0 in the others."""
    channels = load(plan.channels, first)
    return np.minimum(np.maximum(np.minimum(channels + 1 - start, stop - channels), 0), 1)


@helper
def _raise(peaks: Real, index: int, magnitudes: Lanes) -> None:
    peaks[index] = max(peaks[index], max_across(magnitudes))
