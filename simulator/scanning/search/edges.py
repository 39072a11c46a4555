"""A box's first and last sample, from the power in its own band."""

from __future__ import annotations

import math

import numpy as np

from simulator.core.arrays import Real, power
from simulator.scanning.search.boxes import Box
from simulator.scanning.search.floor import Floor
from simulator.scanning.search.spectrograms import Spectrogram

_HOPS = 8
"""The length of the excerpt around an edge. Its first and last hop are tapered."""
_REACH = _HOPS // 2 - 1
_SHARP_COLUMNS = 24
_RAMP = 6
_CARRIER = 20


class Edges:
    def __init__(self, spectrogram: Spectrogram, floor: Floor) -> None:
        self.spectrogram = spectrogram
        hop = spectrogram.hop
        ramp = np.hanning(2 * hop)[:hop]
        self.taper = np.r_[ramp, np.ones((_HOPS - 2) * hop), ramp[::-1]].astype(np.float32)
        self.whitening = np.repeat(np.sqrt(floor.trust / floor.level), _HOPS // 2)

    def of(self, box: Box) -> tuple[int, int]:
        """Its (start, stop) in samples."""
        hop = self.spectrogram.hop
        length = len(self.spectrogram.recording)
        start = box.start * hop + hop // 2
        stop = box.stop * hop + hop // 2
        first = self._evidence(box, start, inwards=1)
        last = self._evidence(box, stop, inwards=-1)
        steps = len(first) // (2 * _REACH)
        if box.rows < 2 * _REACH:
            evidence = np.append(first, last[len(last) - box.rows * steps :])
            skipped = 0
        else:  # the middle is certainly part of it
            evidence = np.append(first, last)
            evidence[len(first) - 1 : len(first) + 1] += np.abs(evidence).sum()
            skipped = (box.rows - 2 * _REACH) * hop
        totals = np.append(0, np.cumsum(evidence, dtype=float))
        end = int(np.argmax(totals - np.minimum.accumulate(totals)))
        if end:
            origin = start - _REACH * hop
            start = origin + int(np.argmin(totals[:end])) * hop // steps
            stop = origin + skipped + end * hop // steps
        # What is on as the recording starts or ends cannot be timed in its first half window.
        start = 0 if box.start == 0 and (start < hop or not box.splatters) else max(start, 0)
        runs_on = box.stop == self.spectrogram.rows
        if runs_on and (stop > length - hop or not box.splatters):
            stop = length
        return min(start, length - 1), max(min(stop, length), start + 1)

    def _evidence(self, box: Box, middle: int, inwards: int) -> Real:
        """Around a sample, the power in the box's band less what makes signal and noise even."""
        from scipy.fft import fft, ifft

        spectrogram = self.spectrogram
        half = len(self.taper) // 2
        iq = spectrogram.samples(middle - half, middle + half) * self.taper
        # A strong signal can spare some SNR for a wider filter, whose edges are sharper.
        wider = int(min(_SHARP_COLUMNS - box.columns, box.power / 8) / 2)
        low = max(box.low - max(wider, 0), 0)
        high = min(box.high + max(wider, 0), spectrogram.columns)
        fine = _HOPS // 2
        bins = np.arange(low * fine, high * fine)
        whitening = self.whitening[bins]
        shift = half - spectrogram.columns * fine - fine // 2
        spectra = fft(iq, overwrite_x=True)[:, bins + shift] * whitening
        if box.rows < 2 * _REACH and box.columns > 2 * _SHARP_COLUMNS:
            # A carrier that it crosses must not outweigh a brief, wide burst.
            spectra[power(spectra) > _CARRIER * (1 + box.level) * 2 * half] = 0
        size = max(2 ** math.ceil(math.log2(len(bins))), 32 * _HOPS)
        powers = power(ifft(spectra, min(size, 2 * half), norm="forward")).mean(axis=0)
        powers /= 2 * half * len(bins)
        level = 1 + box.power / (high - low)
        bar = max(math.log(level) / (1 - 1 / level), level / _RAMP)
        steps = len(powers) // _HOPS
        powers = powers[steps:-steps]
        # Beyond the box, a neighbour must not outweigh the gap before it.
        beyond = powers[::inwards][: _REACH * steps - steps // 2]
        np.minimum(beyond, max(2 * bar, 8), out=beyond)
        far = beyond[: (_REACH - 1) * steps]
        np.minimum(far, 1.3 * bar, out=far)
        return np.minimum(powers, 8 * level) - bar
