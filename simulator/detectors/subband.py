"""Features from covariances across users in frequency bands of many widths.

Positions are pooled with a prior that training learns, and that never rules one out. So what the
network learns from one signal carries over to other centre frequencies.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator.core import covariance, tensors
from simulator.core.arrays import Array, Complex, Real, window_edges
from simulator.core.models import model
from simulator.core.validation import Count
from simulator.detectors import reports, statistics
from simulator.detectors.band_search import powers_and_eigenvalues
from simulator.detectors.bands import Positions, soft_maximum, widths_up_to
from simulator.detectors.blanking import blank_impulses
from simulator.detectors.fusion import Features
from simulator.detectors.observation import Need, Observation

_BINS_PER_CELL = 4


@model(tag="detectors.CellCovariances")
class CellCovariances(reports.Covariances):
    """Every sample. The center keeps a covariance for each of up to `windows` frequency cells."""

    @property
    def needs(self) -> Need:
        return "samples"

    def least_samples(self) -> int:
        return 8 * _BINS_PER_CELL

    def __call__(self, observation: Observation) -> Complex:
        fft = tensors.transforms_of(observation.data)
        transform = fft.rfft if observation.real else fft.fft
        in_place = {} if tensors.is_tensor(observation.data) else {"overwrite_x": True}
        spectrum = transform(blank_impulses(observation.data), norm="ortho", **in_place)
        bins = spectrum.shape[-1]
        edges = window_edges(bins, min(self.windows, bins // _BINS_PER_CELL))
        return covariance.of_windows(spectrum, edges)


@model(tag="detectors.Bands")
class Bands(Features):
    """For each width, the strongest band by its largest eigenvalue and by its power.

    Both are taken against each user's own level, which needs no knowledge of the noise power,
    and for wide bands also against the nominal level. Whole-band statistics complete them.

    Args:
        cells: The narrowest band is one of so many frequency cells.
        in_phase: Add the power of the users' plain sum, for a signal that reaches all in phase.
    """

    cells: Annotated[Count, Field(ge=8, le=1024)] = 128
    in_phase: bool = False
    surveys: ClassVar[bool] = True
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

    def survey(self, busy_reports: Iterable[Array], reference: Any) -> Real:
        """The prior weight of each band."""
        deflections = []
        for arrived in busy_reports:
            spectra = _Spectra.of(arrived, reference)
            deflections.append(spectra.deflections(spectra.own_level).mean(axis=0))
        return spectra.positions.learned_prior(np.concatenate(deflections))

    def __call__(self, arrived: Array, reference: Any, findings: Real | None = None) -> Real:
        spectra = _Spectra.of(arrived, reference)
        cells = arrived.shape[1]
        widths = widths_up_to(cells / 2)
        wide = tuple(width for width in widths if 12 * width >= cells)
        prior = np.ones(len(spectra.positions.bands)) if findings is None else findings
        relative = spectra.positions.pooled(spectra.deflections(spectra.own_level), prior)
        of_wide = replace(spectra, positions=Positions.of(cells, wide))
        prior = prior[-len(of_wide.positions.bands) :]
        nominal = of_wide.positions.pooled(
            of_wide.deflections(np.ones_like(spectra.own_level)), prior
        )
        coherence = spectra.whole * _outer(spectra.own_level)
        columns = _whole_band(spectra.whole, coherence)
        for place, width in enumerate(widths):
            columns += list(relative[..., place])
            if width in wide:
                columns += list(nominal[..., wide.index(width)])
        # The best over runs of widths lets what is learned at one width serve its neighbours.
        for run in (relative[..., :5], relative[..., :9], relative):
            columns += list(soft_maximum(run))
        if self.in_phase and arrived.shape[2] > 1:
            columns += [matrix.real.sum(axis=(1, 2)) for matrix in (spectra.whole, coherence)]
        return np.column_stack(columns)


@dataclass(frozen=True)
class _Spectra:
    """The cells' covariances in some trials, with the noise's colour taken out."""

    white: Complex
    whole: Complex
    """Their mean over the cells."""
    spread: float
    positions: Positions

    @classmethod
    def of(cls, arrived: Array, reference: Array) -> _Spectra:
        cells = arrived.shape[1]
        white = np.multiply(arrived, _outer(reference[:-1] ** -0.5), dtype=complex, order="C")
        positions = Positions.of(cells, widths_up_to(cells / 2))
        return cls(white, white.mean(axis=1), float(reference[-1, 0]), positions)

    @property
    def own_level(self) -> Real:
        """The gain that brings each user to a power of 1."""
        return statistics.diagonal(self.whole) ** -0.5

    def deflections(self, gains: Real) -> Real:
        """(measures, trials, bands): by power and, with several users, by largest eigenvalue."""
        users = self.white.shape[-1]
        powers, eigenvalues = powers_and_eigenvalues(self.white, gains, self.positions.bands)
        widths = self.positions.widths
        deviation = self.spread * np.sqrt(widths)
        found = [(powers - users * widths) / (deviation * users**0.5)]
        if users > 1:
            found.append((eigenvalues - widths) / deviation)
        return np.array(found)


def _outer(gains: Real) -> Real:
    return gains[..., :, None] * gains[..., None, :]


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
