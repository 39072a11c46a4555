"""From the totals of one run, or of many, to their metrics."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simulator.core.arrays import ratio
from simulator.core.intervals import Estimate
from simulator.core.pooling import Pool, Sums
from simulator.events.clock import TICKS_PER_S
from simulator.events.delays import Delays
from simulator.events.metrics import Metrics
from simulator.events.totals import Totals
from simulator.sampling.world import World

_OF_BUSY_WINDOWS = ("pd", "pd_overall", "interference", "primary_harm")
_PERCENTILE = 0.95


@dataclass(frozen=True)
class Runs:
    """The totals of each repeat (a row) and drop of one scenario. The rest is as for `Pool`."""

    totals: list[list[Totals]]
    world: World
    thresholds: int = 1
    drops_differ: bool = False

    @cached_property
    def pools(self) -> dict[str, Pool]:
        """Each ratio that has an interval."""
        return {
            name: self._pool(name, [[run.shares[name] for run in row] for row in self.totals])
            for name in self.totals[0][0].shares
        }

    def metrics(self) -> Metrics:
        """Counts add up, and every other metric is a ratio of sums."""
        runs = [run for repeat in self.totals for run in repeat]
        found: dict[str, Any] = {}
        for name in runs[0].counts:
            found[name] = sum(run.counts[name] for run in runs)
        for name in runs[0].ratios:
            parts, wholes = zip(*(run.ratios[name] for run in runs), strict=True)
            with np.errstate(invalid="ignore"):
                means = np.sum(parts, axis=0) / np.sum(wholes, axis=0, dtype=float)
            found[name] = tuple(means.tolist()) if means.ndim else float(means)
        pools = self.pools
        for name, pool in pools.items():
            found |= pool.estimate().named(name)
        found |= self._harm().named("primary_harm")
        found |= self._percentile().named("packet_delay_p95_s")
        found["independent_busy"] = int(min(found["busy_frames"], pools["pd"].recorded))
        found["independent_idle"] = int(min(found["idle_frames"], pools["pfa"].recorded))
        return Metrics(**{name: _one_nan(value) for name, value in found.items()})

    def _pool(self, name: str, grid: list[list[Any]]) -> Pool:
        recorded = self.world.when(busy=name in _OF_BUSY_WINDOWS).recorded_decisions
        sums = [[Sums(*one) for one in row] for row in grid]
        return Pool(sums, self.thresholds, recorded, self.drops_differ)

    def _harm(self) -> Estimate:
        """With a tuple in each field."""
        each = [
            self._pool("primary_harm", [[run.harm[primary] for run in row] for row in self.totals])
            for primary in range(len(self.totals[0][0].harm))
        ]
        return Estimate(*zip(*(pool.estimate() for pool in each), strict=True))  # type: ignore[arg-type]

    def _percentile(self) -> Estimate:
        """Woodruff's interval: that of the share of packets beyond it, read off their law."""
        delays = [[Delays(*map(np.array, run.delays)) for run in row] for row in self.totals]
        together = Delays(*map(np.concatenate, zip(*sum(delays, []), strict=True)))  # noqa: RUF017
        if not len(together.counts):
            return Estimate(np.nan, np.nan, np.nan)
        value = together.quantile(_PERCENTILE)

        def beyond(own: Delays, of_mean: Sums) -> Sums:
            parts = own.beyond(value, len(of_mean.wholes))
            count = parts.sum()
            error = count * (of_mean.most - of_mean.least) / (2 * max(sum(of_mean.parts), 1e-30))
            return of_mean._replace(
                parts=parts, least=count - error, most=count + error, is_share=True
            )

        rows = zip(delays, self.pools["packet_delay_s"].grid, strict=True)
        share = self._pool("", [list(map(beyond, *row, strict=True)) for row in rows]).estimate()
        low = together.quantile(_PERCENTILE - (share.high - share.value))
        high = together.quantile(_PERCENTILE + (share.value - share.low))
        # Their law ends at the longest delay seen, so the end is also raised as the mean's is.
        mean = self.pools["packet_delay_s"].estimate()
        high = np.fmax(high, value * ratio(mean.high, mean.value))
        return Estimate(*(float(ticks / TICKS_PER_S) for ticks in (value, low, high)))


def _one_nan(value: Any) -> Any:
    """NaN equals only its own object, and equal runs should have equal metrics."""
    if isinstance(value, tuple):
        return tuple(map(_one_nan, value))
    return np.nan if value != value else value
