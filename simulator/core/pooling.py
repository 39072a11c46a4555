"""One share, with its interval, from the sums of several repeats and drops."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Real, count_true, ratio
from simulator.core.intervals import Estimate, Z, bounded_mean, ratio_spread

_LARGEST_ERROR = 10


class Sums(NamedTuple):
    """What one run, or one set of independent trials, counted of a share Σ parts / Σ wholes."""

    parts: Any
    """One sum for each batch of a run. Independent trials are one batch."""
    wholes: Any
    least: float
    """Σ parts, at the end of the threshold's interval that makes it least."""
    most: float
    decisions: float
    """How many decisions the share rests on."""
    is_binomial: bool = True
    """Whether each decision counts as 0 or 1."""
    slow_states: float = np.inf
    """How many independent states the slowest process that matters went through."""
    follows_drop: bool = False
    """Whether an unlucky drop can move the share far."""
    is_share: bool = True
    """Whether it is at most 1, as a delay is not."""


@dataclass(frozen=True)
class Pool:
    """The sums of one share in each repeat and drop.

    Args:
        grid: A row for each repeat, with the sums of each of its drops.
        thresholds: How many thresholds, calibrated independently, they were counted at.
        recorded: How many independent decisions a recording can supply to all of them together.
        drops_differ: Whether the drops differ in more than their random streams.
    """

    grid: list[list[Sums]]
    thresholds: int = 1
    recorded: float = np.inf
    drops_differ: bool = False

    def column(self, name: str) -> Real:
        """One field of the sums: (repeats, drops), and (…, batches) for parts and wholes."""
        return np.array([[getattr(sums, name) for sums in row] for row in self.grid], float)

    def by_repeat(self) -> Real:
        return _ratios(self.column("parts"), self.column("wholes"), over=(1, 2))

    def by_drop(self) -> Real:
        return _ratios(self.column("parts"), self.column("wholes"), over=(0, 2))

    def estimate(self) -> Estimate:
        """The ratio of the sums, with the error of sampling, drops, thresholds and training."""
        parts = self.column("parts")
        wholes = self.column("wholes")
        if not wholes.sum():
            return Estimate(np.nan, np.nan, np.nan)
        if self.grid[0][0].is_share:
            return self._share(parts, wholes)
        return self._unbounded(parts, wholes)

    def _unbounded(self, parts: Real, wholes: Real) -> Estimate:
        """Student's interval for the logarithm, since such a ratio is skewed upwards.

        A run that missed the rare large values underrates its error too, so the upper end is wider.
        """
        value = ratio(parts.sum(), wholes.sum())
        if not value:
            return Estimate(value, value, np.nan)
        alike = np.sqrt(1 + count_true(wholes) / self.column("slow_states").sum())
        spreads = [ratio_spread(parts.sum(axis=x), wholes.sum(axis=x)) for x in ((0, 2), (1, 2))]
        spread = np.fmax.reduce([alike * ratio_spread(parts, wholes), *spreads])
        of_threshold = (self.column("most") - self.column("least")).sum() / (2 * wholes.sum())
        error = min(np.hypot(spread, of_threshold) / value, _LARGEST_ERROR)
        return Estimate(value, value * math.exp(-error), value * math.exp(error + error**2))

    def _share(self, parts: Real, wholes: Real) -> Estimate:
        value = min(ratio(parts.sum(), wholes.sum()), 1)  # a sum of shares can round past it
        of_drops = self._drop_error(value, parts.sum(axis=(0, 2)), wholes.sum(axis=(0, 2)))
        # Errors of different thresholds partly cancel, unless one recording set them all.
        cancelling = np.sqrt(self.thresholds) if np.isinf(self.recorded) else 1
        below = (value - self.column("least").sum() / wholes.sum()) / cancelling
        above = (self.column("most").sum() / wholes.sum() - value) / cancelling
        # Drops differ by their sampling error too, and repeats by that and their thresholds'.
        total = self._sampling_error(value, parts, wholes).widened_to(of_drops).plus(below, above)
        of_repeats = ratio_spread(parts.sum(axis=(1, 2)), wholes.sum(axis=(1, 2)))
        return total.widened_to(of_drops.plus(of_repeats, of_repeats))

    def _sampling_error(self, value: float, parts: Real, wholes: Real) -> Estimate:
        decisions = self.column("decisions").sum()
        estimate = Estimate.around(value)
        if self.grid[0][0].is_binomial or self.recorded < decisions:
            estimate = bounded_mean(value, min(decisions, self.recorded))
        slow_states = self.column("slow_states").sum()
        if self.grid[0][0].is_binomial and parts.shape[2] == 1 and np.isinf(slow_states):
            return estimate
        # Batches that share a slow state are alike, so they count for fewer.
        alike = np.sqrt(1 + count_true(wholes) / slow_states)
        spread = alike * ratio_spread(parts, wholes)
        return estimate.widened_to(_from_spread(value, spread, min(decisions, slow_states)))

    def _drop_error(self, value: float, parts: Real, wholes: Real) -> Estimate:
        spread = ratio_spread(parts, wholes)
        if self.drops_differ and self.grid[0][0].follows_drop:
            return _from_spread(value, spread, count_true(wholes))
        return Estimate.around(value, np.nan_to_num(spread))

    def outage(self, target: float) -> Estimate:
        """The share of drops that miss `target`. Those too near it to tell widen the interval."""
        drops = zip(*self.grid, strict=True)
        each = [Pool([[sums] for sums in drop], recorded=self.recorded) for drop in drops]
        value, low, high = np.transpose([pool.estimate() for pool in each])
        measured = count_true(~np.isnan(value))
        share, possibly, surely = (ratio(np.sum(x < target), measured) for x in (value, low, high))
        return bounded_mean(share, measured).plus(share - surely, possibly - share)


def _from_spread(value: float, spread: float, count: float) -> Estimate:
    """Student's interval, widened for a rare case that so few values may have missed."""
    variance = count * (spread / Z) ** 2
    return bounded_mean(value, count, variance).widened_to(Estimate.around(value, spread))


def _ratios(parts: Real, wholes: Real, over: tuple[int, ...]) -> Real:
    totals = wholes.sum(axis=over)
    return parts.sum(axis=over) / np.where(totals, totals, np.nan)
