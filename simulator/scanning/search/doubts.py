"""Signs that what looks like the floor is a signal that fills the band."""

from __future__ import annotations

import numpy as np

from simulator.core.arrays import Real, power
from simulator.scanning.blocks import lowest_mode
from simulator.scanning.search.floor import Floor
from simulator.scanning.search.shape import averaged, floor_under, smoothed
from simulator.scanning.search.spectrograms import Spectrogram

_QUIET_ROWS = 9
_SPLATTERS = 1000
_LEAST_CYCLES = 24
_LEAST_RIPPLE = 0.04
_REGULAR = 0.3
_EXCERPTS = 16
_GAUSSIAN = 0.9
_FEW_VALUES = 16
_ADVICE = "Give a quiet recording of this receiver as noise, or record a wider band"


def doubt(cells: Real, idle: Real, floor: Floor, spectrogram: Spectrogram) -> str | None:
    """Why signal and floor cannot be told apart, if so."""
    if _has_ripple(cells[cells.any(axis=1)], floor):
        sign = "has the regular ripple of subcarriers"
    elif _is_steadier_than_noise(idle, floor, spectrogram):
        sign = "has a steadier envelope than noise"
    else:
        return None
    return f"the floor {sign}, so a signal seems to fill the band. {_ADVICE}"


def _has_ripple(cells: Real, floor: Floor) -> bool:
    """Pilots and a cyclic prefix ripple the whole spectrum. A comb of spurs is too thin for it."""
    totals = np.log(averaged(cells @ np.float32(1 / (floor.level + floor.excess)), _QUIET_ROWS))
    spectrum = cells[totals <= lowest_mode(totals, 0.02)[1]].mean(axis=0) + 1e-30
    level, hidden = floor_under(spectrum, 0, is_quiet=False)
    seen = ~(hidden | floor.deaf)
    # The splatter of a very strong signal has ripples of its own.
    if seen.sum() < len(seen) / 2 or (smoothed(spectrum) > _SPLATTERS * level).any():
        return False
    levels = np.log(np.where(seen, spectrum, level))
    ripple = seen * (levels - averaged(levels, len(levels) // _LEAST_CYCLES))
    quarter = np.cumsum(seen) * 4 // (seen.sum() + 1) == np.arange(4)[:, None]
    signs = np.sign(ripple - np.median(ripple[seen])) * seen
    size, regularity = (
        np.abs(np.fft.rfft(values * quarter, 4 * len(seen)))[:, 4 * _LEAST_CYCLES :]
        * 4
        / seen.sum()
        for values in (np.clip(ripple, -1, 1), signs)
    )
    shows = (size > _LEAST_RIPPLE) & (regularity > max(_REGULAR, 6 / np.sqrt(seen.sum())))
    # All over the band, unlike that of an emission or of a few in a row.
    return bool((shows.sum(axis=0) >= 3).any())


def _is_steadier_than_noise(idle: Real, floor: Floor, spectrogram: Spectrogram) -> bool:
    """A single carrier's power varies less than Gaussian noise's, and a receiver's only more."""
    from scipy.fft import fft, ifft

    bins = spectrogram.bins
    is_idle = (floor.trust > 0.1) & ~np.isnan(idle).any(axis=0)
    if spectrogram.columns < bins or is_idle.mean() < 0.6:
        return False
    starts = np.linspace(0, len(spectrogram.recording) - bins, _EXCERPTS, dtype=int)
    iq = np.vstack([spectrogram.samples(start, start + bins) for start in starts])
    if len(np.unique(iq[0].real)) <= _FEW_VALUES:  # so does noise in a converter's last bits
        return False
    window = spectrogram.window / spectrogram.window.max()
    without_lines = ifft(fft(iq * window) * np.fft.ifftshift(is_idle))
    middle = slice(bins // 4, -bins // 4)
    powers = power(without_lines[:, middle] / window[middle])
    powers = powers[powers.any(axis=1)]
    kurtosis = (powers**2).mean(axis=1) / powers.mean(axis=1) ** 2
    return len(powers) > 0 and bool(np.quantile(kurtosis, 0.75) < 2 * _GAUSSIAN)
