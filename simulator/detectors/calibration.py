"""Thresholds from scores, and what a score's place among idle ones means."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.core.arrays import Bool, Real
from simulator.core.intervals import wilson

_LOGITS = np.concatenate(
    [np.arange(-14, -5, 0.25), np.arange(-5, 5, 0.05), np.arange(5, 9.1, 0.25)]
)
LEVELS = 1 / (1 + np.exp(-_LOGITS))
"""The false-alarm probabilities at which idle scores are tabulated and ROC curves measured."""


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

    @classmethod
    def holding(
        cls, rate: float, scores: Real, idle: Real, independent: float = np.inf
    ) -> "Calibration":
        """The threshold that a share `rate` of new scores like these will exceed."""
        ordered = np.sort(scores)
        nominal, low, high = wilson(rate, min(len(ordered), independent))
        rates = np.array([low, nominal, high])
        thresholds = _exceeded_by(rates, ordered)
        first, after = (np.searchsorted(ordered, thresholds, side) for side in ("left", "right"))
        wanted = rates * len(ordered) - (len(ordered) - after)
        shares = np.where(after - first > 1, np.clip(wanted / (after - first), 0, 1), 0)
        return cls(
            thresholds, shares, _exceeded_by(LEVELS, ordered if idle is scores else np.sort(idle))
        )

    @classmethod
    def fixed(cls, threshold: float, idle: Real) -> "Calibration":
        return cls(np.full(3, threshold), np.zeros(3), _exceeded_by(LEVELS, np.sort(idle)))

    def toward(self, other: "Calibration", share: float) -> "Calibration":
        """Linear interpolation."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Calibration(*(mine + share * (theirs - mine) for mine, theirs in pairs))

    def verdicts(self, scores: Real, tie_draws: Any) -> Bool:
        """Busy or not at each of the three thresholds, (3, trials). `tie_draws()` is uniform."""
        verdicts = scores > self.thresholds[:, None]
        if self.tie_shares.any():
            verdicts |= (scores == self.thresholds[:, None]) & (
                tie_draws() < self.tie_shares[:, None]
            )
        return verdicts

    def ranks(self, scores: Real) -> np.ndarray:
        """The first of `LEVELS` at which each score would count as busy."""
        return len(LEVELS) - np.searchsorted(self.quantiles[::-1], scores)

    def deflections(self, scores: Real) -> Real:
        """Scores mapped so that idle ones are standard normal."""
        from scipy.special import ndtri

        values, groups = np.unique(self.quantiles, return_inverse=True)
        # Tied scores share the middle of the levels that they span.
        levels = np.bincount(groups, LEVELS * np.gradient(LEVELS)) / np.bincount(
            groups, np.gradient(LEVELS)
        )
        return np.interp(scores, values, -ndtri(levels))


def _exceeded_by(rates: Real, ordered: Real) -> Real:
    """A new score exceeds the k-th largest of n with probability k / (n + 1)."""
    places = np.floor(rates * (len(ordered) + 1) + 1e-9).astype(int)
    return ordered[-np.clip(places, 1, len(ordered))]
