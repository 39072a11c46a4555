"""The quantizer of soft reports: a few levels, or the exact value, and perhaps silence."""

from __future__ import annotations

import math
import warnings
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from simulator.attacks import Falsifier
from simulator.core.arrays import Real, Weights
from simulator.core.models import model
from simulator.core.validation import Count, Number, Rate, Share
from simulator.detectors.calibration import Calibration
from simulator.detectors.quantizers import Design, Quantizer, Sender
from simulator.detectors.reception import LIARS_PFA, Reception
from simulator.network.delivery import IDEAL, Delivery, Reports

MOST_BITS = 16
_SKEWS = np.geomspace(2, 1 / 32, 13)
"""Edge k of K is tried at the quantile (k/K)^skew of idle and busy statistics together."""
_MOST_VOTE_RULES = 12

_Listed = BeforeValidator(lambda values: np.ravel(values).tolist())
Values = Annotated[tuple[Number, ...], _Listed]


@model(tag="detectors.Levels")
class Levels(Quantizer):
    """Sends the number of the cell that the statistic lies in, in plain binary.

    Args:
        bits: The size of a report, from 1 to 16. None takes as many as the given cells need. With
            none given either, it sends the exact value.
        censor: The share of idle windows in which a user stays silent: those with low statistics.
        levels: The value that each cell stands for, rising. By default that is the median of the
            training trials in it.
        edges: The bounds between the cells, rising. By default they lie midway between given
            levels, or else where they let the center detect best in training.
        local_pfa: The bounds again, as the share of idle windows above each, falling.
    """

    bits: Annotated[Count, Field(le=MOST_BITS)] | None = None
    censor: Annotated[Share, Field(lt=1)] = 0
    levels: Values | None = None
    edges: Values | None = None
    local_pfa: Annotated[tuple[Rate, ...], _Listed] | None = None
    learns: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.edges is not None and self.local_pfa is not None:
            raise ValueError("local_pfa: it sets the edges, so leave those out")
        for name, sign in (("levels", 1), ("edges", 1), ("local_pfa", -1)):
            if (sign * np.diff(getattr(self, name) or []) <= 0).any():
                raise ValueError(f"{name}: must {'rise' if sign > 0 else 'fall'}")
        if len(self._given_cells) > 1:
            raise ValueError("levels: there must be one more than there are edges")
        for cells in self._given_cells:
            if not 2 <= cells <= 2**MOST_BITS:
                most = f"{2**MOST_BITS:,}"
                raise ValueError(f"levels: there must be from 2 to {most}, with one edge fewer")
            if cells > 2 ** (self.bits or MOST_BITS):
                raise ValueError(f"bits: {self.bits} cannot tell {cells} levels apart")

    @property
    def _given_cells(self) -> set[int]:
        given = ((self.levels, 0), (self.edges, 1), (self.local_pfa, 1))
        return {len(values) + more for values, more in given if values is not None}

    @property
    def cell_count(self) -> int | None:
        """How many values a report can have. None is any."""
        return max(self._given_cells, default=self.bits and 2**self.bits)

    @property
    def has_checksum(self) -> bool:
        return not self.cell_count

    @property
    def censors(self) -> bool:
        return self.censor > 0

    def size(self, exact_bits: int) -> int:
        return self.bits or (
            math.ceil(math.log2(self.cell_count)) if self.cell_count else exact_bits
        )

    def require_effect(self, falsifier: Falsifier) -> None:
        """Every falsifier can send the highest or the lowest value."""

    def send(self, sender: Sender, reception: Reception, threshold: float) -> Reports:
        codebook = sender.codebook
        if sender.report.is_power and reception.has_power_claims:
            statistics = sender.report.compute(reception.as_claimed())
        else:
            statistics = sender.report.compute(reception.observation)
            says_busy, is_lying = reception.claims(statistics > codebook["alarm"])
            statistics = np.where(is_lying, codebook["extremes"][says_busy.astype(int)], statistics)
        values, is_sent = _coded(codebook, statistics, reception.delivery)
        return Reports(values, is_sent, codebook, reception.observation.snr)

    def learn(self, design: Design) -> Weights:
        idle = design.idle
        censor_edge = np.quantile(idle, self.censor) if self.censors else -np.inf
        pool = np.sort(np.concatenate([idle, design.busy]), axis=None)
        spoken = pool[pool > censor_edge]
        if not len(spoken):
            raise ValueError("censor: the local statistic never exceeds its usual idle value")
        if self.edges and not np.ptp(np.searchsorted(self.edges, pool[[0, -1]])):
            span = f"from {pool[0]:.3g} to {pool[-1]:.3g}"
            warnings.warn(
                f"edges: in training, the statistic ran {span}, within one cell", stacklevel=2
            )
        codebook = {
            "censor_edge": censor_edge,
            "alarm": np.quantile(idle, 1 - LIARS_PFA),
            "extremes": pool[[0, -1]],
            "idle_mean": idle.mean(),
            "idle_deviation": idle.std(),
            "pfa": design.pfa,
            "flip": design.flip,
        }
        cells = [self._cells(x, spoken) for x in self._edges(design, spoken)] or [{}]
        choices = [self._completed(codebook | one, idle) for one in cells]
        return choices[0] if len(choices) == 1 else max(choices, key=partial(_merit, design))

    def _completed(self, codebook: Weights, idle: Real) -> Weights:
        """With what idle reports are like, and what a missing one stands for."""
        values, is_sent = _coded(codebook, idle, IDEAL)
        stand_in = values.mean()
        if self.censors:  # given levels need not be in the statistic's units
            stand_in = (values if self.levels else idle)[~is_sent].mean()
        values = np.where(is_sent, values, stand_in)
        found = {
            "stand_in": stand_in,
            "report_mean": values.mean(),
            "report_deviation": values.std(),
        }
        return {name: np.asarray(value) for name, value in (codebook | found).items()}

    def _edges(self, design: Design, spoken: Real) -> list[Real]:
        """The sets of edges to choose from."""
        if not self.cell_count:
            return []
        if self.edges:
            return [np.array(self.edges)]
        if self.local_pfa:
            return [np.quantile(design.idle, 1 - np.array(self.local_pfa))]
        values = np.array(self.levels) if self.levels else np.unique(spoken)
        if 1 < len(values) <= self.cell_count:
            return [(values[1:] + values[:-1]) / 2]
        places = np.arange(1, self.cell_count) / self.cell_count
        choices = [spoken[(places**skew * len(spoken)).astype(int)] for skew in _SKEWS]
        if self.cell_count == 2 or design.idle.shape[1] == 1:
            below = choices[0][:-1]
            choices += [np.append(np.minimum(below, top), top) for top in _vote_thresholds(design)]
        return choices

    def _cells(self, edges: Real, spoken: Real) -> Weights:
        if self.levels:
            return {"edges": edges, "levels": np.array(self.levels)}
        bounds = np.r_[0, np.searchsorted(spoken, edges, "right"), len(spoken)]
        medians = spoken[np.minimum((bounds[:-1] + bounds[1:]) // 2, len(spoken) - 1)]
        within = np.clip(medians, np.r_[-np.inf, edges], np.r_[edges, np.inf])
        return {"edges": edges, "levels": within}


def _coded(codebook: Weights, statistics: Real, delivery: Delivery) -> tuple[Real, Real]:
    """The value that each report will stand for, and whether it is sent."""
    is_sent = statistics > codebook["censor_edge"]
    if "edges" not in codebook:
        return statistics, is_sent
    codes = np.searchsorted(codebook["edges"], statistics)
    if delivery.flipped is not None:
        codes ^= delivery.flipped
    return codebook["levels"].take(codes, mode="clip"), is_sent


def _most_at_top(design: Design) -> float:
    """If more idle trials than the Pfa reached the highest score, Pd could never reach 1."""
    false_alarms = design.pfa * len(design.idle)
    return design.pfa * max(0.5, 1 - 2.5 / math.sqrt(false_alarms))


def _vote_thresholds(design: Design) -> list[float]:
    """Those at which k votes out of n just hold the Pfa, for several k."""
    users = design.idle.shape[1]
    descending = -np.sort(-design.idle)
    return [
        np.quantile(
            descending[:, k - 1],
            1 - (_most_at_top(design) if k == users else design.pfa),
            method="higher",
        )
        for k in np.unique(np.geomspace(1, users, _MOST_VOTE_RULES).round().astype(int))
    ]


def _merit(design: Design, codebook: Weights) -> tuple[bool, float]:
    """Whether Pd can reach 1 with this codebook, and the share of the busy trials it detects."""

    def scores(statistics: Real, busy: bool) -> Real:
        delivery = design.delivery(busy)
        sent = Reports(*_coded(codebook, statistics, delivery), codebook)
        return design.scores(delivery.carry(sent), busy)

    idle = scores(design.idle, busy=False)
    busy = scores(design.busy, busy=True)
    if not (len(idle) and len(busy)):
        return False, 0
    held = Calibration.holding(design.pfa, idle, idle)
    pd = np.mean(busy > held.threshold) + held.tie_share * np.mean(busy == held.threshold)
    return bool(np.mean(idle >= busy.max()) <= _most_at_top(design)), float(pd)
