"""The event simulation. SimPy owns time, and arrays own the physics.

Observations and link faults are drawn ahead, a block of frames at a time and for every licensed
channel. The processes then step through the frames, and feedback only selects among the draws.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Generator as Coroutine
from typing import Any, TypeAlias

import numpy as np
import simpy

from simulator.core.arrays import Array, Bool
from simulator.core.devices import CPU, one_thread
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Memory, Model
from simulator.detectors.calibration import Verdicts
from simulator.detectors.reception import Reception
from simulator.events.air import Air
from simulator.events.centers import Offer, center_for
from simulator.events.frames import Frames
from simulator.events.schedule import Setup
from simulator.events.tuning import RETUNING, tuned
from simulator.network.delivery import Delivery
from simulator.recordings.replay import Purpose

Process: TypeAlias = Coroutine[simpy.Event, Any, None]


class Engine:
    """A primary on each licensed channel, the secondary users, and their fusion center.

    With `evidence_for`, a single-frame model also logs what that memory would take from each frame.
    """

    def __init__(
        self,
        setup: Setup,
        model: Model,
        frames: int,
        streams: Streams,
        purpose: Purpose = "evaluate",
        device: str = CPU,
        evidence_for: Memory | None = None,
    ) -> None:
        self.setup = setup
        self.falsifiers = setup.reporting.fresh().falsifiers
        self.sender = model.scorer.sender
        self.frames = frames
        self.streams = streams
        self.env = simpy.Environment()
        self.air = Air(setup, model.base.needs, frames, streams, purpose, device)
        self.center = center_for(model, frames, streams, evidence_for)
        channels = len(setup.schedule.traffics)
        handoff_frames = setup.schedule.handoff_frames
        self.choices = tuned(setup.schedule.policy, streams.rng("policy"), channels, handoff_frames)
        self.channel = next(self.choices)
        # Lists by channel have a last entry for RETUNING.
        self.on_air = [False] * (channels + 1)
        self.inbox: deque[tuple[int, Any]] = deque()
        self.log: dict[str, list[Array]] = defaultdict(list)
        self.up: Bool | None = None
        self.lost = 0
        self.withheld = np.zeros(setup.reporting.faults.users, int)

    def run(self) -> Frames:
        for channel in range(len(self.air.timetables)):
            self.env.process(self._primary(channel))
        finished = self.env.process(self._users()) & self.env.process(self._center())
        with one_thread():
            try:
                self.env.run(finished)
            except Exception as error:
                # SimPy raises a copy, which hides where the user's own code failed.
                raise (error.__cause__ or error) from None
        columns: dict[str, Any] = {name: np.concatenate(parts) for name, parts in self.log.items()}
        columns |= self.center.final_columns()
        verdicts = Verdicts(*(columns.pop(name) for name in ("strict", "nominal", "lenient")))
        columns |= {"verdicts": verdicts, "lost": self.lost, "withheld": self.withheld}
        return Frames(self.air.timetables, **columns)

    def _primary(self, channel: int) -> Process:
        for switch in self.air.timetables[channel].switches.tolist():
            yield self.env.timeout(switch - self.env.now)
            self.on_air[channel] = not self.on_air[channel]

    def _users(self) -> Process:
        """They sense in step, so one process stands for all. It wakes as each window ends."""
        timeout = self.env.timeout
        send = self.inbox.append
        frame_ticks = self.setup.schedule.frame_ticks
        wait = max(self.setup.schedule.sensing_ticks - 1, 0)
        for block, frames in enumerate(progress(self.air.blocks, len(self.air.blocks), "Running")):
            delivery = self._draw_faults(block, len(frames))
            offers = self._draw_offers(block, delivery)
            messages = [*(offer.messages for offer in offers), self.center.silence(len(frames))]
            channels = []
            busy = []
            for frame in range(len(frames)):
                yield timeout(wait)
                wait = frame_ticks
                channel = self.channel
                channels.append(channel)
                busy.append(self.on_air[channel])
                send((channel, messages[channel][frame]))
            self._log_block(np.array(channels, np.int16), np.array(busy), delivery, offers)

    def _center(self) -> Process:
        """Decides at each deadline, and tells the policy, which picks the next channel."""
        timeout = self.env.timeout
        receive = self.inbox.popleft
        decide = self.center.decide
        choose = self.choices.send
        frame_ticks = self.setup.schedule.frame_ticks
        wait = max(self.setup.schedule.decision_tick, 1)
        for frame in range(self.frames):
            yield timeout(wait)
            wait = frame_ticks
            channel, message = receive()
            self.channel = choose(decide(channel, frame, message) if decide else message)

    def _draw_faults(self, block: int, frames: int) -> Delivery:
        faults = self.setup.reporting.faults
        rng = self.streams.rng("link", block)
        if faults.failures:
            before = None if self.up is None else self.up[-1]
            frame_s = self.setup.schedule.frame_s
            self.up = faults.failures.draw(rng, frames, faults.users, frame_s, before)
            self.log["up"].append(np.packbits(self.up, axis=1))
        return faults.draw(rng, frames, self.up)

    def _draw_offers(self, block: int, delivery: Delivery) -> list[Offer]:
        """What each channel would bring in each frame of a block."""
        offers = []
        for channel in range(len(self.air.timetables)):
            windows = self.air.observe(channel, block)
            reception = Reception(
                windows.observation, delivery, self.falsifiers, windows.streams, windows.start_s
            )
            offers.append(self.center.offer(reception))
            offers[-1].columns["switched"] = windows.switched
            if self.sender.quantizer.censors:
                offers[-1].columns["silent"] = ~self.sender.send(reception).arrived
        return offers

    def _log_block(
        self, channel: Array, busy: Bool, delivery: Delivery, offers: list[Offer]
    ) -> None:
        sensed = channel != RETUNING
        columns = {}
        for name in offers[0].columns:
            by_channel = np.array([offer.columns[name] for offer in offers])
            columns[name] = by_channel[channel, np.arange(len(channel))]
            columns[name][~sensed] = False if by_channel.dtype == bool else np.nan
        if "silent" in columns:
            delivery = self._without_silent(delivery, columns.pop("silent"))
        users = self.setup.reporting.faults.users
        arrived = users if delivery.arrived is None else delivery.arrived.sum(axis=1)
        self.lost += int(np.sum(delivery.lost * sensed))
        columns |= {"channel": channel, "busy": busy, "reports": arrived * sensed}
        for name, column in columns.items():
            self.log[name].append(column)

    def _without_silent(self, delivery: Delivery, silent: Bool) -> Delivery:
        """A report that is never sent neither arrives nor is lost."""
        withheld = silent if self.up is None else silent & self.up
        self.withheld += withheld.sum(axis=0)
        if delivery.arrived is None:
            return Delivery(~silent)
        not_lost = withheld & self.setup.reporting.faults.on_time & ~delivery.arrived
        return Delivery(delivery.arrived & ~silent, lost=delivery.lost - not_lost.sum(axis=1))
