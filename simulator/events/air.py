"""Which primaries are on the air when, and whom they protect. No action can change it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Bool, Int, Real
from simulator.core.compiled import helper, kernel
from simulator.core.randomness import Streams
from simulator.events.clock import Timetable
from simulator.events.setup import Setup
from simulator.network.nearby import squared_distance
from simulator.traffic import Traffic

NOBODY = -1


def timetable(traffic: Traffic, primary: int, streams: Streams, end: int) -> Timetable:
    return Timetable.draw(traffic, streams.rng("traffic", primary), end)


class Switches(NamedTuple):
    """Several timetables in one array."""

    ticks: Int
    first: Int
    """Where each begins, and where the last ends."""

    @classmethod
    def of(cls, timetables: list[Timetable]) -> Switches:
        each = [timetable.switches for timetable in timetables]
        return cls(np.concatenate(each), np.cumsum([0, *map(len, each)]))


class States(NamedTuple):
    """What a channel's primaries do in some windows. The first two are (windows, primaries)."""

    sending: Int
    """The number of each that is on for any part of the window, or else `NOBODY`."""
    at_end: Int
    """The same for the window's end."""
    heard: Bool
    """Whether any is sending."""
    switched: Bool


class Air:
    def __init__(self, setup: Setup, streams: Streams, end: int) -> None:
        schedule = setup.schedule
        self.timetables = [
            timetable(traffic, primary, streams, end)
            for primary, traffic in enumerate(schedule.traffics)
        ]
        self.switches = Switches.of(self.timetables)
        self.channel_of = np.array(schedule.channel_of)
        counts = np.bincount(self.channel_of)
        self.on_channel = np.full((len(counts), counts.max()), NOBODY)
        """Each channel's primaries."""
        for channel, count in enumerate(counts):
            self.on_channel[channel, :count] = np.flatnonzero(self.channel_of == channel)
        sites = setup.sites[: len(self.timetables)]
        self.positions_m = np.array([site.position_m for site in sites], float)
        self.protected_m = np.array([site.protected_m for site in sites], float)
        self.has_ranges = bool(np.isfinite(self.protected_m).any())
        self._window_ticks = max(schedule.sensing_ticks, 1)
        self._end = end

    def primaries(self, channel: int) -> list[int]:
        return [primary for primary in self.on_channel[channel].tolist() if primary != NOBODY]

    @cached_property
    def by_channel(self) -> list[Timetable]:
        """When any primary of each channel is on."""
        each = map(self.primaries, range(len(self.on_channel)))
        return [Timetable.of_any([self.timetables[p] for p in own], self._end) for own in each]

    def states(self, channels: Int, starts: Int) -> States:
        """In the windows that begin at those ticks. A negative channel has no primary."""
        sending, at_end = np.empty((2, len(channels), self.on_channel.shape[1]), int)
        heard, switched = np.zeros((2, len(channels)), bool)
        states = States(sending, at_end, heard, switched)
        _states(*self.switches, self.on_channel, channels, starts, self._window_ticks, *states)
        return states

    def protects(self, at_end: Int, positions_m: Real, frames: Int, users: Int) -> Bool:
        """Whether sending would harm one of each row's primaries, for its users: (rows, users).

        `positions_m` has the users' places in each of the `frames`, or one for all.
        """
        harms = np.zeros(users.shape, bool)
        _protects(at_end, self.positions_m, self.protected_m, positions_m, frames, users, harms)
        return harms


@helper
def switches_by(ticks: Int, first: Int, timetable: int, tick: int) -> int:
    """How often one of the `Switches` has switched, up to and at this tick."""
    low = first[timetable]
    left = first[timetable + 1] - low
    while left:  # a bisection without branches, which the processor would mispredict
        half = (left + 1) // 2
        low += half * (ticks[low + half - 1] <= tick)
        left -= half
    return low - first[timetable]


@helper
def covers(sites_m: Real, protected_m: Real, primary: int, users_m: Real, user: int) -> bool:
    return squared_distance(sites_m, primary, users_m, user) <= protected_m[primary] ** 2


@kernel
def _states(
    ticks: Int,
    first: Int,
    on_channel: Int,
    channels: Int,
    starts: Int,
    length: int,
    sending: Int,
    at_end: Int,
    heard: Bool,
    switched: Bool,
) -> None:
    for row in range(len(channels)):
        for place in range(on_channel.shape[1]):
            primary = on_channel[channels[row], place] if channels[row] >= 0 else NOBODY
            sending[row, place] = at_end[row, place] = NOBODY
            if primary == NOBODY:
                continue
            before = after = switches_by(ticks, first, primary, starts[row])
            count = first[primary + 1] - first[primary]
            while after < count and ticks[first[primary] + after] < starts[row] + length:
                after += 1
                switched[row] = True
            if before % 2 or after > before:
                sending[row, place] = primary
                heard[row] = True
            if after % 2:
                at_end[row, place] = primary


@kernel
def _protects(
    at_end: Int,
    sites_m: Real,
    protected_m: Real,
    positions_m: Real,
    frames: Int,
    users: Int,
    harms: Bool,
) -> None:
    for row in range(len(at_end)):
        users_m = positions_m[min(frames[row], len(positions_m) - 1)]
        for primary in at_end[row]:
            for seat in range(users.shape[1] if primary != NOBODY else 0):
                harms[row, seat] |= covers(sites_m, protected_m, primary, users_m, users[row, seat])
