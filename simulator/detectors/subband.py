"""Features from covariances across users in frequency bands of many widths.

Positions are pooled with a fixed prior before anything is learned, so what is learned from one
signal carries over to other centre frequencies.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator.core import covariance
from simulator.core.arrays import Array, Complex, Int, Real, window_edges
from simulator.core.compiled import helper, lean_kernel
from simulator.core.lanes import squared
from simulator.core.models import model
from simulator.core.validation import Count
from simulator.detectors import reports, statistics
from simulator.detectors.band_search import powers_and_eigenvalues
from simulator.detectors.fusion import Features
from simulator.detectors.observation import Need, Observation

_BINS_PER_CELL = 4
_IMPULSE_RATIO = {"complex": 10.0, "real": 17.0}
"""Gaussian noise exceeds these multiples of its power about once in 25,000 samples."""
_BURST_REACH = 8
_STRETCH = 256
"""Most stretches of so many samples hold no impulse, and are passed over at once."""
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

        transform = fft.rfft if observation.real else fft.fft
        spectrum = transform(blank_impulses(observation.iq), norm="ortho", overwrite_x=True)
        bins = spectrum.shape[-1]
        edges = window_edges(bins, min(self.windows, bins // _BINS_PER_CELL))
        return covariance.of_windows(spectrum, edges)


def blank_impulses(iq: Complex) -> Complex:
    """Zero the lone samples that stand far above their user's own level. Bursts stay."""
    blanked = np.array(iq, order="C")
    ratio = _IMPULSE_RATIO["complex" if np.iscomplexobj(iq) else "real"]
    _blank(blanked.reshape(-1, iq.shape[-1]), ratio, np.empty(iq.shape[-1], iq.real.dtype))
    return blanked


@lean_kernel
def _blank(rows: Complex, ratio: float, powers: Real) -> None:
    single = powers.dtype.type
    for row in rows:
        for n in range(len(row)):
            powers[n] = squared(row[n])
        ceiling = single(np.inf)
        for _ in range(3):
            total = single(0)
            for n in range(len(row)):
                total += powers[n] if powers[n] < ceiling else ceiling
            ceiling = single(6 * total / len(row))
        limit = single(ratio * total / len(row))
        for first in range(0, len(row), _STRETCH):
            if not _count_above(powers[first : first + _STRETCH], limit):
                continue
            for n in range(first, min(first + _STRETCH, len(row))):
                if powers[n] > limit:
                    around = powers[max(n - _BURST_REACH, 0) : n + _BURST_REACH]
                    row[n] *= _count_above(around, limit) >= _BURST_REACH - 2


@helper
def _count_above(powers: Real, limit: float) -> int:
    count = 0
    for n in range(len(powers)):
        count += powers[n] > limit
    return count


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
        cells = arrived.shape[1]
        colour = reference[:-1]
        spread = reference[-1, 0]
        white = np.multiply(arrived, _outer(colour**-0.5), dtype=complex, order="C")
        whole = white.mean(axis=1)
        own_level = statistics.diagonal(whole) ** -0.5
        widths = _widths(cells)
        wide = tuple(width for width in widths if 12 * width >= cells)
        relative = _strongest(white, own_level, widths, spread)
        nominal = _strongest(white, np.ones_like(own_level), wide, spread)
        columns = _whole_band(whole, whole * _outer(own_level))
        for place, width in enumerate(widths):
            columns += list(relative[..., place])
            if width in wide:
                columns += list(nominal[..., wide.index(width)])
        # The best over runs of widths lets what is learned at one width serve its neighbours.
        for run in (relative[..., :5], relative[..., :9], relative):
            columns += list(_pooled(run, np.ones(run.shape[-1]), np.zeros(1, int))[..., 0])
        return np.column_stack(columns)


def _strongest(white: Complex, gains: Real, widths: tuple[int, ...], spread: float) -> Real:
    """The deflections of the best band of each width, (measures, trials, widths).

    The measures are the power and, with several users, the largest eigenvalue.
    """
    _, cells, users, _ = white.shape
    bands, prior, firsts = _positions(cells, widths)
    powers, eigenvalues = powers_and_eigenvalues(white, gains, bands)
    width = (bands[:, 1] - bands[:, 0]).astype(np.float32)
    deviation = float(spread) * np.sqrt(width)
    deflections = [(powers - users * width) / (deviation * users**0.5)]
    if users > 1:
        deflections.append((eigenvalues - width) / deviation)
    return _pooled(np.array(deflections), prior, firsts)


@lru_cache(maxsize=16)
def _positions(cells: int, widths: tuple[int, ...]) -> tuple[Int, Real, Int]:
    """Each band's (start, stop) and prior weight, and the first band of each width."""
    bands = []
    priors = []
    for width in widths:
        step = max(1, width // 4)
        centered = (cells - width // 2) % cells
        starts = np.arange(centered % step, cells, step)
        odds = _CENTER_ODDS["wide" if 8 * width >= cells else "narrow"]
        bands.append(np.column_stack([starts, starts + width]))
        priors.append(np.where(starts == centered, odds * len(starts), 1))
    firsts = np.cumsum([0, *map(len, bands[:-1])])
    return np.concatenate(bands), np.concatenate(priors, dtype=np.float32), firsts


def _outer(gains: Real) -> Real:
    return gains[..., :, None] * gains[..., None, :]


def _widths(cells: int) -> tuple[int, ...]:
    """Widths in cells, up to half of the spectrum, at most a factor of 2 apart."""
    doubling = [2**step for step in range(cells.bit_length())]
    between = [3 * width for width in doubling]
    return tuple(sorted(width for width in doubling + between if 2 * width <= cells))


def _pooled(deflections: Real, prior: Real, firsts: Int) -> Real:
    """A soft maximum over each of the runs on the last axis that begin at `firsts`."""
    top = np.maximum.reduceat(deflections, firsts, axis=-1)
    runs = firsts.searchsorted(np.arange(len(prior)), side="right") - 1
    below = deflections - top.take(runs, axis=-1)
    weights = np.exp(np.maximum(_SHARPNESS * below, -50)) * prior
    mean = np.add.reduceat(weights, firsts, axis=-1) / np.add.reduceat(prior, firsts)
    return top + np.log(mean, dtype=float) / _SHARPNESS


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
