"""The second stage of a detector: what a user makes of its local statistic to send it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from simulator.attacks import Falsifier
from simulator.core.arrays import Int, Real, Weights, count_true
from simulator.core.models import model
from simulator.core.validation import Number
from simulator.detectors.calibration import LEVELS, Calibration
from simulator.detectors.reception import Reception
from simulator.detectors.reports import Report
from simulator.network.delivery import Delivery, Reports

_TIE_BREAK = 1e-12
_NEAR_ZERO = 1e-290


class Design(NamedTuple):
    """What a quantizer may learn from."""

    idle: Real
    """The users' statistics in idle trials, (trials, users)."""
    busy: Real
    pfa: float
    flip: Real
    """For each user, the chance that a bit arrives reversed."""
    delivery: Callable[[bool], Delivery]
    """What the link does in the busy trials, or in the idle ones."""
    scores: Callable[[Reports, bool], Real]
    """The center's scores of what arrives in them, where it can decide."""


class Quantizer:
    """The base of a quantizer, and the one that sends the statistic as it is."""

    has_threshold: ClassVar[bool] = False
    """Whether what is sent depends on the threshold in force."""
    learns: ClassVar[bool] = False

    @property
    def has_checksum(self) -> bool:
        """If so, a bit error loses a report. Otherwise it changes it."""
        return True

    @property
    def censors(self) -> bool:
        """Whether a user may stay silent."""
        return False

    @property
    def fixed_threshold(self) -> float | None:
        """A threshold that is given, and so is not calibrated."""
        return None

    def size(self, exact_bits: int) -> int:
        """The bits of a report whose exact value would take `exact_bits`."""
        return exact_bits

    def learn(self, design: Design) -> Weights:
        """The codebook, if it `learns` one."""
        return {}

    def send(self, sender: Sender, reception: Reception, threshold: float) -> Reports:
        """Every user's report, with what falsifiers and flipped bits have done to it."""
        values = sender.report.compute(reception.as_claimed())
        return Reports.all_of(values, reception.observation.users)

    def require_effect(self, falsifier: Falsifier) -> None:
        """Refuse an attack that could not act on these reports."""
        if not hasattr(falsifier, "claimed_powers"):
            raise ValueError(
                "attack: `claims` falsifies only votes and `Fused` reports. For this detector it "
                "also needs a method `claimed_powers` of (rng, powers, finds_busy)"
            )

    def cells(self, calibration: Calibration, scores: Real) -> Int:
        """As `Calibration.cells`, but no finer than the center can tell from these reports."""
        return calibration.cells(scores)


@dataclass(frozen=True, eq=False)
class Sender:
    """What each user does: its local statistic, and its quantizer with their codebook."""

    report: Report
    quantizer: Quantizer
    codebook: Weights = field(default_factory=dict)

    def send(self, reception: Reception, threshold: float = 0.0) -> Reports:
        """What leaves the users, with the bits that will flip already flipped."""
        key = (self, self.quantizer.has_threshold and threshold)
        if key not in reception.sent:
            reception.sent[key] = self.quantizer.send(self, reception, threshold)
        return reception.sent[key]

    def receive(self, reception: Reception, threshold: float = 0.0) -> Reports:
        """Local statistic, quantizer and link: what the center gets."""
        return reception.delivery.carry(self.send(reception, threshold))

    def ballots(self, reception: Reception) -> Real:
        """The statistics that users vote on. One that ties with a threshold falls by chance."""
        statistics = self.report.compute(reception.observation)
        if not self.report.can_tie:
            return statistics
        draws = 1 - reception.streams.rng("local ties").random(statistics.shape)
        return statistics - _TIE_BREAK * draws * (np.abs(statistics, dtype=float) + _NEAR_ZERO)


@model(tag="detectors.OneBit")
class OneBit(Quantizer):
    """A vote: whether the statistic exceeds the local threshold.

    The simulation keeps the statistic itself, mirrored about the threshold if the vote arrives
    reversed. One score then tells the verdict at any threshold, which calibration needs.

    Args:
        threshold: In the statistic's units. None calibrates it to hold the network's target.
    """

    threshold: Number | None = None
    has_threshold: ClassVar[bool] = True

    @property
    def has_checksum(self) -> bool:
        return False

    @property
    def fixed_threshold(self) -> float | None:
        return self.threshold

    def size(self, exact_bits: int) -> int:
        return 1

    def send(self, sender: Sender, reception: Reception, threshold: float) -> Reports:
        heard = as_heard(sender.ballots(reception), threshold, reception)
        return Reports.all_of(heard, reception.observation.users)

    def require_effect(self, falsifier: Falsifier) -> None:
        """Every falsifier can replace a vote."""

    def cells(self, calibration: Calibration, scores: Real) -> Int:
        edge = max(1, count_true(calibration.quantiles >= calibration.threshold))
        is_busy = scores[:, None] > calibration.threshold
        return np.where(is_busy, [0, edge], [edge, len(LEVELS) + 1])


def as_heard(
    ballots: Real, threshold: float, reception: Reception, rows: slice = slice(None)
) -> Real:
    """The ballots of those trials, each mirrored about the threshold if it arrives reversed."""
    flipped = reception.delivery.flipped
    if flipped is None and not reception.falsifiers:
        return ballots
    votes = ballots > threshold
    heard, _ = reception.claims(votes, rows)
    if flipped is not None:
        heard = heard ^ flipped[rows]
    return np.where(heard == votes, ballots, 2 * threshold - ballots)


def local_threshold(ordered: Real, surplus: Callable[[float], float]) -> float | None:
    """The one of these rising ballots at which `surplus` falls through 0, if there is one."""
    from scipy.optimize import brentq

    def at(place: float) -> float:
        return float(ordered[round(place)])

    last = len(ordered) - 1
    if surplus(at(0)) <= 0 or surplus(at(last)) >= 0:
        return None
    return at(brentq(lambda place: surplus(at(place)), 0, last, xtol=1))
