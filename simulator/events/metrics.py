"""What one run achieved, or several together."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simulator.core.display import html_table, shown
from simulator.core.pooling import Pool, Sums
from simulator.events.totals import Totals
from simulator.sampling.world import World

_OF_IDLE_WINDOWS = ("pfa", "pfa_overall", "hole_utilization", "throughput")


class Row(NamedTuple):
    """One metric as text. The last two are empty where it has none."""

    name: str
    value: str
    interval: str
    perfect: str


@dataclass(frozen=True)
class Metrics:
    """What a run achieved. A rate with nothing to count is NaN.

    `…_low` and `…_high` bound a 95 % interval for the long-run value. `…_perfect` is the value if
    each verdict, also to the policy, were the true state when sensing ended.

    Args:
        pd: The share of busy verdicts, among the decided windows that were wholly busy.
        pfa: The same among those that were wholly idle.
        pd_overall: `pd`, but with undecided windows counted as the busy verdicts that they become.
        pfa_overall: The same for `pfa`.
        hole_utilization: The share of the primaries' idle time in which the secondaries transmit.
        interference: The share of the primaries' busy time in which they do.
        throughput: The share of all time in which they transmit without a collision.
        holes_found: Idle periods with an idle verdict on a window that ended in them.
        holes_missed: The other idle periods.
        detection_delay_s: The mean time from a primary's return to the first busy verdict on it.
        returns_noticed: The returns that got such a verdict.
        returns_unnoticed: The other returns.
        frames: All frames, of which the next four are the parts.
        busy_frames: Those that `pd` counts.
        idle_frames: Those that `pfa` counts.
        switching_frames: Decided ones with a switch in the window.
        undecided_frames: Those with too few reports, or taken by a hand-off.
        undecided_busy: The undecided windows that were wholly busy.
        undecided_idle: Those that were wholly idle.
        detections: Busy verdicts in the busy frames.
        false_alarms: Busy verdicts in the idle frames.
        independent_busy: The busy frames that intervals count: fewer, if a recording is short.
        independent_idle: The same for idle frames.
        report_bits: What is sent in a mean frame, by all users and over all hops.
        report_time_s: The time from the end of sensing to the decision.
        late_reports: Reports that missed the deadline.
        lost_reports: Reports that were lost or, under consensus, exchanges.
        handoffs: Changes of channel.
        user_throughput: For each user. Those who are up share each transmission equally.
        channel_utilization: `hole_utilization` for each licensed channel.

    Example:
        >>> import simulator as sim
        >>> sim.simulate(sim.Scenario(detector="energy"), duration_s=10).metrics.frames
        200
    """

    pd: float
    pd_low: float
    pd_high: float
    pfa: float
    pfa_low: float
    pfa_high: float
    pd_overall: float
    pd_overall_low: float
    pd_overall_high: float
    pfa_overall: float
    pfa_overall_low: float
    pfa_overall_high: float
    hole_utilization: float
    hole_utilization_low: float
    hole_utilization_high: float
    hole_utilization_perfect: float
    interference: float
    interference_low: float
    interference_high: float
    interference_perfect: float
    throughput: float
    throughput_low: float
    throughput_high: float
    throughput_perfect: float
    holes_found: int
    holes_missed: int
    detection_delay_s: float
    returns_noticed: int
    returns_unnoticed: int
    frames: int
    busy_frames: int
    idle_frames: int
    switching_frames: int
    undecided_frames: int
    undecided_busy: int
    undecided_idle: int
    detections: int
    false_alarms: int
    independent_busy: int
    independent_idle: int
    report_bits: float
    report_time_s: float
    late_reports: int
    lost_reports: int
    handoffs: int
    user_throughput: tuple[float, ...]
    channel_utilization: tuple[float, ...]

    def as_dict(self) -> dict[str, Any]:
        """Every metric by its name."""
        return dataclasses.asdict(self)

    def rows(self) -> list[Row]:
        """The metrics as text for a table, without those that only repeat another."""
        ends = ("_low", "_high", "_perfect")
        names = [name for name in vars(self) if not name.endswith(ends)]
        repeated = self._repeated()
        return [self._row(name) for name in names if name not in repeated]

    def _repeated(self) -> set[str]:
        repeated = set()
        if not self.undecided_busy + self.undecided_idle:
            repeated |= {"pd_overall", "pfa_overall", "undecided_busy", "undecided_idle"}
        if self.independent_busy == self.busy_frames:
            repeated.add("independent_busy")
        if self.independent_idle == self.idle_frames:
            repeated.add("independent_idle")
        if len(set(self.user_throughput)) == 1:
            repeated.add("user_throughput")
        if len(self.channel_utilization) == 1:
            repeated.add("channel_utilization")
        return repeated

    def _row(self, name: str) -> Row:
        values = vars(self)
        interval = perfect = ""
        if f"{name}_low" in values:
            interval = f"{shown(values[f'{name}_low'])} to {shown(values[f'{name}_high'])}"
        if f"{name}_perfect" in values:
            perfect = shown(values[f"{name}_perfect"])
        return Row(name, shown(values[name]), interval, perfect)

    def _repr_html_(self) -> str:
        cells = {}
        for row in self.rows():
            cells[row.name] = row.value
            if row.interval:
                cells[row.name] += f" ({row.interval})"
            if row.perfect:
                cells[row.name] += f"; {row.perfect} with perfect sensing"
        return html_table(cells)


@dataclass(frozen=True)
class Runs:
    """The totals of each repeat (a row) and drop of one scenario. The rest is as for `Pool`."""

    totals: list[list[Totals]]
    world: World
    thresholds: int = 1
    drops_differ: bool = False

    @cached_property
    def pools(self) -> dict[str, Pool]:
        """Each share that has an interval."""
        return {
            name: Pool(
                [[Sums(*run.shares[name]) for run in repeat] for repeat in self.totals],
                self.thresholds,
                self.world.when(busy=name not in _OF_IDLE_WINDOWS).recorded_decisions,
                self.drops_differ,
            )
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
        found["independent_busy"] = int(min(found["busy_frames"], pools["pd"].recorded))
        found["independent_idle"] = int(min(found["idle_frames"], pools["pfa"].recorded))
        return Metrics(**found)
