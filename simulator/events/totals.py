"""What a run counted. Totals add up over runs, which their ratios would not."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Bool, Int, count_true
from simulator.core.intervals import batch_sums
from simulator.core.pooling import Sums
from simulator.events.clock import TICKS_PER_S
from simulator.events.dependence import Dependence
from simulator.events.frames import Airtime, Frames, airtime
from simulator.events.schedule import Schedule, Setup
from simulator.network.control import ControlChannel

_UNPACKED_AT_ONCE = 2**20


class Totals(NamedTuple):
    """Plain numbers and lists, by the names of `Metrics`, so that a store can keep them."""

    counts: dict[str, int]
    ratios: dict[str, tuple[Any, Any]]
    """(part, whole) of the means that have no interval."""
    shares: dict[str, Sums]


def count(
    setup: Setup,
    control: ControlChannel,
    frames: Frames,
    perfect: Frames,
    depends: dict[str, Dependence],
) -> Totals:
    """Everything that `Metrics` is made from. `perfect` is the run with perfect sensing."""
    totals = Totals({}, {}, {})
    time = airtime(setup.schedule, frames)
    _count_verdicts(totals, frames)
    _count_airtime(totals, setup.schedule, frames, time)
    _count_perfect(totals, time if perfect is frames else airtime(setup.schedule, perfect), perfect)
    _count_periods(totals, setup.schedule, frames)
    _count_reporting(totals, setup.schedule, control, frames, time)
    for name, sums in totals.shares.items():
        seconds = min(sums.decisions, len(frames)) * setup.schedule.frame_s
        totals.shares[name] = sums._replace(
            slow_states=depends[name].slow_states(setup, frames, seconds),
            follows_drop=depends[name].reception,
        )
    return totals


def _count_verdicts(totals: Totals, frames: Frames) -> None:
    totals.counts["frames"] = len(frames)
    totals.counts["switching_frames"] = count_true(frames.switched & frames.decided)
    totals.counts["undecided_frames"] = count_true(~frames.decided)
    for rate, state, events in (("pd", "busy", "detections"), ("pfa", "idle", "false_alarms")):
        windows = frames.wholly(busy=state == "busy")
        decided = windows & frames.decided
        totals.shares[rate] = _busy_verdicts(frames, decided)
        totals.shares[f"{rate}_overall"] = _busy_verdicts(frames, windows)
        totals.counts[f"{state}_frames"] = count_true(decided)
        totals.counts[f"undecided_{state}"] = count_true(windows & ~decided)
        totals.counts[events] = count_true(decided & frames.decision)


def _busy_verdicts(frames: Frames, counted: Bool) -> Sums:
    undecided = count_true(counted & ~frames.decided)
    return Sums(
        parts=batch_sums(counted & frames.decision).tolist(),
        wholes=batch_sums(counted).tolist(),
        least=count_true(counted & frames.verdicts.strict) + undecided,
        most=count_true(counted & frames.verdicts.lenient) + undecided,
        decisions=count_true(counted),
    )


def _count_airtime(totals: Totals, schedule: Schedule, frames: Frames, time: Airtime) -> None:
    sends = ~frames.decision
    for name, part, whole in (
        ("hole_utilization", time.clear, time.idle),
        ("interference", time.collided, time.busy),
        ("throughput", time.clear, np.full(len(frames), schedule.frame_ticks)),
    ):
        wholes = batch_sums(whole)
        totals.shares[name] = Sums(
            parts=batch_sums(part * sends).tolist(),
            wholes=wholes.tolist(),
            least=float(part @ (frames.decided & ~frames.verdicts.lenient)),
            most=float(part @ (frames.decided & ~frames.verdicts.strict)),
            decisions=min(wholes.sum() / schedule.frame_ticks, len(frames)),
            is_binomial=False,
        )
    used = np.bincount(frames.channel[sends], time.clear[sends], len(frames.timetables))
    idle = [
        np.diff(timetable.periods(busy=False)).sum(dtype=float) for timetable in frames.timetables
    ]
    totals.ratios["channel_utilization"] = (used.tolist(), idle)


def _count_perfect(totals: Totals, time: Airtime, perfect: Frames) -> None:
    clear = float(time.clear @ ~perfect.busy)
    collided = float(time.collided @ ~perfect.busy)
    parts = {"hole_utilization": clear, "interference": collided, "throughput": clear}
    for name, part in parts.items():
        totals.ratios[f"{name}_perfect"] = (part, sum(totals.shares[name].wholes))


def _count_periods(totals: Totals, schedule: Schedule, frames: Frames) -> None:
    starts = np.arange(len(frames)) * schedule.frame_ticks
    window_ends = starts + schedule.sensing_ticks - 1
    holes = found = returns = 0
    delays = []
    for channel, timetable in enumerate(frames.timetables):
        here = frames.channel == channel
        idle = timetable.periods(busy=False)
        holes += len(idle)
        found += len(_first_within(idle, window_ends[here & ~frames.decision]))
        busy = timetable.periods(busy=True)
        busy = busy[busy[:, 0] > 0]
        returns += len(busy)
        delays.append(_first_within(busy, window_ends[here & frames.decision]))
    reporting_ticks = schedule.decision_tick - schedule.sensing_ticks + 1
    delays_s = (np.concatenate(delays) + reporting_ticks) / TICKS_PER_S
    totals.counts["holes_found"] = found
    totals.counts["holes_missed"] = holes - found
    totals.counts["returns_noticed"] = len(delays_s)
    totals.counts["returns_unnoticed"] = returns - len(delays_s)
    totals.ratios["detection_delay_s"] = (delays_s.sum(), len(delays_s))


def _first_within(periods: Int, times: Int) -> Int:
    """For each period that holds one of the times, how long after its start the first comes."""
    first = np.append(times, np.iinfo(np.int64).max)[np.searchsorted(times, periods[:, 0])]
    return (first - periods[:, 0])[first < periods[:, 1]]


def _count_reporting(
    totals: Totals, schedule: Schedule, control: ControlChannel, frames: Frames, time: Airtime
) -> None:
    reports, used = _by_user(frames, time.clear * ~frames.decision, control.faults.users)
    reports = reports - frames.withheld
    totals.counts["late_reports"] = int(reports[~control.faults.on_time].sum())
    totals.counts["lost_reports"] = frames.lost
    totals.counts["handoffs"] = count_true(frames.changed[1:] & frames.sensed[:-1])
    totals.ratios["report_bits"] = (control.bits * float(reports @ control.hops), len(frames))
    totals.ratios["report_time_s"] = (control.duration_s, 1)
    totals.ratios["user_throughput"] = (used.tolist(), len(frames) * schedule.frame_ticks)


def _by_user(frames: Frames, used: Int, users: int) -> tuple[Any, Any]:
    """Each user's count of reports, and its equal share of the ticks used while it was up."""
    if frames.up is None:
        return np.full(users, count_true(frames.sensed)), np.full(users, used.sum() / users)
    reports = np.zeros(users, int)
    shares = np.zeros(users)
    step = 1 + _UNPACKED_AT_ONCE // users
    for start in range(0, len(frames), step):
        rows = slice(start, start + step)
        up = np.unpackbits(frames.up[rows], axis=1, count=users)
        reports += up[frames.sensed[rows]].sum(axis=0, dtype=int)
        shares += used[rows] / np.maximum(up.sum(axis=1), 1) @ up
    return reports, shares
