"""Each user reports its spectrum in a few bits, and the center looks for a band in their sum."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simulator.core.arrays import Array, Real, Weights
from simulator.core.cells import Cells
from simulator.core.models import model
from simulator.core.validation import Count
from simulator.detectors.bands import Positions, soft_maximum, widths_up_to
from simulator.detectors.fusion import Features
from simulator.detectors.observation import Need, Observation
from simulator.detectors.quantizers import Design, Quantizer, Sender
from simulator.detectors.reception import Reception
from simulator.detectors.reports import NUMBER_BITS, Report
from simulator.network.delivery import Reports

CellCount = Annotated[Count, Field(ge=4, le=1024)]
CellBits = Annotated[Count, Field(le=8)]

_LEVEL_BITS = 8
_LEVEL_STEPS = 32
"""For each unit of arsinh z, so that eight bits reach 26 deviations either way."""
_EDGES_AROUND = (1.0, 2.0)
"""The edges are even quantiles of a normal law with this mean and deviation, in idle deviations."""
_WIDEST = 0.8
_TINY = 1e-30


@model(tag="detectors.CellPowers")
class CellPowers(Report):
    """The mean power density in each frequency cell, (trials, users, cells), from 0 Hz up.

    Args:
        cells: Into how many equal cells the sampled band is cut.
    """

    cells: CellCount = 40
    is_power: ClassVar[bool] = True
    can_tie: ClassVar[bool] = False

    @property
    def needs(self) -> Need:
        return Cells(self.cells)

    def bits(self, sample_bits: int) -> int:
        return NUMBER_BITS * self.cells

    def least_samples(self) -> int:
        return 2 * self.cells

    def __call__(self, observation: Observation) -> Real:
        return observation.reduced(self.needs).data


@model(tag="detectors.CellLevels")
class CellLevels(Quantizer):
    """Sends each cell over the user's own level, and then that level, in eight bits.

    Both are in deviations from their mean in idle trials, which also give the noise's colour.

    Args:
        bits: The size of each cell's number.
    """

    bits: CellBits = 3
    learns: ClassVar[bool] = True

    def size(self, exact_bits: int) -> int:
        return exact_bits // NUMBER_BITS * self.bits + _LEVEL_BITS

    def learn(self, design: Design) -> Weights:
        from scipy.stats import norm

        idle = design.idle.reshape(-1, design.idle.shape[-1])
        colour = idle.mean(axis=0)
        shape, log_level = _shape_and_level(idle, colour)
        spread = shape.std(axis=0)
        edges = norm.ppf(np.arange(1, 2**self.bits) / 2**self.bits, *_EDGES_AROUND)
        bounds = np.r_[-np.inf, edges, np.inf]
        return {
            "colour": colour,
            "spread": spread,
            "edges": edges,
            "levels": np.diff(-norm.pdf(bounds)) / np.diff(-norm.sf(bounds)),
            "level": np.array([log_level.mean(), log_level.std()]),
        }

    def send(self, sender: Sender, reception: Reception, threshold: float) -> Reports:
        codebook = sender.codebook
        powers = sender.report.compute(reception.as_claimed())
        shape, log_level = _shape_and_level(powers, codebook["colour"])
        codes = codebook["edges"].searchsorted((shape - 1) / codebook["spread"])
        mean, deviation = codebook["level"]
        top = 2 ** (_LEVEL_BITS - 1)
        steps = np.rint(_LEVEL_STEPS * np.arcsinh((log_level - mean) / deviation))
        level = np.sinh(np.clip(steps, -top, top - 1) / _LEVEL_STEPS)
        values = np.concatenate([codebook["levels"][codes], level[..., None]], axis=-1)
        return Reports.all_of(values, reception.observation.users)


def _shape_and_level(powers: Real, colour: Real) -> tuple[Real, Real]:
    white = powers / colour
    level = white.mean(axis=-1) + _TINY
    return white / level[..., None], np.log(level)


@model(tag="detectors.SpectrumBands")
class SpectrumBands(Features):
    """Of the users' summed spectra: each width's strongest band, and the match to the usual one.

    The users' mean and highest level complete them.

    Args:
        cells: Into how many equal cells the sampled band is cut.
        bits: The size of each cell's number in a report.
    """

    cells: CellCount = 40
    bits: CellBits = 3
    surveys: ClassVar[bool] = True
    narrowband_gain_db: ClassVar[float] = 3

    @property
    def report(self) -> Report:
        return CellPowers(self.cells)

    @property
    def quantizer(self) -> Quantizer:  # type: ignore[override]
        return CellLevels(self.bits)

    def survey(self, busy_reports: Iterable[Array], reference: Any) -> Real:
        """The mean spectrum, and then the prior weight of each band."""
        spectra = np.concatenate([_summed(batch) for batch in busy_reports])
        prior = self._positions.learned_prior(self._deflections(spectra))
        return np.concatenate([spectra.mean(axis=0), prior], dtype=np.float32)

    def __call__(self, arrived: Array, reference: Any, findings: Real | None = None) -> Real:
        unknown = np.ones(self.cells + len(self._positions.bands))
        usual, prior = np.split(unknown if findings is None else findings, [self.cells])
        spectra = _summed(arrived)
        by_width = self._positions.pooled(self._deflections(spectra), prior)
        levels = arrived[..., -1]
        overall = [soft_maximum(by_width), spectra @ usual, levels.mean(axis=1), levels.max(axis=1)]
        return np.column_stack([by_width, *overall])

    @property
    def _positions(self) -> Positions:
        return Positions.of(self.cells, widths_up_to(_WIDEST * self.cells))

    def _deflections(self, spectra: Real) -> Real:
        """Of each band, (trials, bands). The cells add up to about 0, which narrows their sums."""
        starts, widths = self._positions.bands[:, 0], self._positions.widths
        is_inside = (np.arange(self.cells)[:, None] - starts) % self.cells < widths
        weights = is_inside / np.sqrt(widths * (1 - widths / self.cells))
        return (spectra @ weights).astype(np.float32)


def _summed(arrived: Array) -> Real:
    """The users' cells together, at a deviation of 1."""
    return arrived[..., :-1].sum(axis=1) / np.sqrt(arrived.shape[1])
