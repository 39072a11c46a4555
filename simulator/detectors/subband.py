"""Features from covariances across users in frequency bands of many widths.

Positions are pooled with a fixed prior before anything is learned, so what is learned from one
signal carries over to other centre frequencies.
"""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator.core import covariance
from simulator.core.arrays import Array, Complex, Real, power, window_edges
from simulator.core.models import model
from simulator.core.validation import Count
from simulator.detectors import reports, statistics
from simulator.detectors.fusion import Features
from simulator.detectors.observation import Need, Observation

_BINS_PER_CELL = 4
_IMPULSE_RATIO = {"complex": 10.0, "real": 17.0}
"""Gaussian noise exceeds these multiples of its power about once in 25,000 samples."""
_BURST_REACH = 8
_CENTER_ODDS = {"wide": 2.0, "narrow": 0.25}
"""That the receiver is tuned to the band. A wide one fills an eighth of the spectrum or more."""
_SHARPNESS = 3.0
"""About the deflection at which detection succeeds. Pooling with it is the likelihood ratio."""


@model(tag="detectors.CellCovariances")
class CellCovariances(reports.Covariances):
    """Every sample. The center keeps a covariance for each of up to `windows` frequency cells."""

    @property
    def needs(self) -> Need:
        return "samples"

    def least_samples(self) -> int:
        return 8 * _BINS_PER_CELL

    def __call__(self, observation: Observation) -> Complex:
        from scipy import fft

        iq = blank_impulses(observation.iq)
        spectrum = (fft.rfft if observation.real else fft.fft)(iq, norm="ortho")
        bins = spectrum.shape[-1]
        edges = window_edges(bins, min(self.windows, bins // _BINS_PER_CELL))
        return covariance.of_windows(spectrum, edges)


def blank_impulses(iq: Complex) -> Complex:
    """Zero the lone samples that stand far above their user's own level. Bursts stay."""
    powers = power(iq)
    level = powers.mean(axis=-1, keepdims=True)
    for _ in range(2):
        level = np.minimum(powers, 6 * level).mean(axis=-1, keepdims=True)
    ratio = _IMPULSE_RATIO["complex" if np.iscomplexobj(iq) else "real"]
    high = np.flatnonzero(powers > ratio * level)
    # Spread out, so that neighbours in memory from other users or trials do not count.
    place = high + high // iq.shape[-1] * 2 * _BURST_REACH
    first, last = np.searchsorted(place, [place - _BURST_REACH, place + _BURST_REACH])
    blanked = iq.copy()
    blanked.reshape(-1)[high[last - first < _BURST_REACH - 2]] = 0
    return blanked


@model(tag="detectors.Bands")
class Bands(Features):
    """For each width, the strongest band by its largest eigenvalue and by its power.

    Both are taken against each user's own level, which needs no knowledge of the noise power,
    and for wide bands also against the nominal level. Whole-band statistics complete them.

    Args:
        cells: The narrowest band is one of so many frequency cells.
    """

    cells: Annotated[Count, Field(ge=8, le=1024)] = 128
    narrowband_gain_db: ClassVar[float] = 3

    @property
    def report(self) -> reports.Report:
        return CellCovariances(self.cells)

    def reference(self, idle_reports: Array) -> Array:
        """The noise's power in each cell and at each user. A last row holds its spread."""
        powers = statistics.diagonal(idle_reports)
        colour = powers.mean(axis=0)
        shape = powers / colour
        spread = (shape / shape.mean(axis=1, keepdims=True)).std()
        return np.vstack([colour, np.full(colour.shape[1], spread)])

    def __call__(self, arrived: Array, reference: Any) -> Real:
        _, cells, users, _ = arrived.shape
        colour = reference[:-1]
        spread = reference[-1, 0]
        white = arrived * _outer(colour**-0.5)
        running = np.zeros((len(white), cells + cells // 2 + 1, users, users), complex)
        np.cumsum(white, axis=1, out=running[:, 1 : cells + 1])
        running[:, cells + 1 :] = running[:, cells, None] + running[:, 1 : cells // 2 + 1]
        whole = running[:, cells] / cells
        own_level = _outer(statistics.diagonal(whole) ** -0.5)[:, None]
        relative = running * own_level
        columns = _whole_band(whole, whole * own_level[:, 0])
        shapes = []
        for width in _widths(cells):
            shapes.append(_strongest(relative, cells, width, spread))
            columns += shapes[-1]
            if 12 * width >= cells:
                columns += _strongest(running, cells, width, spread)
        # The best over runs of widths lets what is learned at one width serve its neighbours.
        by_width: Real = np.transpose(shapes, (1, 2, 0))
        for widths in (slice(5), slice(9), slice(None)):
            columns += [_pooled(x[:, widths], np.ones(x[:, widths].shape[1])) for x in by_width]
        return np.column_stack(columns)


def _strongest(running: Complex, cells: int, width: int, spread: float) -> list[Real]:
    """The deflections of the best band of one width: by power, and by largest eigenvalue."""
    users = running.shape[-1]
    step = max(1, width // 4)
    centered = (cells - width // 2) % cells
    first = centered % step
    bands = running[:, first + width : cells + width : step] - running[:, first:cells:step]
    deviation = spread * np.sqrt(width)
    prior = np.ones(bands.shape[1])
    prior[centered // step] = _CENTER_ODDS["wide" if 8 * width >= cells else "narrow"] * len(prior)
    powers = np.einsum("tbuu->tb", bands.real)
    deflections = [(powers - users * width) / (deviation * np.sqrt(users))]
    if users > 1:
        deflections.append((statistics.largest_eigenvalue(bands) - width) / deviation)
    return [_pooled(each, prior) for each in deflections]


def _outer(gains: Real) -> Real:
    return gains[..., :, None] * gains[..., None, :]


def _widths(cells: int) -> list[int]:
    """Widths in cells, up to half of the spectrum, at most a factor of 2 apart."""
    doubling = [2**step for step in range(cells.bit_length())]
    between = [3 * width for width in doubling]
    return sorted(width for width in doubling + between if 2 * width <= cells)


def _pooled(deflections: Real, prior: Real) -> Real:
    """A soft maximum over the bands' positions."""
    top = deflections.max(axis=1)
    weights = np.exp(np.maximum(_SHARPNESS * (deflections - top[:, None]), -50))
    return top + np.log(weights @ prior / prior.sum()) / _SHARPNESS


def _whole_band(whole: Complex, coherence: Complex) -> list[Real]:
    levels = np.log(statistics.diagonal(whole))
    if whole.shape[-1] == 1:
        return [levels[:, 0]]
    return [
        levels.mean(axis=1),
        levels.max(axis=1),
        levels.min(axis=1),
        np.log(statistics.largest_eigenvalue(whole)),
        np.log(_equal_gain_power(whole)),
        np.log(statistics.largest_eigenvalue(coherence)),
        np.log(statistics.absolute_sum_over_trace(coherence)),
        np.sqrt(np.maximum(statistics.coherence_norm(coherence) - whole.shape[-1], 0)),
    ]


def _equal_gain_power(r: Complex) -> Real:
    """The power of the users' sum at the best phases, which is the test for equal SNRs."""
    phases = np.exp(1j * np.angle(np.linalg.eigh(r)[1][..., -1]))
    return np.einsum("ti,tij,tj->t", phases.conj(), r, phases).real
