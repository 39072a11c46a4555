"""What is on every licensed channel throughout a run. No action can change it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Bool, Real
from simulator.core.devices import CPU
from simulator.core.randomness import Streams
from simulator.detectors.observation import Need, Observation
from simulator.events.clock import Timetable
from simulator.events.schedule import Setup
from simulator.recordings.replay import Purpose
from simulator.sampling.sampler import Sampler
from simulator.traffic import Traffic


class Windows(NamedTuple):
    """A block of frames on one channel."""

    observation: Observation
    switched: Bool
    streams: Streams
    """For the block's other draws."""
    start_s: Real | None


def timetable(traffic: Traffic, channel: int, streams: Streams, end: int) -> Timetable:
    return Timetable.draw(traffic, streams.rng("traffic", channel), end)


class Air:
    """The primaries' timetables, and what the users would observe, a block of frames at a time."""

    def __init__(
        self,
        setup: Setup,
        need: Need,
        frames: int,
        streams: Streams,
        purpose: Purpose = "evaluate",
        device: str = CPU,
    ) -> None:
        self._schedule = setup.schedule
        self.timetables: list[Timetable] = []
        self._samplers: list[Sampler] = []
        end = frames * setup.schedule.frame_ticks
        for channel, traffic in enumerate(setup.schedule.traffics):
            self.timetables.append(timetable(traffic, channel, streams, end))
            own_streams = streams.child(channel)
            self._samplers.append(Sampler(setup.world, need, own_streams, purpose, device))
        size = self._samplers[0].chunk
        self.blocks = [range(first, min(first + size, frames)) for first in range(0, frames, size)]

    def observe(self, channel: int, block: int) -> Windows:
        sampler = self._samplers[channel]
        frames = self.blocks[block]
        starts = np.arange(frames.start, frames.stop) * self._schedule.frame_ticks
        samples = sampler.world.frontend.samples
        activity = self.timetables[channel].activity(starts, self._schedule.sensing_s, samples)
        switched = np.zeros(len(frames), bool)
        switched[activity.switching] = True
        observation = sampler.observe(block, activity)
        return Windows(observation, switched, sampler.streams.child(block), activity.start_s)
