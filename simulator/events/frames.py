"""The record of a run, frame by frame, and the airtime that follows from it."""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Array, Bool, Int, Real
from simulator.detectors.calibration import Verdicts
from simulator.events.clock import Timetable, ticks
from simulator.events.schedule import Schedule
from simulator.events.tuning import RETUNING, OutOfChoices, tuned


@dataclass(frozen=True)
class Frames:
    """What happened in each frame of a run, on the channel that was sensed in it."""

    timetables: list[Timetable]
    channel: Int
    busy: Bool
    """The primary's state when sensing ended."""
    switched: Bool
    score: Real
    """NaN where too few reports arrived, or nothing was sensed."""
    threshold: Real
    verdicts: Verdicts
    reports: Int
    lost: int
    withheld: Int
    """For each user, how many reports it censored."""
    up: Array | None = None
    """Which users were working, packed eight to a byte. None if they never fail."""
    evidence: Real | None = None
    """What a memory would take from each frame, if that was asked for."""

    def __len__(self) -> int:
        return len(self.channel)

    @cached_property
    def sensed(self) -> Bool:
        return self.channel != RETUNING

    @cached_property
    def decided(self) -> Bool:
        return ~np.isnan(self.score)

    @cached_property
    def decision(self) -> Bool:
        """The center says busy when it cannot decide."""
        return self.verdicts.nominal | ~self.decided

    @cached_property
    def changed(self) -> Bool:
        """Whether the channel differs from that of the frame before."""
        return np.diff(self.channel, prepend=self.channel[:1]) != 0

    def wholly(self, busy: bool) -> Bool:
        """The frames whose whole window was busy, or idle."""
        return (self.busy == busy) & self.sensed & ~self.switched


class Airtime(NamedTuple):
    """Ticks in each frame. The first three hold if the secondaries transmit in it."""

    start: Int
    clear: Int
    collided: Int
    idle: Int
    """Of all primaries together."""
    busy: Int


def airtime(schedule: Schedule, frames: Frames) -> Airtime:
    edges = np.arange(len(frames) + 1) * schedule.frame_ticks
    stop = edges[1:]
    retuning = frames.changed * min(ticks(schedule.handoff_s), schedule.frame_ticks)
    start = np.minimum(edges[:-1] + schedule.decision_tick + retuning, stop)
    start = np.where(frames.sensed, start, stop)
    collided = np.zeros_like(start)
    busy = np.zeros_like(start)
    for channel, timetable in enumerate(frames.timetables):
        here = frames.channel == channel
        busy_by = timetable.busy_before(edges)
        collided[here] = busy_by[1:][here] - timetable.busy_before(start[here])
        busy += np.diff(busy_by)
    idle = len(frames.timetables) * schedule.frame_ticks - busy
    return Airtime(start, stop - start - collided, collided, idle, busy)


def sensed_perfectly(schedule: Schedule, frames: Frames, rng: Generator) -> Frames:
    """The same run, as to `channel` and `busy`, if the policy had always been told the truth."""
    if len(frames.timetables) == 1:
        return frames
    channel, busy = perfect_choices(schedule, frames.timetables, len(frames), rng)
    return replace(frames, channel=channel, busy=busy)


def perfect_choices(
    schedule: Schedule, timetables: list[Timetable], frames: int, rng: Generator
) -> tuple[Int, Bool]:
    """The channel that such a policy senses in each frame, and its state when sensing ends."""
    switches = [timetable.switches.tolist() for timetable in timetables]
    switches.append([])  # for RETUNING
    choices = tuned(schedule.policy, rng, len(timetables), schedule.handoff_frames)
    channels = [RETUNING] * frames
    busy = [False] * frames
    window_end = max(schedule.sensing_ticks - 1, 0)
    frame_ticks = schedule.frame_ticks
    with suppress(OutOfChoices):
        channel = next(choices)
        for frame in range(frames):
            channels[frame] = channel
            busy[frame] = bisect_right(switches[channel], window_end + frame * frame_ticks) % 2 == 1
            channel = choices.send(busy[frame])
    return np.array(channels, np.int16), np.array(busy)
