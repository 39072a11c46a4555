"""The floor across frequency: what in a quiet spectrum is the receiver's, and what stands on it."""

from __future__ import annotations

import numpy as np

from simulator.core.arrays import Bool, Real, from_db, to_db

_SMOOTHING = 0.03
_WIDTH_STEP = 0.02
_STEPS_APART = 3
_WIDEST = 0.77
"""Anything wider is the receiver's passband, unless a flat floor shows on both sides."""
_RIM = 0.02
_FLAT_DB = 1
_RISE_DB = 1.5
_WIDE_RISE_DB = 5


def odd(columns: float, least: int = 1) -> int:
    return max(int(columns) | 1, least)


def mean_of(cells: Real) -> Real:
    """The mean of the rows, without NaN unless there is nothing else."""
    means = cells.mean(axis=-2)
    if not np.isnan(means).any():
        return means
    known = ~np.isnan(cells)
    with np.errstate(invalid="ignore"):
        return np.where(known, cells, 0).sum(axis=-2) / known.sum(axis=-2, dtype=np.float32)


def pooled(cells: Real, rows: int) -> Real:
    """Means of so many rows at a time."""
    rows = min(max(rows, 1), len(cells))
    return mean_of(cells[: len(cells) // rows * rows].reshape(-1, rows, cells.shape[1]))


def averaged(values: Real, columns: float) -> Real:
    """A running mean, without the rounding that a running sum has beside a strong signal."""
    from scipy.ndimage import convolve1d

    return convolve1d(values, np.ones(odd(columns)) / odd(columns), mode="mirror")


def smoothed(spectrum: Real) -> Real:
    """Without lines and narrow notches, but with its steps."""
    from scipy.ndimage import median_filter

    return median_filter(spectrum, odd(_SMOOTHING * len(spectrum), 5), mode="mirror")


def floor_under(spectrum: Real, least_excess: float, is_quiet: bool) -> tuple[Real, Bool]:
    """The smooth floor, and the columns in which a steady signal hides it.

    A floor tilts and ripples, but it has no steps. Shaving ever wider tops off the spectrum wears a
    ripple down little by little, and takes a signal away at once.
    """
    from scipy.ndimage import binary_dilation, grey_opening

    columns = len(spectrum)
    levels_db = to_db(smoothed(spectrum))
    if is_quiet:
        return _rounded(levels_db), np.zeros(columns, bool)
    scatter_db = 1.48 * np.median(np.abs(to_db(spectrum) - levels_db))
    rise_db = max(_RISE_DB, to_db(1 + least_excess)) + 8 * scatter_db / np.sqrt(
        columns * _SMOOTHING + 4
    )
    shares = np.arange(0, 1.01 if _has_flat_rims(levels_db) else _WIDEST, _WIDTH_STEP)
    shaved = np.array([grey_opening(levels_db, odd(x * columns), mode="wrap") for x in shares])
    rises_db = np.where(shares[_STEPS_APART:, None] < _WIDEST, rise_db, _WIDE_RISE_DB)
    hidden = (shaved[:-_STEPS_APART] - shaved[_STEPS_APART:] > rises_db).any(axis=0)
    padded = binary_dilation(hidden, np.ones(odd(_SMOOTHING * columns), bool))
    hidden = hidden if padded.all() else padded
    index = np.arange(columns)
    return _rounded(np.interp(index, index[~hidden], levels_db[~hidden])), hidden


def _rounded(levels_db: Real) -> Real:
    """As smooth powers, but without cutting the corner of a steep filter."""
    smooth_db = averaged(levels_db, _SMOOTHING * len(levels_db) / 2)
    return from_db(np.maximum(smooth_db, levels_db - 0.3))


def _has_flat_rims(levels_db: Real) -> bool:
    """A filter's edge keeps falling to the end of the band, and a floor does not."""
    rim = max(2, round(_RIM * len(levels_db)))
    return max(np.ptp(levels_db[:rim]), np.ptp(levels_db[-rim:])) < _FLAT_DB
