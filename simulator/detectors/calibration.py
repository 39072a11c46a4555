"""Thresholds from scores, and what a score's place among idle ones means."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simulator.core.arrays import Bool, Int, Real
from simulator.core.intervals import bounded_mean
from simulator.core.models import tagged

_LOGITS = np.concatenate(
    [np.arange(-14, -5, 0.25), np.arange(-5, 5, 0.05), np.arange(5, 9.1, 0.25)]
)
LEVELS = 1 / (1 + np.exp(-_LOGITS))
"""The false-alarm probabilities at which idle scores are tabulated and ROC curves measured."""
CELL_EDGES = np.concatenate([[0], LEVELS, [1]])


@tagged("detectors.Target")
@dataclass(frozen=True)
class Target:
    """What a threshold is to hold."""

    name: Literal["pfa", "pd", "own_boundary"]
    rate: float = 0.5

    @property
    def is_busy(self) -> bool:
        """Whether it is a rate among busy trials."""
        return self.name == "pd"

    @property
    def rarer(self) -> float:
        """The share of trials on the threshold's rarer side."""
        return min(self.rate, 1 - self.rate)


def refuse_below_floor(pfa: float, floor: float) -> None:
    if pfa <= floor:
        raise ValueError(
            f"pfa: {pfa:g} cannot be held, since bit errors alone cause a floor of {floor:.3g}. "
            "Raise pfa or the vote's k, or lower the link's bit_error_rate"
        )


@dataclass(frozen=True)
class Verdicts:
    """Whether each trial is busy: at the threshold, and at both ends of its interval."""

    strict: Bool
    nominal: Bool
    lenient: Bool


@tagged("detectors.Calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    thresholds: Real
    """The strict end of the threshold's 95 % interval, the threshold, and the lenient end."""
    tie_shares: Real
    """The chance that a score equal to each of them counts as busy."""
    quantiles: Real
    """The idle score that is exceeded with each of `LEVELS`."""

    @property
    def threshold(self) -> float:
        return float(self.thresholds[1])

    @property
    def tie_share(self) -> float:
        return float(self.tie_shares[1])

    @classmethod
    def holding(
        cls, rate: float, scores: Real, idle: Real, independent: float = np.inf
    ) -> Calibration:
        """The threshold that a share `rate` of new scores like these will exceed."""
        ordered = np.sort(scores)
        interval = bounded_mean(rate, min(len(ordered), independent))
        rates = np.array([interval.low, rate, interval.high])
        thresholds = _exceeded_by(rates, ordered)
        above = len(ordered) - np.searchsorted(ordered, thresholds, "right")
        tied = len(ordered) - above - np.searchsorted(ordered, thresholds, "left")
        missing = rates * len(ordered) - above
        tie_shares = np.where(tied > 1, np.clip(missing / tied, 0, 1), 0)
        ordered_idle = ordered if idle is scores else np.sort(idle)
        return cls(thresholds, tie_shares, _exceeded_by(LEVELS, ordered_idle))

    @classmethod
    def fixed(cls, threshold: float, idle: Real) -> Calibration:
        return cls(np.full(3, threshold), np.zeros(3), _exceeded_by(LEVELS, np.sort(idle)))

    def toward(self, other: Calibration, share: float) -> Calibration:
        """Linear interpolation."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Calibration(*(mine + share * (theirs - mine) for mine, theirs in pairs))

    def exceeded(self, scores: Real, tie_draws: Callable[[], Real]) -> Bool:
        """Busy or not at each of the three thresholds, (3, trials). `tie_draws()` is uniform."""
        exceeds = scores > self.thresholds[:, None]
        if not self.tie_shares.any():
            return exceeds
        ties = scores == self.thresholds[:, None]
        return exceeds | (ties & (tie_draws() < self.tie_shares[:, None]))

    def ranks(self, scores: Real) -> Int:
        """The first of `LEVELS` at which each score would count as busy."""
        return len(LEVELS) - np.searchsorted(self.quantiles[::-1], scores)

    def cells(self, scores: Real) -> Int:
        """The two `CELL_EDGES` between which each score's false-alarm level lies, (trials, 2).

        Scores that tie share one wide cell.
        """
        higher = len(LEVELS) - np.searchsorted(self.quantiles[::-1], scores, "right")
        return np.column_stack([higher, self.ranks(scores) + 1])


def _exceeded_by(rates: Real, ordered: Real) -> Real:
    """A new score exceeds the k-th largest of n with probability k / (n + 1)."""
    places = np.floor(rates * (len(ordered) + 1) + 1e-9).astype(int)
    return ordered[-np.clip(places, 1, len(ordered))]
