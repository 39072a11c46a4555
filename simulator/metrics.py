"""What a run achieved. A rate with nothing to count is NaN, and intervals are 95 %."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simulator.clock import TICKS_PER_S, decision_tick, ticks
from simulator.core.arrays import Bool, Int, ratio
from simulator.core.display import html_table, shown
from simulator.core.intervals import Estimate, batch_spread, detection_rate, wilson
from simulator.engine import Frames
from simulator.sampling import independent_decisions
from simulator.scenario import Scenario


@dataclass(frozen=True)
class Metrics:
    pd: float
    """Over the windows that were wholly busy and could be decided."""
    pd_low: float
    pd_high: float
    pfa: float
    """Over the windows that were wholly idle and could be decided."""
    pfa_low: float
    pfa_high: float
    hole_utilization: float
    """The share of the primaries' idle time in which the secondaries transmit."""
    hole_utilization_low: float
    hole_utilization_high: float
    hole_utilization_perfect: float
    interference: float
    """The share of the primaries' busy time in which the secondaries transmit."""
    interference_low: float
    interference_high: float
    interference_perfect: float
    throughput: float
    """The share of all time in which the secondaries transmit without a collision."""
    throughput_low: float
    throughput_high: float
    throughput_perfect: float
    holes_found: int
    """Idle periods in which sensing ended with an idle verdict at least once."""
    holes_missed: int
    detection_delay_s: float
    """The mean time from a primary's return to the first busy verdict on it."""
    returns_noticed: int
    returns_unnoticed: int
    frames: int
    busy_frames: int
    idle_frames: int
    switching_frames: int
    undecided_frames: int
    detections: int
    false_alarms: int
    independent_busy: int
    """The busy frames that the intervals count: fewer, if a short recording repeats itself."""
    independent_idle: int
    report_bits: float
    """Sent in a mean frame, by all users and over all hops."""
    report_time_s: float
    late_reports: int
    lost_reports: int
    handoffs: int
    user_throughput: tuple[float, ...]
    """The users that are up share each transmission equally."""
    channel_utilization: tuple[float, ...]

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def rows(self) -> list[tuple[str, str, str, str]]:
        """(name, value, interval, value with perfect sensing), for display."""
        values, rows = vars(self), []
        for name, value in values.items():
            usual = name.startswith("independent") and value == values[f"{name[12:]}_frames"]
            uniform = isinstance(value, tuple) and len(set(value)) < 2
            if usual or uniform or name.endswith(("_low", "_high", "_perfect")):
                continue
            low, high, perfect = (values.get(f"{name}_{end}") for end in ("low", "high", "perfect"))
            interval = "" if low is None else f"{shown(low)} to {shown(high)}"
            rows.append((name, shown(value), interval, "" if perfect is None else shown(perfect)))
        return rows

    def _repr_html_(self) -> str:
        return html_table(
            {
                name: value
                + (interval and f" ({interval})")
                + (perfect and f"; {perfect} with perfect sensing")
                for name, value, interval, perfect in self.rows()
            }
        )


class Airtime(NamedTuple):
    """Ticks in each frame. The first three hold if the secondaries transmit in it."""

    start: Int
    clear: Int
    collided: Int
    idle: Int
    """Of all primaries together."""
    busy: Int


def airtime(scenario: Scenario, frames: Frames) -> Airtime:
    frame = ticks(scenario.frame_s)
    edges = np.arange(len(frames.channel) + 1) * frame
    start = edges[:-1] + decision_tick(scenario)
    retunes = np.diff(frames.channel, append=frames.channel[-1]) != 0
    stop = np.maximum(edges[1:] - retunes * ticks(min(scenario.handoff_s, scenario.frame_s)), start)
    collided, busy = np.zeros_like(start), np.zeros_like(start)
    for channel, timetable in enumerate(frames.timetables):
        here = frames.channel == channel
        collided[here] = timetable.busy_before(stop[here]) - timetable.busy_before(start[here])
        busy += np.diff(timetable.busy_before(edges))
    return Airtime(
        start, stop - start - collided, collided, len(frames.timetables) * frame - busy, busy
    )


def measure(scenario: Scenario, frames: Frames) -> Metrics:
    time = airtime(scenario, frames)
    return Metrics(
        **_detection(scenario, frames),
        **_access(scenario, frames, time),
        **_periods(scenario, frames, time),
        **_reporting(scenario, frames, time),
    )


def _detection(scenario: Scenario, frames: Frames) -> dict[str, Any]:
    found: dict[str, Any] = {
        "frames": len(frames.busy),
        "switching_frames": int((frames.switched & frames.decided).sum()),
        "undecided_frames": int((~frames.decided).sum()),
    }
    for rate, state, events in (("pd", "busy", "detections"), ("pfa", "idle", "false_alarms")):
        counted = (frames.busy == (state == "busy")) & frames.decided & ~frames.switched
        said = [counted & verdict for verdict in frames.verdicts.T]
        hits, total = np.array([np.count_nonzero(x) for x in said]), int(counted.sum())
        independent = int(min(total, independent_decisions(scenario, state == "busy")))
        found |= detection_rate(hits, total, independent, batch_spread(said[1], counted)).named(
            rate
        )
        found |= {
            f"{state}_frames": total,
            events: int(hits[1]),
            f"independent_{state}": independent,
        }
    return found


def _access(scenario: Scenario, frames: Frames, time: Airtime) -> dict[str, Any]:
    """Batch means give the sampling error, and the threshold's own interval adds to it."""
    strict, sends, lenient = (frames.decided & ~verdict for verdict in frames.verdicts.T)
    whole_frames = np.full(len(sends), ticks(scenario.frame_s))
    sending_share = max(1 - decision_tick(scenario) / ticks(scenario.frame_s), 1e-9)
    found: dict[str, float] = {}
    for name, part, whole in (
        ("hole_utilization", time.clear, time.idle),
        ("interference", time.collided, time.busy),
        ("throughput", time.clear, whole_frames),
    ):
        total = whole.sum(dtype=float)
        most, value, least, perfect = (
            ratio(part @ x, total) for x in (strict, sends, lenient, ~frames.busy)
        )
        # With few frames, batches can agree by chance, so each frame also counts as a trial.
        _, low, high = wilson(min(value / sending_share, 1), total / ticks(scenario.frame_s))
        counted = Estimate(value, low * sending_share, max(value, high * sending_share))
        estimate = counted.at_least(batch_spread(part * sends, whole))
        found |= estimate.plus(value - least, most - value).named(name) | {
            f"{name}_perfect": perfect
        }
    return found


def _periods(scenario: Scenario, frames: Frames, time: Airtime) -> dict[str, Any]:
    sensed = np.arange(len(frames.busy)) * ticks(scenario.frame_s) + ticks(scenario.sensing_s) - 1
    decision, found, noticed, delays = frames.decision, [], [], []

    def first_within(periods: Int, among: Bool) -> tuple[Int, Bool]:
        candidates = np.append(np.flatnonzero(among), 0)
        place = np.searchsorted(sensed[among], periods[:, 0])
        return candidates[place], (place < among.sum()) & (
            sensed[candidates[place]] < periods[:, 1]
        )

    for channel, timetable in enumerate(frames.timetables):
        here, returns = frames.channel == channel, timetable.periods(busy=True)
        returns = returns[returns[:, 0] > 0]
        found.append(first_within(timetable.periods(busy=False), here & ~decision)[1])
        frame, in_time = first_within(returns, here & decision)
        noticed.append(in_time)
        delays.append((time.start[frame] - returns[:, 0])[in_time])
    holes, seen, delay = np.concatenate(found), np.concatenate(noticed), np.concatenate(delays)
    return {
        "holes_found": int(holes.sum()),
        "holes_missed": int((~holes).sum()),
        "returns_noticed": int(seen.sum()),
        "returns_unnoticed": int((~seen).sum()),
        "detection_delay_s": ratio(delay.sum() / TICKS_PER_S, len(delay)),
    }


def _reporting(scenario: Scenario, frames: Frames, time: Airtime) -> dict[str, Any]:
    control, users, count = scenario.control, scenario.users, len(frames.busy)
    used = time.clear * ~frames.decision
    frames_up, shares = np.full(users, count), np.full(users, used.sum() / users)
    if frames.up is not None:
        frames_up, shares, step = np.zeros(users, int), np.zeros(users), 1 + 2**20 // users
        for start in range(0, count, step):
            up = np.unpackbits(frames.up[start : start + step], axis=1, count=users)
            frames_up += up.sum(axis=0, dtype=int)
            shares += used[start : start + step] / np.maximum(up.sum(axis=1), 1) @ up
    end = count * ticks(scenario.frame_s)
    return {
        "report_bits": float(control.bits * (frames_up @ control.hops) / count),
        "report_time_s": control.duration_s,
        "late_reports": int(frames_up[~control.on_time].sum()),
        "lost_reports": frames.lost,
        "handoffs": int(np.count_nonzero(np.diff(frames.channel))),
        "user_throughput": tuple((shares / end).tolist()),
        "channel_utilization": tuple(
            ratio(
                used[frames.channel == channel].sum(), np.diff(timetable.periods(busy=False)).sum()
            )
            for channel, timetable in enumerate(frames.timetables)
        ),
    }
