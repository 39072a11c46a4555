"""Time in whole ticks, since sums of float timeouts drift, and the primary's timetable in it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Bool, Int, Real
from simulator.core.own import fresh_copy
from simulator.core.validation import Positive, checked
from simulator.sampling.transmissions import Activity
from simulator.traffic import Traffic

TICKS_PER_S = 10**9
NEVER = np.iinfo(np.int64).max
"""A tick that no run reaches."""
MAX_FRAMES = 50_000_000
MAX_PERIODS = 50_000_000
_MAX_DURATION_S = 10**9
_CHECK_EVERY = 2**17


def ticks(seconds: float) -> int:
    return round(seconds * TICKS_PER_S)


def frames_in(duration_s: float, frame_s: float) -> int:
    """The whole frames in a run."""
    duration_s = checked("duration_s", duration_s, Positive)
    if duration_s > _MAX_DURATION_S:
        raise ValueError(f"duration_s: the limit is {_MAX_DURATION_S:g}")
    frames = math.floor(duration_s / frame_s + 1e-6)
    if not 0 < frames <= MAX_FRAMES:
        raise ValueError(
            f"duration_s: {duration_s:g} s is {frames:,} frames of {frame_s:g} s; "
            f"a run takes 1 to {MAX_FRAMES:,}"
        )
    return frames


def checked_period(period: Any) -> tuple[bool, float]:
    """What a traffic model yielded, as (busy, seconds)."""
    try:
        busy, duration_s = period
        if busy in (0, 1) and duration_s >= 0:
            return bool(busy), float(duration_s)
    except TypeError, ValueError:
        pass
    raise ValueError(
        f"traffic: `periods` must yield (busy, a duration of 0 s or more), not {period!r:.60}"
    )


@dataclass(frozen=True)
class Timetable:
    """One primary's switches. It is idle before the first, which is at tick 0 if it starts busy."""

    switches: Int
    end: int

    @classmethod
    def draw(cls, traffic: Traffic, rng: Generator, end: int) -> Timetable:
        """The first `end` ticks of a fresh copy of the traffic."""
        switches: list[int] = []
        now_s = lost_s = 0.0
        start = 0
        is_busy = False
        for count, period in enumerate(fresh_copy("traffic", traffic).periods(rng), 1):
            busy, duration_s = checked_period(period)
            if count % _CHECK_EVERY == 0 and now_s * TICKS_PER_S * MAX_PERIODS < end * count:
                raise ValueError(
                    f"traffic: it would switch more than {MAX_PERIODS:,} times in this run"
                )
            # Kahan's sum, or periods of whole frames would drift into the sensing windows.
            step_s = min(duration_s, 2 * _MAX_DURATION_S) + lost_s
            lost_s = step_s - ((now_s + step_s) - now_s)
            now_s += step_s
            stop = ticks(now_s)
            if busy != is_busy and stop > start:
                switches.append(start)
                is_busy = busy
            if stop >= end:
                return cls(np.array(switches, np.int64), end)
            start = stop
        raise ValueError(f"traffic: its periods end after {now_s:g} s, before the run does")

    @classmethod
    def of_any(cls, timetables: list[Timetable], end: int) -> Timetable:
        """Busy while any of them is."""
        if len(timetables) == 1:
            return timetables[0]
        times = np.unique(np.concatenate([[0], *(one.switches for one in timetables)]))
        busy = sum((one.busy_at(times) for one in timetables), np.zeros(len(times), bool))
        return cls(times[np.diff(busy, prepend=False)], end)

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

    def gate(self, starts: Int, sensing_s: float, samples: int) -> Bool:
        """The samples in which it is on, of the windows that begin at `starts`."""
        offsets: Real = np.rint(np.arange(samples) * (TICKS_PER_S * sensing_s / samples))
        first = self.switches.searchsorted(starts, "right")
        last = self.switches.searchsorted(starts + int(offsets[-1]), "right")
        gate = np.repeat(first[:, None] % 2 == 1, samples, axis=1)
        for row, start in enumerate(starts):
            for sample in offsets.searchsorted(self.switches[first[row] : last[row]] - start):
                gate[row, sample:] ^= True
        return gate

    def activity(self, starts: Int, sensing_s: float, samples: int) -> Activity:
        """What the primary does in the sensing windows that begin at `starts`."""
        first = np.searchsorted(self.switches, starts, "right")
        last = np.searchsorted(self.switches, starts + ticks(sensing_s), "left")
        switching = np.flatnonzero(last > first)

        def gate(windows: Int) -> Bool:
            return self.gate(starts[windows], sensing_s, samples)

        on = (first % 2 == 1) | (last > first)
        return Activity(on, switching, gate if len(switching) else None, starts / TICKS_PER_S)
