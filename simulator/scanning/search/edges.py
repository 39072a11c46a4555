"""A box's first and last sample, from the power in its own band."""

from __future__ import annotations

import math

import numpy as np

from simulator.core.arrays import Complex, Real
from simulator.core.compiled import kernel
from simulator.scanning.search.boxes import Box
from simulator.scanning.search.floor import Floor
from simulator.scanning.search.spectrograms import Spectrogram

_HOPS = 8
"""The length of the excerpt around an edge. Its first and last hop are tapered."""
_REACH = _HOPS // 2 - 1
_FINER = _HOPS // 2
"""An excerpt has so many bins for each column."""
_LEAST_STEPS = 32 * _HOPS
_SHARP_COLUMNS = 24
_RAMP = 6
_CARRIER = 20


class Edges:
    def __init__(self, spectrogram: Spectrogram, floor: Floor) -> None:
        self.spectrogram = spectrogram
        hop = spectrogram.hop
        ramp = np.hanning(2 * hop)[:hop]
        self.taper = np.r_[ramp, np.ones((_HOPS - 2) * hop), ramp[::-1]].astype(np.float32)
        units = floor.trust / floor.level / len(self.taper)
        self.whitening = np.repeat(np.sqrt(units), _FINER).astype(np.float32)

    def of(self, box: Box) -> tuple[int, int]:
        """Its (start, stop) in samples."""
        hop = self.spectrogram.hop
        length = self.spectrogram.length
        start = box.start * hop + hop // 2
        stop = box.stop * hop + hop // 2
        band, columns = self._band(box, start, stop)
        level = 1 + box.power / columns
        bar = max(math.log(level) / (1 - 1 / level), level / _RAMP)
        first, last = _likeliest_span(band, columns * _FINER, box.rows, level, bar)
        if first < last:
            steps = band.shape[-1] // _HOPS
            start, stop = (start - _REACH * hop + step * hop // steps for step in (first, last))
        # What is on as the recording starts or ends cannot be timed in its first half window.
        if box.start == 0 and (start < hop or not box.splatters):
            start = 0
        if box.stop == self.spectrogram.rows and (stop > length - hop or not box.splatters):
            stop = length
        start = min(max(start, 0), length - 1)
        return start, max(min(stop, length), start + 1)

    def _band(self, box: Box, *middles: int) -> tuple[Complex, int]:
        """(excerpts, receivers, steps) around these samples, and the columns that they hold."""
        from scipy.fft import fft, ifft

        spectrogram = self.spectrogram
        half = len(self.taper) // 2
        iq = np.array([spectrogram.samples(middle - half, middle + half) for middle in middles])
        iq *= self.taper
        # A strong signal can spare some SNR for a wider filter, whose edges are sharper.
        wider = max(int(min(_SHARP_COLUMNS - box.columns, box.power / 8) / 2), 0)
        low = max(box.low - wider, 0)
        high = min(box.high + wider, spectrogram.columns)
        lowest = half - spectrogram.columns * _FINER - _FINER // 2
        bins = np.arange(low * _FINER, high * _FINER)
        spectra = fft(iq, overwrite_x=True).take(lowest + bins, axis=-1)
        spectra *= self.whitening[low * _FINER : high * _FINER]
        if box.rows < 2 * _REACH and box.columns > 2 * _SHARP_COLUMNS:
            # A carrier that it crosses must not outweigh a brief, wide burst.
            spectra[np.abs(spectra) ** 2 > _CARRIER * (1 + box.level)] = 0
        steps = min(max(1 << (len(bins) - 1).bit_length(), _LEAST_STEPS), 2 * half)
        return ifft(spectra, steps, norm="forward"), high - low


@kernel
def _likeliest_span(
    band: Complex, bins: int, rows: int, level: float, bar: float
) -> tuple[int, int]:
    """The run of steps in which the power exceeds `bar`, from the reach before the box's start."""
    receivers = band.shape[1]
    steps = band.shape[2] // _HOPS
    count = 2 * _REACH * steps
    skipped = max(rows * steps - count, 0)
    total = min(rows * steps, count) + count
    evidence: Real = np.empty(total)
    for index in range(total):
        is_end = index >= count
        place = index - (total - count if is_end else 0)
        power = 0.0
        for receiver in range(receivers):
            value = band[int(is_end), receiver, steps + place]
            power += (value.real**2 + value.imag**2) / (receivers * bins)
        # Beyond the box, a neighbour must not outweigh the gap before it.
        beyond = max(count // 2 - index, index - (total - count // 2))
        most = (
            1.3 * bar if beyond > steps else max(2 * bar, 8) if beyond > steps // 2 else 8 * level
        )
        evidence[index] = min(power, most) - bar
    if rows * steps >= count:  # its middle is certainly part of it
        evidence[count - 1 : count + 1] += 8 * level * total
    first = last = opened = 0
    score = best = 0.0
    for index in range(total):
        score += evidence[index]
        if score <= 0:
            score = 0.0
            opened = index + 1
        elif score > best:
            best = score
            first, last = opened, index + 1
    return first, last + skipped
