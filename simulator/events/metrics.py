"""What one run achieved, or several together."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simulator.core.display import html_table, shown

_ROUNDING = 1e-12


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
    each verdict, also to the policy, were the true state when sensing ended. With several groups
    that is NaN: run the scenario again with `perfect_sensing=True`.

    Args:
        pd: The share of busy verdicts, among all users' decided windows that were wholly busy.
        pfa: The same among those with no primary on the channel.
        pd_overall: `pd`, but with undecided windows counted as the busy verdicts that they become.
        pfa_overall: The same for `pfa`.
        hole_utilization: The share of the primaries' idle time in which the secondaries transmit.
        interference: The share of the primaries' busy time in which they do.
        throughput: All successful airtime over the run's length. With reuse it can exceed 1.
        fairness: Jain's index of `user_throughput`: 1 if all are equal, and 1/users at worst.
        collisions: How often a user's frame was lost to another secondary.
        collision_rate: The share of the users' sending frames that were.
        primary_harm: For each primary, the share of its busy time in which it was harmed.
        packet_delay_s: The mean time from a delivered packet's arrival to its end.
        packet_delay_p95_s: The 95th percentile of that time.
        packets_arrived: All packets. Those that are neither delivered nor dropped still wait.
        packets_delivered: Those that got through.
        packets_dropped: Those that found their queue full.
        delivered_per_s: The packets that all users deliver in a second.
        drop_rate: The share of arriving packets that are dropped.
        energy_per_packet_j: All users' energy, over the packets delivered.
        holes_found: Idle periods with an idle verdict on a window that ended in them.
        holes_missed: The other idle periods.
        detection_delay_s: The mean time from a primary's return to the first busy verdict on it.
        returns_noticed: The returns that got such a verdict.
        returns_unnoticed: The other returns.
        frames: All frames. Each count of frames or verdicts below is the mean user's, rounded.
        busy_frames: Those that `pd` counts.
        idle_frames: Those that `pfa` counts.
        switching_frames: Decided ones with a switch in the window.
        exposed_frames: Decided ones with a primary on the channel that the user could not harm.
        sleeping_frames: Those that the policy slept through.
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
        handoffs: Changes of channel, of all groups.
        user_throughput: Each user's successful airtime over the run's length.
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
    fairness: float
    fairness_low: float
    fairness_high: float
    collisions: int
    collision_rate: float
    collision_rate_low: float
    collision_rate_high: float
    primary_harm: tuple[float, ...]
    primary_harm_low: tuple[float, ...]
    primary_harm_high: tuple[float, ...]
    packet_delay_s: float
    packet_delay_s_low: float
    packet_delay_s_high: float
    packet_delay_p95_s: float
    packet_delay_p95_s_low: float
    packet_delay_p95_s_high: float
    packets_arrived: int
    packets_delivered: int
    packets_dropped: int
    delivered_per_s: float
    delivered_per_s_low: float
    delivered_per_s_high: float
    drop_rate: float
    drop_rate_low: float
    drop_rate_high: float
    energy_per_packet_j: float
    energy_per_packet_j_low: float
    energy_per_packet_j_high: float
    holes_found: int
    holes_missed: int
    detection_delay_s: float
    returns_noticed: int
    returns_unnoticed: int
    frames: int
    busy_frames: int
    idle_frames: int
    switching_frames: int
    exposed_frames: int
    sleeping_frames: int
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

    def __eq__(self, other: object) -> bool:
        """Two runs that both had nothing to count agree, though NaN differs from itself."""
        if not isinstance(other, Metrics):
            return NotImplemented
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return all(np.array_equal(*pair, equal_nan=True) for pair in pairs)

    def __hash__(self) -> int:
        return hash((self.frames, self.detections, self.false_alarms))

    def as_dict(self) -> dict[str, Any]:
        """Every metric by its name."""
        return dataclasses.asdict(self)

    def rows(self) -> list[Row]:
        """The metrics as text for a table, without those that say nothing of this run."""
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
        if np.ptp(self.user_throughput) < _ROUNDING:
            repeated |= {"user_throughput", "fairness"}
        if not self.collisions:
            repeated |= {"collisions", "collision_rate"}
        if len(self.primary_harm) == 1 and not self.exposed_frames:
            repeated.add("primary_harm")
        if not self.packets_arrived:
            repeated |= {name for name in vars(self) if "packet" in name}
            repeated |= {"delivered_per_s", "drop_rate"}
        repeated |= {name for name in ("exposed_frames", "sleeping_frames") if not vars(self)[name]}
        if len(self.channel_utilization) == 1:
            repeated.add("channel_utilization")
        return repeated

    def _row(self, name: str) -> Row:
        values = vars(self)
        interval = perfect = ""
        if isinstance(values.get(f"{name}_low"), float):
            interval = f"{shown(values[f'{name}_low'])} to {shown(values[f'{name}_high'])}"
        if not np.isnan(values.get(f"{name}_perfect", np.nan)):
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
