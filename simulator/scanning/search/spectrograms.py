"""Power in rows of time and columns of frequency, from samples or from a log of sweeps."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from simulator.core.arrays import Complex, Int, Real, power, to_db
from simulator.core.compiled import kernel
from simulator.recordings import Recording
from simulator.recordings.bands import to_hz

_ROWS_AT_ONCE = 128
_GAIN_FRAMES = 64
_CELLS_FOR_A_LOOK = 2.1
"""Hann windows that overlap by half give this many cells for each independent one."""


class Cells(Protocol):
    """What the search reads. A cell is 0 where the receiver dropped out, and NaN if missing."""

    rows: int
    columns: int
    hop: int
    """The samples from one row to the next. In a log a sweep counts as one sample."""
    length: int
    looks: float
    """How many independent powers one cell of noise is worth."""
    line_columns: float
    """A pure tone is no wider than this."""
    least_excess: float
    """The share of the floor that an emission must add, since no floor is known exactly."""
    has_splatter: bool
    dc: int | None
    """The column of the centre frequency."""

    own_bins: Real | None
    """The (low, high) of each column in Hz, if results must keep them."""

    def read(self, start: int, stop: int) -> Real: ...

    def time(self, samples: Int) -> Real:
        """In seconds, or in samples if the rate is unknown."""

    def hz(self, low: Real, high: Real) -> tuple[Real, Real]:
        """The frequencies of edges that are given in columns."""

    def decibels(self, cells: Real) -> Real:
        """On the recording's own scale."""


class Spectrogram:
    """Hann windows that overlap by half. Receivers add up, each in units of its own noise."""

    line_columns = 3.0
    least_excess = 0.25
    has_splatter = True
    own_bins: Real | None = None

    def __init__(self, recording: Recording, bins: int, gains: Real | None = None) -> None:
        self.recording = recording
        self.bins = bins
        self.length = len(recording)
        self.hop = bins // 2
        self.rows = max(len(recording) // self.hop - 1, 0)
        # The spectrum of real samples is symmetric, so its upper half tells all.
        self.columns = bins if np.iscomplexobj(recording[:1].iq) else bins // 2
        self.dc: int | None = self.columns - bins // 2
        self.looks = recording.channels / _CELLS_FOR_A_LOOK
        self.window = np.hanning(bins + 1)[:-1] / np.sqrt(3 * bins / 8)
        self.gains = self._gains() if gains is None else gains

    def time(self, samples: Int) -> Real:
        return samples / (self.recording.sample_rate_hz or 1)

    def hz(self, low: Real, high: Real) -> tuple[Real, Real]:
        cycles = 0.5 - (self.columns + 0.5 - np.array([low, high])) / self.bins
        cycles = np.maximum(cycles, 0.5 - self.columns / self.bins)
        cycles[1, high >= self.columns] = 0.5
        low_hz, high_hz = to_hz(self.recording, cycles)
        return low_hz, high_hz

    def decibels(self, cells: Real) -> Real:
        """In dBFS, such that a tone reads its own power."""
        scale = np.mean(self.gains.astype(float) ** -2) / self.window.sum() ** 2
        return to_db(np.where(cells > 0, cells * scale, np.nan))

    def samples(self, start: int, stop: int) -> Complex:
        """(receivers, samples) in units of each one's noise, with zeros beyond the recording."""
        iq = self._iq(max(start, 0), min(stop, self.length)) * self.gains[:, None]
        before = max(-start, 0)
        after = stop - start - before - iq.shape[1]
        return np.pad(iq, ((0, 0), (before, after))) if before or after else iq

    def read(self, start: int, stop: int) -> Real:
        from scipy.fft import fft

        cells = np.zeros((stop - start, self.columns), np.float32)
        # Alternating signs put the lowest frequency first.
        taper = self.window * (-1) ** np.arange(self.bins) / np.sqrt(len(self.gains))
        tapers = np.repeat(self.gains[:, None] * taper, 2, axis=1).astype(np.float32)
        dropped = np.zeros(stop - start + 1, bool)
        for first in range(0, stop - start, _ROWS_AT_ONCE):
            rows = cells[first : first + _ROWS_AT_ONCE]
            offset = (start + first) * self.hop
            piece = self._iq(offset, offset + (len(rows) + 1) * self.hop)
            for iq, weights in zip(piece.astype(np.complex64, copy=False), tapers, strict=True):
                frames = _frames(iq.view(np.float32), weights, dropped[first:])
                spectra = fft(frames.view(np.complex64), overwrite_x=True)
                _add_power(rows, spectra.view(np.float32))
        # The half beside a dropout holds a part of it, and so a click.
        cells[np.convolve(dropped, np.ones(4, bool))[2:-2]] = 0
        return cells

    def _iq(self, start: int, stop: int) -> Complex:
        first = self.recording.start
        return np.ascontiguousarray(self.recording.source.read(first + start, first + stop))

    def _gains(self) -> Real:
        from scipy.fft import fft

        gains = np.ones(self.recording.channels, np.float32)
        if not self.rows:
            return gains
        starts = np.unique(np.linspace(0, len(self.recording) - self.bins, _GAIN_FRAMES, dtype=int))
        frames = np.stack([self.recording[start : start + self.bins].iq for start in starts], 1)
        for receiver, cells in enumerate(power(fft(frames * self.window))):
            if cells.any():
                noise = np.quantile(cells[cells.any(axis=1)], 0.25) / -np.log(0.75)
                gains[receiver] = max(noise, 1e-12 * cells.mean()) ** -0.5
        return gains


@kernel
def _frames(pairs: Real, taper: Real, dropped: np.ndarray) -> Real:
    """Tapered frames of interleaved I and Q. Marks the half frames that hold only zeros."""
    half = len(taper) // 2
    frames = np.empty((len(pairs) // half - 1, len(taper)), np.float32)
    for row in range(len(frames) + 1):
        values = pairs[row * half : (row + 2) * half]
        zeros = 0
        while zeros < half and values[zeros] == 0:
            zeros += 1
        dropped[row] |= zeros == half
        if row < len(frames):
            for index in range(len(taper)):
                frames[row, index] = values[index] * taper[index]
    return frames


@kernel
def _add_power(cells: Real, pairs: Real) -> None:
    """Add the power of as many of the last bins as there are columns."""
    for row in range(len(cells)):
        kept = pairs[row, pairs.shape[1] - 2 * cells.shape[1] :]
        for column in range(cells.shape[1]):
            cells[row, column] += kept[2 * column] ** 2 + kept[2 * column + 1] ** 2
