"""Narrow lines that are there all along, and so may be the receiver's own."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simulator.core.arrays import Real
from simulator.scanning.search.boxes import Box
from simulator.scanning.search.shape import mean_of, pooled, smoothed
from simulator.scanning.search.spectrograms import Cells

if TYPE_CHECKING:
    from simulator.scanning.search.floor import Floor

LISTED = 1
"""A line that does not double the floor is a part of it."""
_WIDEST_SPUR = 0.03
_LOUDEST_SPUR = 60
_LEAST_CROWD = 2
_RUN_ROWS = 8
_BLINKS = 2.2
_FAINT = 3.5
_LONG_ROWS = 48
_AROUND = 8
_SLICES = 8
_SKIRT_EXCESS = 3


class Line(NamedTuple):
    low: int
    high: int
    level: float
    """Its mean above the floor."""
    peak: float


def steady_lines(
    cells: Real, floor: Real, kind: Cells, is_squelched: bool
) -> tuple[list[Line], Real]:
    """The lines that never stop, and the power that they add to each column.

    A squelch records only while something is sent, so then nothing but DC is known to be steady.
    """
    runs = pooled(cells, min(8, len(cells) // 4))
    runs = np.where(np.isnan(runs), floor, runs)
    spectrum = mean_of(np.where(runs <= 3 * np.quantile(runs, 0.1, axis=0), runs, np.nan))
    base = np.maximum(smoothed(spectrum), floor)
    own = np.maximum(spectrum - base, 0)
    excess = np.zeros(len(floor))
    lines = []
    for peak, low, high in _peaks(own / base, _least_peak(len(cells), kind.looks)):
        # Not a lump of a wider signal, whose neighbours are high too.
        around = np.r_[own[max(low - _AROUND, 0) : low], own[high : high + _AROUND]]
        is_alone = not kind.has_splatter or np.median(around) < own[peak] / 4
        is_narrow = is_alone and own[low:high].sum() < kind.line_columns * own[peak]
        # A wide signal has peaks of its own.
        stands_out = base[peak] < 4 * floor[peak] or own[peak] > 30 * base[peak]
        is_new = excess[peak] < own[peak] / 2
        if is_squelched and peak != kind.dc:
            continue
        series = cells[:, peak] / base[peak] - 1
        if is_narrow and stands_out and is_new and _is_steady(series, own[peak] / base[peak]):
            line = _with_skirt(spectrum - floor, floor, peak) if kind.has_splatter else 0 * floor
            line[low:high] = (spectrum - floor)[low:high]
            excess = np.maximum(excess, line)
            lines.append(_line(own / floor, low, high))
    return lines, excess


def blinking_lines(idle: Real, floor: Floor, kind: Cells) -> tuple[list[Line], Real]:
    """Weak lines that come and go throughout. A crowd of them is a switching supply or a clock.

    `idle` is in units of the floor, and NaN where emissions are. The power that is returned
    includes that of faint tones, which are a part of the floor.
    """
    runs = pooled(idle, _RUN_ROWS) - 1
    spectrum = np.nan_to_num(mean_of(runs))
    faint = np.zeros(len(spectrum))
    blinking = np.zeros(len(spectrum))
    crowd = 0
    lines = []
    for peak, low, high in _peaks(spectrum, _least_peak(len(idle), kind.looks)):
        if high - low > _WIDEST_SPUR * kind.columns or spectrum[peak] > _LOUDEST_SPUR:
            continue
        levels = mean_of(runs[:, low:high].T)
        levels = levels[~np.isnan(levels)]
        if blinking[peak] or 2 * len(levels) < len(runs) or not _recurs(levels):
            continue
        near = slice(max(low - 1, 0), high + 1)
        power = np.maximum(spectrum[near], spectrum[peak] / 4)
        if spectrum[peak] < LISTED and high - low <= kind.line_columns:
            faint[near] = power
            continue
        blinks = _blinks(levels, _RUN_ROWS * (high - low) * kind.looks)
        if blinks or 2 * (high - low) <= _WIDEST_SPUR * kind.columns:
            crowd += blinks
            blinking[near] = power
            lines.append(_line(spectrum, low, high))
    if crowd < _LEAST_CROWD:
        return [], faint * floor.level
    return lines, np.maximum(faint, blinking) * floor.level


def _recurs(levels: Real) -> bool:
    if len(levels) < _SLICES:
        return False
    slices = pooled(levels[:, None], max(len(levels) // _SLICES, 4))
    return bool(np.quantile(slices, 0.1) > levels.mean() / 5)


def _blinks(levels: Real, looks: float) -> bool:
    """Whether it changes from run to run by more than a steady signal like noise would."""
    steps = np.diff(levels) ** 2 / 2
    return bool(np.quantile(steps, 0.8) > _BLINKS * np.mean((1 + levels) ** 2) / looks)


def could_be_spur(box: Box, columns: int) -> bool:
    is_on_splatter = box.level + 1 > 1.5 * box.contrast
    is_faint = box.level < _LOUDEST_SPUR and not is_on_splatter
    return is_faint and box.columns <= _WIDEST_SPUR * columns


def is_lone_spur(box: Box, floor: Floor, kind: Cells) -> bool:
    """Whether a box is a faint line that is there for long, or blinks as others do."""
    if box.columns > _WIDEST_SPUR * kind.columns / 2:
        return False
    # The narrower it is, the higher it may stand.
    is_tone = box.contrast < _FAINT - (box.columns - kind.line_columns - 1) / 3
    is_tone &= box.columns <= 3 * kind.line_columns and box.rows > _LONG_ROWS
    return is_tone or (floor.blinks and box.contrast < _FAINT)


def _least_peak(rows: int, looks: float) -> float:
    return 0.3 + 3.5 / np.sqrt(rows * looks)


def _peaks(excess: Real, least: float) -> list[tuple[int, int, int]]:
    """(peak, low, high), highest first. A peak reaches down to a tenth, or to the noise."""
    from scipy.ndimage import maximum_filter1d

    tops = np.flatnonzero((excess > least) & (excess == maximum_filter1d(excess, 5)))
    peaks = []
    for peak in tops[np.argsort(-excess[tops])].tolist():
        bar = max(excess[peak] / 10, least / 2)
        low = high = peak
        while low > 0 and excess[low - 1] > bar:
            low -= 1
        while high < len(excess) and excess[high] > bar:
            high += 1
        peaks.append((peak, low, high))
    return peaks


def _is_steady(excess: Real, level: float) -> bool:
    # Enough rows at a time that noise alone does not hide the line.
    rows = int(np.clip(40 * (1 + 2 * level) / level**2, 1, max(len(excess) // 4, 1)))
    return bool(np.nanquantile(pooled(excess[:, None], rows), 0.02) > level / 6)


def _with_skirt(excess: Real, floor: Real, peak: int) -> Real:
    """A line's power in each column: its main lobe, the window's leakage and its phase noise."""
    distance = np.abs(np.arange(len(floor)) - peak)
    leakage = excess[peak] / np.maximum(distance - 1.5, 1) ** 6
    phase_noise = np.minimum(excess[peak] / np.maximum(distance, 1) ** 2, _SKIRT_EXCESS * floor)
    most = np.where(2 * distance <= _WIDEST_SPUR * len(floor), leakage + phase_noise, leakage)
    return np.where(most > floor / 20, np.clip(excess, 0, most), 0)


def _line(excess: Real, low: int, high: int) -> Line:
    return Line(low, high, float(excess[low:high].mean()), float(excess[low:high].max()))
