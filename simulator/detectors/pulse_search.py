"""The strongest cell, chirp and pulse train in a spectrogram."""

from __future__ import annotations

import numpy as np

from simulator.core.arrays import Complex, Int, Real
from simulator.core.compiled import helper, lean_kernel
from simulator.core.lanes import squared

MEASURES = 3
_FRAMES_FOR_MEDIAN = 512
_CLIP = 6
"""Times the median: above that, a cell adds no more to its frequency's level."""
_CLIPPED_MEAN = 1 - 2.0**-_CLIP
_SEED = 6.5
"""Noise exceeds this in one cell of 700. A train is followed from any two cells that do."""
_MOST_SEEDS = 4096
_MOST_PARTNERS = 64
_PULSE_POWER = 6.0
"""Over the noise in its cell: that of the weakest pulses which a train can make up for."""
_TRUSTED = 4.0
"""A cell above this corrects the spacing."""
_GIVE_UP = 10.0
_SLOPES = np.array([0.5, 0.75, 1.1, 1.6, 2.2])
"""Of chirps, in bins for each frame. Faster ones show in a smaller size, and slower in a larger."""
_CHIRP_FRAMES = 10
_TINY = 1e-30


def search(windows: Complex, size: int, period_samples: tuple[int, int]) -> Real:
    """(windows, MEASURES), in frames of this size that overlap by half."""
    from scipy import fft

    hop = size // 2
    taper = np.sin(np.pi * (np.arange(size, dtype=np.float32) + 0.5) / size)
    periods = np.array([max(period_samples[0] // hop, 4), period_samples[1] // hop + 1])
    reach = np.arange(-_CHIRP_FRAMES // 2, _CHIRP_FRAMES // 2 + 1)
    tracks = np.rint(np.r_[_SLOPES, -_SLOPES][:, None] * reach).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(windows, size, axis=1)[:, ::hop]
    spectra = fft.fft((frames * taper).astype(np.complex64, copy=False), overwrite_x=True)
    some = np.abs(spectra[:, :: 1 + spectra.shape[1] // _FRAMES_FOR_MEDIAN]) ** 2
    ceilings = _CLIP * np.median(some, axis=1)
    room = (np.empty(spectra.shape[1:], np.float32), np.empty((size, _MOST_SEEDS + 1), int))
    found = np.zeros((len(windows), MEASURES))
    _search(spectra, ceilings, periods, tracks, np.empty(size, np.float32), *room, found)
    return found


@lean_kernel
def _search(
    spectra: Complex,
    ceilings: Real,
    periods: Int,
    tracks: Int,
    levels: Real,
    cells: Real,
    seeds: Int,
    found: Real,
) -> None:
    for window in range(len(spectra)):
        _normalise(spectra[window], ceilings[window], levels, cells)
        found[window, 0] = _find_seeds(cells, seeds)
        for frequency in range(cells.shape[1]):
            own = seeds[frequency, 1 : 1 + seeds[frequency, 0]]
            for frame in own:
                found[window, 1] = max(found[window, 1], _chirp(cells, frame, frequency, tracks))
            found[window, 2] = max(found[window, 2], _best_train(cells, frequency, own, periods))


@helper
def _normalise(spectra: Complex, ceilings: Real, levels: Real, cells: Real) -> None:
    """Powers over the level of their frequency, which pulses hardly raise."""
    frames, size = cells.shape
    for frequency in range(size):
        levels[frequency] = 0
    for frame in range(frames):
        for frequency in range(size):
            cells[frame, frequency] = squared(spectra[frame, frequency])
            levels[frequency] += min(cells[frame, frequency], ceilings[frequency])
    for frequency in range(size):
        levels[frequency] = frames * _CLIPPED_MEAN / (levels[frequency] + _TINY)
    for frame in range(frames):
        for frequency in range(size):
            cells[frame, frequency] *= levels[frequency]


@helper
def _find_seeds(cells: Real, seeds: Int) -> float:
    """Leave each frequency's count and frames in `seeds`, and return the strongest cell."""
    frames, size = cells.shape
    strongest = 0.0
    for frequency in range(size):
        seeds[frequency, 0] = 0
    for frame in range(frames):
        for frequency in range(size):
            value = cells[frame, frequency]
            if value < min(strongest, _SEED):
                continue
            strongest = max(strongest, value)
            is_peak = _best_near(cells, frame, frequency) == frame
            if is_peak and value > _SEED and seeds[frequency, 0] < _MOST_SEEDS:
                seeds[frequency, 0] += 1
                seeds[frequency, seeds[frequency, 0]] = frame
    return strongest


@helper
def _best_near(cells: Real, frame: int, frequency: int) -> int:
    best = frame
    for other in (max(frame - 1, 0), min(frame + 1, len(cells) - 1)):
        if cells[other, frequency] > cells[best, frequency]:
            best = other
    return best


@helper
def _chirp(cells: Real, frame: int, frequency: int, tracks: Int) -> float:
    """The best evidence along a straight line through this cell."""
    frames, size = cells.shape
    best = 0.0
    for track in tracks:
        total = 0.0
        for step in range(len(track)):
            time = frame + step - len(track) // 2
            if 0 <= time < frames and abs(track[step]) <= size // 2:
                total += min(cells[time, (frequency + track[step]) & (size - 1)], 3 * _SEED) - 1
        best = max(best, total)
    return best


@helper
def _best_train(cells: Real, frequency: int, seeds: Int, periods: Int) -> float:
    """The log likelihood ratio of the best train at one frequency."""
    best = 0.0
    for place, first in enumerate(seeds):
        for second in seeds[place + 1 : place + 1 + _MOST_PARTNERS]:
            if second - first > periods[1]:
                break
            if second - first >= periods[0]:
                pair = _evidence(cells[first, frequency]) + _evidence(cells[second, frequency])
                later = _followed(cells, frequency, first, second)
                best = max(best, pair + later + _followed(cells, frequency, second, first))
    return best


@helper
def _followed(cells: Real, frequency: int, first: int, second: int) -> float:
    """The most evidence that further pulses add, going on from `first` through `second`."""
    period = float(second - first)
    total = best = 0.0
    pulses = 2
    while total > best - _GIVE_UP:
        expected = round(first + pulses * period)
        if not 0 <= expected < len(cells):
            break
        frame = _best_near(cells, expected, frequency)
        total += _evidence(cells[frame, frequency]) - np.log(3)
        best = max(best, total)
        if cells[frame, frequency] > _TRUSTED:
            period = (frame - first) / pulses
        pulses += 1
    return best


@helper
def _evidence(cell: float) -> float:
    """About ln I₀(2√(P·cell)) − P, the log likelihood ratio of a pulse of power P."""
    return 0.93 * 2 * np.sqrt(_PULSE_POWER * cell) - _PULSE_POWER - 1.3
