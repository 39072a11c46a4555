"""Time in whole ticks, since sums of float timeouts drift, and the primary's timetable in it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Bool, Int, Real
from simulator.core.models import Positive, checked
from simulator.sampling import Activity
from simulator.scenario import Scenario
from simulator.traffic import Traffic

TICKS_PER_S = 10**9
MAX_FRAMES = 50_000_000
MAX_PERIODS = 50_000_000
_MAX_DURATION_S = 10**9
_CHECK_EVERY = 2**17


def ticks(seconds: float) -> int:
    return round(seconds * TICKS_PER_S)


def decision_tick(scenario: Scenario) -> int:
    """When, within a frame, the center decides and a transmission can begin."""
    return min(ticks(scenario.sensing_s + scenario.control.duration_s), ticks(scenario.frame_s))


def frames_in(scenario: Scenario, duration_s: float) -> int:
    """The whole frames in a run."""
    duration_s = checked("duration_s", duration_s, Positive)
    if duration_s > _MAX_DURATION_S:
        raise ValueError(f"duration_s: the limit is {_MAX_DURATION_S:g}")
    frames = math.floor(duration_s / scenario.frame_s + 1e-6)
    if not 0 < frames <= MAX_FRAMES:
        raise ValueError(
            f"duration_s: {duration_s:g} s is {frames:,} frames of {scenario.frame_s:g} s; "
            f"a run takes 1 to {MAX_FRAMES:,}"
        )
    return frames


@dataclass(frozen=True)
class Timetable:
    """One primary's switches. It is idle before the first, which is at tick 0 if it starts busy."""

    switches: Int
    end: int

    @classmethod
    def draw(cls, traffic: Traffic, rng: Generator, end: int) -> "Timetable":
        switches: list[int] = []
        now, state = 0.0, False
        for count, (busy, duration_s) in enumerate(traffic.periods(rng), 1):
            if not duration_s >= 0:
                raise ValueError(f"traffic: a period lasts {duration_s} s")
            if count % _CHECK_EVERY == 0 and now * TICKS_PER_S * MAX_PERIODS < end * count:
                raise ValueError(
                    f"traffic: it would switch more than {MAX_PERIODS:,} times in this run"
                )
            start, now = ticks(now), min(now + duration_s, 2 * _MAX_DURATION_S)
            if bool(busy) != state and ticks(now) > start:
                switches.append(start)
                state = not state
            if ticks(now) >= end:
                return cls(np.array(switches, np.int64), end)
        raise ValueError(f"traffic: its periods end after {now:g} s, before the run does")

    def periods(self, busy: bool) -> Int:
        """(start, stop) of each busy period, or of each idle one."""
        edges = np.concatenate([[0], self.switches, [self.end]])
        spans = np.column_stack([edges[:-1], edges[1:]])[int(busy) :: 2]
        return spans[spans[:, 1] > spans[:, 0]]

    def busy_at(self, times: Int) -> Bool:
        return np.searchsorted(self.switches, times, "right") % 2 == 1

    def busy_before(self, times: Int) -> Int:
        """The ticks for which the primary has been on by each time."""
        edges = np.append(0, self.switches)
        totals = np.append(0, np.cumsum(np.diff(edges) * (np.arange(len(self.switches)) % 2)))
        passed = np.searchsorted(self.switches, times, "right")
        return totals[passed] + (times - edges[passed]) * (passed % 2)

    def activity(self, starts: Int, scenario: Scenario) -> Activity:
        """What the primary does in the sensing windows that begin at `starts`."""
        first = np.searchsorted(self.switches, starts, "right")
        last = np.searchsorted(self.switches, starts + ticks(scenario.sensing_s), "left")
        partly = np.flatnonzero(last > first)

        def gate(windows: Int) -> Bool:
            offsets: Real = np.arange(scenario.samples) * (TICKS_PER_S / scenario.sample_rate_hz)
            return self.busy_at(starts[windows, None] + np.rint(offsets).astype(np.int64))

        on = (first % 2 == 1) | (last > first)
        return Activity(on, partly, gate if len(partly) else None, starts / TICKS_PER_S)
