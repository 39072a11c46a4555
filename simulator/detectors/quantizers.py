"""The second stage of a detector: what a user makes of its local statistic to send it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from simulator.attacks import Falsifier
from simulator.core.arrays import Array, Bool, Int, Real, count_true, returned
from simulator.detectors.calibration import LEVELS, Calibration
from simulator.detectors.reception import Reception
from simulator.detectors.reports import Report


class Quantizer(Protocol):
    """What a features stage names as its `quantizer`."""

    has_threshold: ClassVar[bool]
    """Whether what is sent depends on the threshold in force."""

    def bits(self, exact_bits: int) -> int:
        """The size of a report whose exact value would take `exact_bits`."""

    def send(self, report: Report, reception: Reception, threshold: float) -> Array:
        """Every user's report, with what falsifiers and flipped bits have done to it."""

    def require_effect(self, falsifier: Falsifier) -> None:
        """Refuse an attack that could not act on these reports."""

    def cells(self, calibration: Calibration, scores: Real) -> Int:
        """As `Calibration.cells`, but no finer than the center can tell from these reports."""


@dataclass(frozen=True)
class Exact(Quantizer):
    """The statistic is sent as it is."""

    has_threshold: ClassVar[bool] = False

    def bits(self, exact_bits: int) -> int:
        return exact_bits

    def send(self, report: Report, reception: Reception, threshold: float) -> Array:
        return report.compute(reception.as_claimed())

    def require_effect(self, falsifier: Falsifier) -> None:
        if not hasattr(falsifier, "claimed_powers"):
            raise ValueError(
                "attack: `claims` falsifies only votes. For this detector's reports it also "
                "needs a method `claimed_powers` of (rng, powers, finds_busy)"
            )

    def cells(self, calibration: Calibration, scores: Real) -> Int:
        return calibration.cells(scores)


@dataclass(frozen=True)
class OneBit(Quantizer):
    """A vote: whether the statistic exceeds the local threshold.

    The simulation keeps the statistic itself, mirrored about the threshold if the vote arrives
    reversed. One score then tells the verdict at any threshold, which calibration needs.
    """

    has_threshold: ClassVar[bool] = True

    def bits(self, exact_bits: int) -> int:
        return 1

    def send(self, report: Report, reception: Reception, threshold: float) -> Array:
        statistics = report.compute(reception.observation)
        return as_heard(statistics, threshold, reception.delivery.flipped, reception)

    def require_effect(self, falsifier: Falsifier) -> None:
        """Every falsifier can replace a vote."""

    def cells(self, calibration: Calibration, scores: Real) -> Int:
        edge = max(1, count_true(calibration.quantiles >= calibration.threshold))
        is_busy = scores[:, None] > calibration.threshold
        return np.where(is_busy, [0, edge], [edge, len(LEVELS) + 1])


def as_heard(values: Real, threshold: float, flipped: Bool | None, reception: Reception) -> Real:
    """The values, each mirrored about the threshold if its vote arrives reversed."""
    if flipped is None and reception.falsifier is None:
        return values
    votes = values > threshold
    heard = votes
    if reception.falsifier:
        claims = reception.falsifier.claims(reception.attack_rng, votes.copy())
        heard = returned("attack: `claims`", claims, votes.shape, kinds="b")
    if flipped is not None:
        heard = heard ^ flipped
    return np.where(heard == votes, values, 2 * threshold - values)
