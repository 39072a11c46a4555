"""The event simulation. SimPy owns time, and arrays own the physics.

Observations and link faults are drawn ahead, a block of frames at a time and for every licensed
channel. The processes then step through the frames, and feedback only selects among the draws.
"""

from collections import defaultdict, deque
from collections.abc import Generator as Coroutine
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import simpy

from simulator.clock import Timetable, decision_tick, ticks
from simulator.core.arrays import Array, Bool, Int, Real
from simulator.core.devices import CPU, one_thread
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.trained import Evidence
from simulator.recordings.replay import Purpose
from simulator.sampling import Sampler
from simulator.scenario import Scenario

Process: TypeAlias = Coroutine[simpy.Event, Any, None]


@dataclass(frozen=True)
class Frames:
    """What happened in each frame of a run, on the channel that was sensed in it."""

    timetables: list[Timetable]
    channel: Int
    busy: Bool
    """The primary's state when sensing ended."""
    switched: Bool
    score: Real
    """NaN where too few reports arrived."""
    threshold: Real
    verdicts: Bool
    """(frames, 3): at the strict end of the threshold's interval, at it, and at the lenient end."""
    reports: Int
    lost: int
    up: Array | None = None
    """Which users were working, packed eight to a byte. None if they never fail."""
    deflection: Real | None = None

    @property
    def decided(self) -> Bool:
        return ~np.isnan(self.score)

    @property
    def decision(self) -> Bool:
        """The center says busy when it cannot decide."""
        return self.verdicts[:, 1] | ~self.decided


def timetables(scenario: Scenario, streams: Streams, end: int) -> list[Timetable]:
    each = enumerate(scenario.traffics)
    return [
        Timetable.draw(traffic, streams.rng("traffic", channel), end) for channel, traffic in each
    ]


class Engine:
    """A primary on each licensed channel, the secondary users, and their fusion center."""

    def __init__(
        self,
        scenario: Scenario,
        model: Model,
        frames: int,
        streams: Streams,
        purpose: Purpose = "evaluate",
        drop: int = 0,
        device: str = CPU,
    ) -> None:
        self.scenario, self.model, self.frames, self.streams = scenario, model, frames, streams
        self.keeps_deflections = purpose == "fit"
        self.env, self.frame_ticks = simpy.Environment(), ticks(scenario.frame_s)
        self.timetables = timetables(scenario, streams, frames * self.frame_ticks)
        need = scenario.needs
        self.samplers = [
            Sampler(scenario, need, streams.child(channel), None, purpose, drop, device)
            for channel in range(len(self.timetables))
        ]
        self.on_air = [False] * len(self.timetables)
        self.choices = scenario.policy.choices(streams.rng("policy"), len(self.timetables))
        self.channel = next(self.choices)
        self.inbox: deque[tuple[int, Any]] = deque()
        self.log: dict[str, list[Array]] = defaultdict(list)
        self.remembered: list[float] = []
        self.up: Bool | None = None
        self.lost = 0

    def run(self) -> Frames:
        for channel in range(len(self.timetables)):
            self.env.process(self._primary(channel))
        finished = self.env.process(self._users()) & self.env.process(self._center())
        with one_thread():
            try:
                self.env.run(finished)
            except Exception as error:
                # SimPy raises a copy, which hides where the user's own code failed.
                raise (error.__cause__ or error) from None
        columns: dict[str, Any] = {name: np.concatenate(parts) for name, parts in self.log.items()}
        if self.model.has_memory:
            scores, final = np.array(self.remembered), self.model.final_calibration
            columns["score"] = scores
            columns["verdicts"] = final.verdicts(scores, lambda: self._tie_draws).T
            columns["threshold"] = np.where(np.isnan(scores), np.nan, final.threshold)
        return Frames(self.timetables, lost=self.lost, **columns)

    @cached_property
    def _tie_draws(self) -> Real:
        return self.streams.rng("ties").random(self.frames)

    def _primary(self, channel: int) -> Process:
        for switch in self.timetables[channel].switches.tolist():
            yield self.env.timeout(switch - self.env.now)
            self.on_air[channel] = not self.on_air[channel]

    def _users(self) -> Process:
        """They sense in step, so one process stands for all. It wakes as each window ends."""
        timeout, on_air, send = self.env.timeout, self.on_air, self.inbox.append
        wait, block = max(ticks(self.scenario.sensing_s) - 1, 0), self.samplers[0].chunk
        starts = range(0, self.frames, block)
        for chunk, first in enumerate(progress(starts, len(starts), "Simulating")):
            size = min(block, self.frames - first)
            clues, columns = self._draw_ahead(chunk, first, size)
            sensed, busy, channels = [], [], len(clues)
            for frame in range(size):
                yield timeout(wait)
                wait, channel = self.frame_ticks, self.channel
                if not 0 <= channel < channels:
                    raise ValueError(
                        f"policy: it chose channel {channel}, of {channels} that count from 0"
                    )
                sensed.append(channel)
                busy.append(on_air[channel])
                send((channel, clues[channel][frame]))
            chosen = np.array(sensed, np.int16)
            self.log["channel"].append(chosen)
            self.log["busy"].append(np.array(busy))
            for name in columns[0]:
                self.log[name].append(
                    np.array([drawn[name] for drawn in columns])[chosen, np.arange(size)]
                )

    def _center(self) -> Process:
        """Decides at each deadline, and tells the policy, which picks the next channel."""
        timeout, receive, choose = self.env.timeout, self.inbox.popleft, self.choices.send
        step = self.model.memory(self.scenario.liars) if self.model.has_memory else None
        wait = max(decision_tick(self.scenario), 1)
        threshold, tie_share = self.model.threshold, self.model.final_calibration.tie_shares[1]
        for frame in range(self.frames):
            yield timeout(wait)
            wait = self.frame_ticks
            channel, verdict = receive()
            if step:
                self.remembered.append(score := step(channel, frame, verdict))
                tied = score == threshold
                verdict = self._tie_draws[frame] < tie_share if tied else not score < threshold
            self.channel = choose(verdict)

    def _draw_ahead(
        self, chunk: int, first: int, size: int
    ) -> tuple[list[list[Any]], list[dict[str, Array]]]:
        """For each channel: what the center would get in each frame, and what the log would."""
        scenario, model, control = self.scenario, self.model, self.scenario.control
        rng = self.streams.rng("link", chunk)
        self.up = control.draw_up(
            rng, size, scenario.frame_s, None if self.up is None else self.up[-1]
        )
        if self.up is not None:
            self.log["up"].append(np.packbits(self.up, axis=1))
        delivery = control.draw(rng, size, self.up)
        self.lost += delivery.lost
        arrived = delivery.arrived
        self.log["reports"].append(
            np.full(size, scenario.users) if arrived is None else arrived.sum(axis=1)
        )
        starts = np.arange(first, first + size) * self.frame_ticks
        clues, columns = [], []
        for timetable, sampler in zip(self.timetables, self.samplers, strict=True):
            activity = timetable.activity(starts, scenario)
            observation, switched = sampler.observe(chunk, activity), np.zeros(size, bool)
            switched[activity.partly] = True
            columns.append({"switched": switched})
            if model.has_memory:
                clues.append(model.clues(observation, delivery, scenario.liars))
                continue
            evidence = model.assess(observation, delivery, scenario.liars)
            columns[-1] |= self._columns(evidence, sampler.streams.child(chunk))
            clues.append((columns[-1]["verdicts"][:, 1] | np.isnan(evidence.scores)).tolist())
        return clues, columns

    def _columns(self, evidence: Evidence, streams: Streams) -> dict[str, Array]:
        columns = {
            "score": evidence.scores,
            "threshold": evidence.each(lambda calibration, _: calibration.threshold),
            "verdicts": evidence.verdicts(lambda: streams.rng("ties")).T,
        }
        if self.keeps_deflections:
            columns["deflection"] = self.model.deflections(evidence)
        return columns
