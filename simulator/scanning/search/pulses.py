"""The finest resolution in time: pulses so short that a window of the spectrogram dilutes them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from simulator.core.arrays import Bool, Real, power, runs
from simulator.core.compiled import kernel
from simulator.scanning.search.floor import Floor
from simulator.scanning.search.spectrograms import Spectrogram
from simulator.scanning.search.tiles import measured_threshold

_CELL = 16
_CONTEXT = 256
"""A cell is compared with the median of this many."""
_PIECE = 64 * _CONTEXT * _CELL
_CLIP = 8
"""No sample counts for more than this over the median, so impulses of noise are not pulses."""
_BARS = {1: 5.5, 4: 3.5, 16: 2.5}
"""The mean that so many cells must exceed, in any noise."""
_OCCUPIED = 0.95


def pulses(spectrogram: Spectrogram, covered: Bool) -> Iterator[tuple[int, int]]:
    """The (start, stop) of each in samples, outside the hops that are `covered`."""
    length = len(spectrogram.recording)
    count = -(-length // _PIECE)
    cuts = np.arange(count + 1) * (length // _CELL) // count * _CELL
    for offset, end in pairwise(cuts.tolist() if length >= _CONTEXT * _CELL else []):
        rows = np.arange(offset, end, _CELL) // spectrogram.hop
        if np.count_nonzero(~covered[rows]) < _CONTEXT:
            continue
        iq = np.ascontiguousarray(spectrogram.samples(offset, end))
        levels = _levels(iq.astype(np.complex64, copy=False).view(np.float32))
        levels[covered[rows]] = 0
        passes = _passes(levels)
        if not passes.any():
            continue
        raised = np.convolve(levels, np.ones(3) / 3, "same") > 2
        for start, stop in runs(raised | passes).tolist():
            if passes[start:stop].any():
                yield offset + start * _CELL, offset + stop * _CELL


def _passes(levels: Real) -> Bool:
    """The cells in the middle of a run that stands above what this receiver's noise reaches."""
    totals = np.append(0, np.cumsum(levels, dtype=float))
    passes = np.zeros(len(levels), bool)
    for cells, bar in _BARS.items():
        means = (totals[cells:] - totals[:-cells]) / cells
        if means.max(initial=0) > bar:
            bar = max(bar, measured_threshold(means[means > 0][::3]))
            passes[cells // 2 : cells // 2 + len(means)] |= means > bar
    return passes


def pulse_band(
    spectrogram: Spectrogram, floor: Floor, start: int, stop: int
) -> tuple[int, int, float]:
    """The columns that hold most of a pulse's power, and its level above the floor in them."""
    from scipy.fft import fft

    iq = spectrogram.samples(start, stop)
    window = np.hanning(stop - start + 2)[1:-1] ** 0.5
    size = spectrogram.bins * -(-(stop - start) // spectrogram.bins)
    spectrum = np.fft.fftshift(power(fft(iq * window, size)).mean(axis=0)) / (window**2).sum()
    spectrum = spectrum.reshape(spectrogram.bins, -1).mean(axis=1)[-spectrogram.columns :]
    excess = (spectrum / floor.level - 1) * (floor.trust > 0.5)
    totals = np.maximum.accumulate(np.cumsum(excess))
    shares = np.array([1 - _OCCUPIED, 1 + _OCCUPIED]) / 2
    low, high = np.searchsorted(totals, totals[-1] * shares)
    return int(low), int(high) + 1, float(excess[low : high + 1].mean())


@kernel
def _levels(pairs: Real) -> Real:
    """Each cell's power over that of its surroundings, without DC."""
    cells = pairs.shape[1] // (2 * _CELL)
    levels = np.zeros(cells, np.float32)
    contexts = max(cells // _CONTEXT, 1)
    powers = np.empty(2 * _CONTEXT * _CELL, np.float32)
    for context in range(contexts):
        first, last = context * cells // contexts, (context + 1) * cells // contexts
        count = (last - first) * _CELL
        powers[:count] = 0
        for receiver in range(len(pairs)):
            values = pairs[receiver, 2 * first * _CELL : 2 * last * _CELL]
            real = imaginary = np.float32(0)
            for index in range(count):
                real += values[2 * index]
                imaginary += values[2 * index + 1]
            real /= np.float32(count)
            imaginary /= np.float32(count)
            for index in range(count):
                powers[index] += (values[2 * index] - real) ** 2
                powers[index] += (values[2 * index + 1] - imaginary) ** 2
        eighths = np.empty(8, np.float32)
        for eighth in range(8):
            eighths[eighth] = powers[eighth * count // 8 : (eighth + 1) * count // 8].mean()
        usual = np.median(eighths)
        clip = np.float32(_CLIP * usual)
        for cell in range(last - first if usual > 0 else 0):
            total = np.float32(0)
            for index in range(_CELL):
                total += min(powers[cell * _CELL + index], clip)
            levels[first + cell] = total / (_CELL * usual)
    return levels
