"""95 % intervals for a share, a number from 0 to 1."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Int, Real

Z = 1.959964
_TAIL = 0.025
_BATCHES = 20
_UNSEEN = 0.5
"""The weight of the extreme case that each end of an interval allows for, in observations."""


class Estimate(NamedTuple):
    """A share, with the ends of its interval."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, half_width: float = 0.0) -> Estimate:
        return _clipped(value, value - half_width, value + half_width)

    def widened_to(self, other: Estimate) -> Estimate:
        """The interval that covers both: for two measures of the same error."""
        return _clipped(self.value, np.fmin(self.low, other.low), np.fmax(self.high, other.high))

    def plus(self, below: float, above: float) -> Estimate:
        """With an independent error added."""
        low = self.value - np.hypot(self.value - self.low, below)
        high = self.value + np.hypot(self.high - self.value, above)
        return _clipped(self.value, low, high)

    def named(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def _clipped(value: float, low: float, high: float) -> Estimate:
    return Estimate(value, float(max(low, 0)), float(min(high, 1)))


def bounded_mean(mean: float, count: float, variance: float = np.inf) -> Estimate:
    """The interval for a mean of `count` independent values from 0 to 1, of that variance each.

    A few values can all miss a rare case, so each end counts half a value more at its extreme.
    The mean then follows a beta law. By default the values are 0 or 1, and this is
    Clopper and Pearson's interval with half an event in place of a whole one.
    """
    from scipy.special import betaincinv

    if not count or np.isnan(mean):
        return Estimate(mean, np.nan, np.nan)
    variance = np.fmin(variance, mean * (1 - mean))
    extra = _UNSEEN / (count + _UNSEEN)

    def end(extreme: float, probability: float) -> float:
        center = mean + extra * (extreme - mean)
        spread = (1 - extra) * (variance + extra * (extreme - mean) ** 2)
        if spread <= 0:
            return mean
        strength = center * (1 - center) / spread * (count + _UNSEEN + 1) - 1
        return betaincinv(center * strength, (1 - center) * strength, probability)

    return _clipped(mean, min(end(0, _TAIL), mean), max(end(1, 1 - _TAIL), mean))


def ratio_spread(parts: Real, wholes: Real) -> float:
    """The half-width of Σ parts / Σ wholes by Student's t, if the pairs are independent."""
    from scipy.special import stdtrit

    count = np.count_nonzero(wholes)
    if count < 2:
        return np.nan
    residuals = (parts - wholes * parts.sum() / wholes.sum()).ravel()
    deviation = np.sqrt(residuals @ residuals * count / (count - 1)) / wholes.sum()
    return float(stdtrit(count - 1, 1 - _TAIL) * deviation)


def batch_sums(series: Real) -> Real:
    """Sums over 20 equal stretches of a series in time, which are nearly independent."""
    return np.add.reduceat(series, batch_starts(len(series)), dtype=float)


def batch_starts(length: int) -> Int:
    """Where those stretches begin."""
    return np.unique(np.arange(_BATCHES) * length // _BATCHES)
