"""95 % intervals."""

from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Real, ratio

Z = 1.959964
BATCHES = 20


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def at_least(self, half_width: float) -> "Estimate":
        """This interval, or ± `half_width` on each side where that is wider."""
        low, high = self.value - half_width, self.value + half_width
        return _clipped(self.value, np.fmin(self.low, low), np.fmax(self.high, high))

    def plus(self, below: float, above: float) -> "Estimate":
        """With an independent error added."""
        low = self.value - np.hypot(self.value - self.low, below)
        return _clipped(self.value, low, self.value + np.hypot(self.high - self.value, above))

    def named(self, name: str) -> dict[str, float]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), self, strict=True))


def _clipped(value: float, low: float, high: float) -> Estimate:
    return Estimate(value, float(np.clip(low, 0, 1)), float(np.clip(high, 0, 1)))


def wilson(rate: float, trials: float) -> Estimate:
    """Wilson's score interval for a rate seen in so many independent trials."""
    if not trials:
        return Estimate(rate, np.nan, np.nan)
    pull = Z**2 / trials
    center = (rate + pull / 2) / (1 + pull)
    half_width = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return _clipped(rate, min(center - half_width, rate), max(center + half_width, rate))


def detection_rate(hits: Real, trials: float, independent: float, spread: float = 0.0) -> Estimate:
    """A rate of busy verdicts, with the threshold's own error.

    `hits` counts them at the strict end of the threshold's interval, at the threshold, and at
    its lenient end. `spread` is a half-width known from batches or repeats.
    """
    strict, rate, lenient = (ratio(count, trials) for count in hits)
    sampled = wilson(rate, min(trials, independent)).at_least(spread)
    return sampled.plus(rate - strict, lenient - rate)


def share_below(rates: Real, target: float) -> Estimate:
    """The share of `rates` that miss `target`, among those that could be measured."""
    measured = int(np.isfinite(rates).sum())
    return wilson(ratio((rates < target).sum(), measured), measured)


def ratio_spread(parts: Real, wholes: Real) -> float:
    """The half-width of Σ parts / Σ wholes, if the pairs are independent of each other."""
    from scipy.special import stdtrit

    count, total = len(parts), wholes.sum()
    if count < 2 or not total:
        return np.nan
    residuals = parts - wholes * parts.sum() / total
    return float(
        stdtrit(count - 1, 0.975) * np.sqrt(residuals @ residuals * count / (count - 1)) / total
    )


def batch_spread(parts: Real, wholes: Real) -> float:
    """The same for series in time, by batch means."""
    starts = np.unique(np.arange(BATCHES) * len(parts) // BATCHES)
    return ratio_spread(*(np.add.reduceat(x, starts, dtype=float) for x in (parts, wholes)))
