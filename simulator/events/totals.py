"""What a run counted. Totals add up over runs, which their ratios would not."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Real, count_true, ratio
from simulator.core.pooling import Sums
from simulator.events import tally as t
from simulator.events.clock import NEVER, TICKS_PER_S
from simulator.events.delays import Delays
from simulator.events.dependence import Dependence
from simulator.events.engine import Engine
from simulator.mac import Consumption
from simulator.network.control import ControlChannel

_PERFECT_PARTS = {"hole_utilization": "used", "interference": "harmed", "throughput": "success"}


class Totals(NamedTuple):
    """Plain numbers and lists, by the names of `Metrics`, so that a store can keep them."""

    counts: dict[str, int]
    ratios: dict[str, tuple[Any, Any]]
    """(part, whole) of the means that have no interval."""
    shares: dict[str, Sums]
    harm: list[Sums]
    """For each primary."""
    delays: list[list[int]]
    """As in `Delays`."""


@dataclass(frozen=True)
class Counted:
    """A finished run. `perfect` is the tally of the same with perfect sensing, if that was made."""

    engine: Engine
    tally: t.Tally
    perfect: t.Tally | None
    control: ControlChannel
    consumption: Consumption

    def totals(self, depends: dict[str, Dependence]) -> Totals:
        """Everything that `Metrics` is made from."""
        shares = self._verdicts() | self._airtime() | self._packets()
        shares = {name: self._slowed(sums, depends[name]) for name, sums in shares.items()}
        harm = [self._slowed(sums, depends["interference"]) for sums in self._harm()]
        counts, delay = self._periods()
        ratios = self._ratios(shares) | {"detection_delay_s": delay}
        delays = [column.tolist() for column in Delays.of(self.tally.delays)]
        return Totals(self._counts() | counts, ratios, shares, harm, delays)

    @property
    def _users(self) -> int:
        return self.engine.setup.world.frontend.users

    @property
    def _frame_ticks(self) -> int:
        return self.engine.setup.schedule.frame_ticks

    @cached_property
    def _edges(self) -> Any:
        """Of the batches, in ticks."""
        return np.append(self.engine.ledger.batch_starts, self.engine.frames) * self._frame_ticks

    @cached_property
    def _lengths(self) -> Real:
        return np.diff(self._edges).astype(float)

    def _slowed(self, sums: Sums, depends: Dependence) -> Sums:
        setup = self.engine.setup
        seconds = min(sums.decisions, self.engine.frames) * setup.schedule.frame_s
        states = depends.slow_states(setup, self.engine.air.timetables, seconds)
        return sums._replace(
            slow_states=min(states, sums.slow_states), follows_drop=depends.reception
        )

    def _counts(self) -> dict[str, int]:
        sums = self.tally.sums
        windows = self.tally.windows.sum(axis=2) / self._users
        decided = windows[:, t.ALL] - windows[:, t.UNDECIDED]
        says_busy = windows[:, t.NOMINAL] - windows[:, t.UNDECIDED]
        counts = {
            "frames": self.engine.frames,
            "busy_frames": decided[t.BUSY],
            "idle_frames": decided[t.IDLE],
            "switching_frames": decided[t.SWITCHING],
            "exposed_frames": decided[t.EXPOSED],
            "sleeping_frames": windows[t.SLEEPING, t.ALL],
            "undecided_frames": windows[:, t.UNDECIDED].sum() - windows[t.SLEEPING, t.ALL],
            "undecided_busy": windows[t.BUSY, t.UNDECIDED],
            "undecided_idle": windows[t.IDLE, t.UNDECIDED],
            "detections": says_busy[t.BUSY],
            "false_alarms": says_busy[t.IDLE],
            "handoffs": sums["retunes"].sum(),
        }
        counts |= {
            name: sums[name].sum() for name in ("late_reports", "lost_reports", "collisions")
        }
        counts |= {f"packets_{x}": sums[x].sum() for x in ("arrived", "delivered", "dropped")}
        return {name: round(count) for name, count in counts.items()}

    def _verdicts(self) -> dict[str, Sums]:
        shares = {}
        for name, kind in (("pd", t.BUSY), ("pfa", t.IDLE)):
            windows = self.tally.windows[kind]
            verdicts_per_user = windows[t.GROUPS].sum() / max(windows[t.ALL].sum(), 1)
            for suffix, counted in (("", windows - windows[t.UNDECIDED]), ("_overall", windows)):
                shares[name + suffix] = Sums(
                    parts=counted[t.NOMINAL].tolist(),
                    wholes=counted[t.ALL].tolist(),
                    least=counted[t.STRICT].sum(),
                    most=counted[t.LENIENT].sum(),
                    decisions=counted[t.ALL].sum() * verdicts_per_user,
                )
        return shares

    @cached_property
    def _access_error(self) -> tuple[float, float]:
        """The share by which idle verdicts on usable channels fall and rise, across the
        threshold's interval. All that the users send follows them."""
        windows = self.tally.windows[[t.IDLE, t.EXPOSED]].sum(axis=(0, 2))
        idle = max(windows[t.ALL] - windows[t.NOMINAL], 1)
        fewer = windows[t.LENIENT] - windows[t.NOMINAL]
        return fewer / idle, (windows[t.NOMINAL] - windows[t.STRICT]) / idle

    def _sums(self, parts: Real, wholes: Real, decisions: float, is_share: bool = True) -> Sums:
        fewer, more = self._access_error
        ends = (parts.sum() * (1 - fewer), parts.sum() * (1 + more))
        return Sums(parts.tolist(), wholes.tolist(), *ends, decisions, False, is_share=is_share)

    def _of_time(self, parts: Real, wholes: Real, users: int = 1, is_share: bool = True) -> Sums:
        """A ratio of times, which are summed over so many users."""
        frames = wholes.sum() / (users * self._frame_ticks)
        return self._sums(parts, wholes, min(frames, self.engine.frames), is_share)

    def _with_misses(self, sums: Sums) -> Sums:
        """Harm also changes by a frame's airtime with each miss that the threshold would turn."""
        windows = self.tally.windows[t.BUSY].sum(axis=1)
        airtime = self._frame_ticks - self.engine.setup.schedule.look_ticks
        each = airtime * sum(sums.wholes) / max(self.tally.sums["busy"].sum(), 1)
        least = max(sums.least - each * (windows[t.LENIENT] - windows[t.NOMINAL]), 0)
        most = sums.most + each * (windows[t.NOMINAL] - windows[t.STRICT])
        return sums._replace(least=least, most=most)

    def _airtime(self) -> dict[str, Sums]:
        setup = self.engine.setup
        sums = self.tally.sums
        users = self._users
        idle = np.maximum(self._lengths * users * setup.schedule.channels - sums["busy"], 0)
        reuses = min(len(setup.groups), setup.schedule.channels) > 1 or setup.medium.mac.range_m
        is_share = not (reuses or setup.medium.demand)
        sending_frames = min(sums["attempts"].sum(), self.engine.frames)
        return {
            "hole_utilization": self._of_time(sums["used"], idle, users),
            "interference": self._with_misses(self._of_time(sums["harmed"], sums["busy"], users)),
            "throughput": self._of_time(sums["success"], self._lengths, is_share=is_share),
            "collision_rate": self._sums(sums["collisions"], sums["attempts"], sending_frames),
            "fairness": self._fairness(),
        }

    def _harm(self) -> list[Sums]:
        each = zip(self.engine.ledger.state.harm.T, self.engine.air.timetables, strict=True)
        return [
            self._with_misses(self._of_time(harm, 1.0 * np.diff(one.busy_before(self._edges))))
            for harm, one in each
        ]

    def _fairness(self) -> Sums:
        """By the jackknife over batches. Noise biases the index, which widens both ends."""
        success = self.engine.ledger.state.success
        batches = len(success)
        value = _jain(success.sum(axis=0))
        if np.isnan(value):
            return Sums([0] * batches, [0] * batches, 0, 0, 0, False)
        without = np.nan_to_num([_jain(x) for x in success.sum(axis=0) - success], nan=value)
        parts = value + (batches - 1) * (without.mean() - without)
        bias = (batches - 1) * max(value - without.mean(), 0)
        ends = (batches * max(value - 2 * bias, 0), batches * min(value + 2 * bias, 1))
        return Sums(parts.tolist(), [1] * batches, *ends, self.engine.frames, False)

    def _packets(self) -> dict[str, Sums]:
        sums = self.tally.sums
        delivered = sums["delivered"]
        count = min(delivered.sum(), self.engine.frames)
        seconds = self._lengths / TICKS_PER_S * bool(self.engine.setup.medium.demand)
        # Packets that wait together fare alike. In a queue of mean length L, about (1 + L)² do.
        length = sums["delay"].sum() / (self._users * self._lengths.sum())
        alike = (1 + length) ** 2
        arrived = min(sums["arrived"].sum() / alike, self.engine.frames)
        delay = self._sums(sums["delay"] / TICKS_PER_S, delivered, count, is_share=False)
        drops = self._sums(sums["dropped"], sums["arrived"], arrived)
        return {
            "packet_delay_s": delay._replace(slow_states=1 + delivered.sum() / alike),
            "delivered_per_s": self._sums(delivered, seconds, count, is_share=False),
            "drop_rate": drops._replace(is_binomial=True),
            "energy_per_packet_j": self._sums(self._energy_j(), delivered, count, is_share=False),
        }

    def _energy_j(self) -> Real:
        sums = self.tally.sums
        power = self.consumption
        sensing_s = sums["sensing"] * self.engine.setup.schedule.sensing_s
        sending_s = sums["sent"] / TICKS_PER_S + sums["sent_reports"] * self.control.turn_s
        resting_s = self._users * self._lengths / TICKS_PER_S - sensing_s - sending_s
        return (
            power.sensing_w * sensing_s + power.sending_w * sending_s + power.resting_w * resting_s
        )

    def _ratios(self, shares: dict[str, Sums]) -> dict[str, tuple[Any, Any]]:
        state = self.engine.ledger.state
        length = self._lengths.sum()
        channels = state.channels[0]
        bits = self.control.bits * self.tally.sums["sent_reports"].sum()
        idle = length * self._users - channels["busy"]
        ratios: dict[str, tuple[Any, Any]] = {
            "report_bits": (bits, self.engine.frames),
            "report_time_s": (self.engine.setup.schedule.reporting_s, 1),
            "user_throughput": (state.success.sum(axis=0).tolist(), length),
            "channel_utilization": (channels["used"].tolist(), idle.tolist()),
        }
        for name, part in _PERFECT_PARTS.items():
            perfect = self.perfect.sums[part].sum() if self.perfect else np.nan
            if self.perfect and name != "throughput":  # the others are sums over users
                perfect *= self._users / self.perfect.users
            ratios[f"{name}_perfect"] = (perfect, sum(shares[name].wholes))
        return ratios

    def _periods(self) -> tuple[dict[str, int], tuple[float, int]]:
        """The counts of holes and returns, and the sums of the delay in noticing a return."""
        schedule = self.engine.setup.schedule
        timetables = self.engine.air.by_channel
        starts = np.concatenate([np.append(0, one.switches) for one in timetables])
        stops = np.concatenate([np.append(one.switches, one.end) for one in timetables])
        is_busy = np.concatenate([np.arange(len(one.switches) + 1) % 2 == 1 for one in timetables])
        is_answered = self.tally.answered != NEVER
        holes = ~is_busy & (stops > starts)
        returns = is_busy & (starts > 0)
        reporting_ticks = schedule.look_ticks - schedule.sensing_ticks + 1
        delays = (self.tally.answered - starts)[returns & is_answered] + reporting_ticks
        counts = {
            "holes_found": count_true(holes & is_answered),
            "holes_missed": count_true(holes & ~is_answered),
            "returns_noticed": len(delays),
            "returns_unnoticed": count_true(returns & ~is_answered),
        }
        return counts, (delays.sum(dtype=float) / TICKS_PER_S, len(delays))


def _jain(throughputs: Real) -> float:
    return ratio(throughputs.mean() ** 2, np.mean(throughputs**2))
