"""The floor of a spectrogram, and how it is followed from row to row."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Bool, Int, Real
from simulator.core.compiled import kernel
from simulator.scanning.blocks import lowest_mode
from simulator.scanning.search.lines import Line
from simulator.scanning.search.tiles import Tiles

_LINE_MARGIN = 3
_BAND_COLUMNS = 8
_LEAST_BANDS = 8
_RUN_ROWS = 8
_QUIET = 1.75
"""A band is quiet below this multiple of what an eighth of them stay under."""
_DRIFT_ROWS = 9
_LEAST_DRIFT = 1.25
_PUMPS = 3
_PUMPED_MARGIN = 0.5
_PUMPED_DRIFT = 5


class Levels(NamedTuple):
    cells: Real
    """In units of the floor."""
    margins: Real
    """How far above it each row is uncertain."""
    is_doubtful: Bool
    """The rows in which the floor has been followed far up."""


@dataclass(frozen=True)
class Floor:
    """What a spectrogram holds where nothing is sent.

    Args:
        level: The noise in each column.
        hidden: The columns in which a steady signal covers it, so that it is interpolated.
        deaf: Those that the receiver's filter cuts off.
        excess: The power that steady lines add to each column.
        tiles: What an emission must exceed.
        lines: The steady lines.
        blinks: Whether some of them come and go.
        usual_gain: What `gains` reads in the quietest rows.
        drift: A lasting rise of the whole band by less than this factor is the floor's own.
        flicker: So is a brief one by less than this.
    """

    level: Real
    hidden: Bool
    deaf: Bool
    excess: Real
    tiles: Tiles
    lines: list[Line] = field(default_factory=list)
    blinks: bool = False
    usual_gain: float = 1.0
    drift: float = _LEAST_DRIFT
    flicker: float = 1.0

    @property
    def trust(self) -> Real:
        """How plainly each column shows that it is empty: 1, or less under a line."""
        return (~self.deaf * self.level / (self.level + _LINE_MARGIN * self.excess)) ** 2

    def levels(self, cells: Real) -> Levels:
        gains, means = self._gains(cells)
        gains /= np.float32(self.usual_gain)
        drift = _slow(gains)
        # A strong signal pumps the floor, through the receiver's gain control and distortion.
        is_pumped = _slow(means) > _PUMPS * drift
        drift[~is_pumped & (drift > self.drift)] = 1
        drift = np.minimum(drift, max(_PUMPED_DRIFT, self.drift))
        gains = np.maximum(np.where(gains > drift * self.flicker, drift, gains), 0.25)
        levels = _in_units(cells, gains, np.float32(self.level), np.float32(self.excess))
        levels[:, self.deaf] = np.nan
        # A pumped floor does not rise evenly.
        margins = np.where(drift > self.drift, _PUMPED_DRIFT - 1, _PUMPED_MARGIN * is_pumped)
        # Without a steady signal to pump it all along, a large rise may as well be an emission.
        return Levels(levels, margins, (drift > max(self.drift, 2)) & ~self.hidden.any())

    def centred(self, cells: Real) -> Floor:
        """With the gain and the spread that the whole band has in its quietest state."""
        gains, _ = self._gains(cells)
        slow = _slow(gains)
        middle, ceiling = lowest_mode(np.log(slow), 0.02)
        usual, upper = np.quantile(np.log(gains / slow)[np.log(slow) <= ceiling], [0.5, 0.84])
        return replace(
            self,
            usual_gain=float(np.exp(middle)),
            drift=max(_LEAST_DRIFT, float(np.exp(ceiling - middle))),
            flicker=float(np.exp(5 * (upper - usual))),
        )

    def _gains(self, cells: Real) -> tuple[Real, Real]:
        """How high each row stands over the floor: in its quietest bands, and on average."""
        columns = len(self.level) // _BAND_COLUMNS * _BAND_COLUMNS
        is_hidden = self.hidden & (self.hidden.mean() > 0.5)  # or else no band could be quiet
        seen = ((self.trust > 0.5) & ~is_hidden)[:columns].reshape(-1, _BAND_COLUMNS)
        is_used = seen.all(axis=1)
        if is_used.sum() < _LEAST_BANDS:
            return np.ones(len(cells), np.float32), np.ones(len(cells), np.float32)
        units = np.float32(1 / (self.level + self.excess))
        bands = _band_means(cells, units, np.flatnonzero(is_used))
        return _quiet_means(bands), bands @ np.full(bands.shape[1], 1 / bands.shape[1], np.float32)


def _slow(gains: Real) -> Real:
    from scipy.ndimage import median_filter

    return median_filter(gains, _DRIFT_ROWS, mode="mirror")


@kernel
def _band_means(cells: Real, units: Real, bands: Int) -> Real:
    """A missing cell counts as the floor."""
    means = np.empty((len(cells), len(bands)), np.float32)
    values = np.empty(cells.shape[1] // _BAND_COLUMNS * _BAND_COLUMNS, np.float32)
    by_band = values.reshape(-1, _BAND_COLUMNS)
    for row in range(len(cells)):
        for column in range(len(values)):
            value = cells[row, column] * units[column]
            values[column] = value if value == value else np.float32(1)
        for index in range(len(bands)):
            total = np.float32(0)
            for column in range(_BAND_COLUMNS):
                total += by_band[bands[index], column]
            means[row, index] = total * np.float32(1 / _BAND_COLUMNS)
    return means


@kernel
def _quiet_means(bands: Real) -> Real:
    """Each row's mean over the bands that are quiet throughout its run of rows."""
    means = np.ones(len(bands), np.float32)
    count = max(len(bands) // _RUN_ROWS, 1)
    for run in range(count):
        start = run * _RUN_ROWS
        stop = start + _RUN_ROWS if run < count - 1 else len(bands)
        sums = np.zeros(bands.shape[1], np.float32)
        for row in range(start, stop):
            sums += bands[row]
        usual = np.partition(sums, len(sums) // 8)[len(sums) // 8]
        is_quiet = (sums < _QUIET * usual).astype(np.float32)
        quiet_bands = is_quiet.sum()
        for row in range(start, stop):
            total = np.float32(0)
            for band in range(len(sums)):
                total += bands[row, band] * is_quiet[band]
            if total > 0:
                means[row] = total / quiet_bands
    return means


@kernel
def _in_units(cells: Real, gains: Real, level: Real, excess: Real) -> Real:
    """Under a line the mean stays 1, and only a rise far beyond the line's own power counts."""
    levels = np.empty_like(cells)
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            noise = gains[row] * level[column]
            margin = np.float32(_LINE_MARGIN) * excess[column]
            cell = cells[row, column]
            value = (cell - excess[column] + margin) / (noise + margin)
            levels[row, column] = value if cell != 0 else np.float32(0)
    return levels
