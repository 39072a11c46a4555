"""The event simulation. SimPy owns time, and arrays own the physics.

All groups sense in step, so one process stands for them. It wakes as each window ends, when the
centers decide, and at the frame's end if anyone waits for acknowledgements.
"""

from __future__ import annotations

import operator
from collections.abc import Generator as Coroutine
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import simpy

from simulator.access import Outcome
from simulator.core.arrays import Bool, Real
from simulator.core.devices import CPU, one_thread
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Memory
from simulator.detectors.observation import Need
from simulator.events import tuning
from simulator.events.air import Air
from simulator.events.assessing import Sensing
from simulator.events.blocks import Block, block_sizes, blocks
from simulator.events.centers import Forgetful, Models, centers_for
from simulator.events.ledger import Ledger
from simulator.events.looks import Look, Sensed
from simulator.events.setup import Setup
from simulator.events.windows import Sources
from simulator.recordings.replay import Purpose

type Process = Coroutine[simpy.Event, Any, Any]

_CALLS_IN_A_BLOCK = 32
"""A whole channel of a full block costs about as much as so many calls for single frames."""
_FEW_CHANNELS = 16
"""So many are all worked out ahead in the first block, and very few in every block."""
_VERY_FEW_CHANNELS = 3
_LEAST_NEED: Need = "powers"


class Recorder(Protocol):
    def add(self, block: Block, looks: list[Sensed], ledger: Ledger) -> None:
        """Take note of a block that has ended."""


class Engine:
    """A run, to be made whole with the scenario's policy, or stepped a frame at a time.

    With `evidence_for`, a single-frame model also gives what that memory would take from each
    frame. `copies` and `user_stride` are as for a `Ledger`. `air` saves drawing that again.
    """

    def __init__(
        self,
        setup: Setup,
        models: Models,
        frames: int,
        streams: Streams,
        purpose: Purpose = "evaluate",
        device: str = CPU,
        evidence_for: Memory | None = None,
        copies: int = 1,
        user_stride: int = 0,
        air: Air | None = None,
    ) -> None:
        self.setup = setup
        self.frames = frames
        self.streams = streams
        self.copies = copies
        self.air = air or Air(setup, streams, copies * frames * setup.schedule.frame_ticks)
        self.ledger = Ledger(setup, self.air, frames, copies, user_stride)
        need = models[0].base.needs if models else _LEAST_NEED
        sources = Sources(setup, self.air, need, streams, purpose, device)
        centers = Forgetful(models) if setup.senses_perfectly else centers_for(models)
        self.sensing = Sensing(sources, centers, setup.reporting.fresh().falsifiers, evidence_for)
        drawn = _LEAST_NEED if setup.senses_perfectly else sources.representation
        self.sizes = block_sizes(setup, drawn, frames, copies, device)
        self.env = simpy.Environment()
        self.recorders: list[Recorder] = []
        self.channels: list[int] = []
        """What each group senses next."""
        self.further: tuning.Further = {}
        self._policies: list[Any] = []
        self._outcome: tuple[Outcome, Real] | None = None
        self._wanted = np.full(setup.schedule.channels, setup.schedule.channels <= _FEW_CHANNELS)

    def blocks(self) -> Iterator[Block]:
        return blocks(self.setup, self.sizes, self.frames, self.copies, self.streams)

    def run(self, recorders: Sequence[Recorder] = ()) -> None:
        """The whole run, with a copy of the policy in each group."""
        schedule = self.setup.schedule
        self.recorders += recorders
        for group in range(len(self.setup.groups)):
            rng = self.streams.rng("policy", group) if group else self.streams.rng("policy")
            choices = tuning.tuned(tuning.started(schedule, rng), schedule, group, self.further)
            self.channels.append(next(choices))
            self._policies.append(choices.send)
        with one_thread():
            try:
                self.env.run(self.env.process(self._frames()))
            except Exception as error:
                # SimPy raises a copy, which hides where the user's own code failed.
                raise (error.__cause__ or error) from None

    def step(self, channels: list[int]) -> tuple[Outcome, Real]:
        """One frame, in which the groups sense those channels. It returns as `Ledger.outcome`."""
        if not self.channels:
            self.env.process(self._frames())
        self.channels = channels
        self._outcome = None
        try:
            while self._outcome is None:
                self.env.step()
        except Exception as error:
            raise (error.__cause__ or error) from None
        return self._outcome

    def _frames(self) -> Process:
        each = self.blocks()
        for block in progress(each, len(self.sizes), "Running") if self._policies else each:
            self.ledger.open(block)
            looks = [Look(self.sensing, block, 0, self._wanted)]
            if self._policies and self.sensing.is_repeatable:
                planned = tuning.plan(self.setup.schedule, block.frames)
                if planned is not None and not self.setup.groups.overlap:
                    looks[0].work_ahead(planned)
            yield from self._block(block, looks)
            if self.setup.schedule.channels > _VERY_FEW_CHANNELS:
                self._wanted = self._worth_working_ahead(looks[0].sensed)
            for recorder in self.recorders:
                recorder.add(block, [look.sensed for look in looks], self.ledger)

    def _block(self, block: Block, looks: list[Look]) -> Process:
        schedule = self.setup.schedule
        timeout = self.env.timeout
        sensing_ticks = schedule.sensing_ticks
        reporting_ticks = max(schedule.look_ticks - sensing_ticks, 0)
        rest_ticks = schedule.frame_ticks - schedule.look_ticks
        remembers = self.sensing.centers.remembers
        policies = self._policies
        # Acknowledgements are known only at the frame's end.
        waits = schedule.hears_outcomes or not policies
        look = looks[0]
        # For the frames that the ledger has yet to enter, group after group.
        opening: list[int] = []
        chosen: list[int] = []
        says_busy: list[bool] = []
        wait = block.frames.start * schedule.frame_ticks - self.env.now
        for frame in range(len(block.frames)):
            yield timeout(wait + sensing_ticks)
            channels = self.channels
            opening += channels
            verdicts = look.messages(frame, channels)
            if reporting_ticks:
                yield timeout(reporting_ticks)
            if remembers:
                verdicts = look.remembered(frame, channels, verdicts)
            wait = rest_ticks
            if self.further:
                wait -= yield from self._look_further(block, looks, frame, channels, verdicts)
            chosen += channels
            says_busy += verdicts
            if waits:
                yield timeout(wait)
                wait = 0
                verdicts = self._acknowledge(frame, opening, chosen, says_busy)
            if policies:
                self.channels = list(map(operator.call, policies, verdicts, strict=True))
        if chosen:
            self._settle(0, opening, chosen, says_busy)

    def _look_further(
        self, block: Block, looks: list[Look], frame: int, channels: list[int], verdicts: list[bool]
    ) -> Process:
        """Groups with a busy verdict try their other channels. Returns the ticks that it took."""
        schedule = self.setup.schedule
        start = self.env.now
        for depth in range(1, schedule.most_looks):
            tried = [tuning.ASLEEP] * len(channels)
            for group, others in self.further.items():
                if verdicts[group] and others:
                    tried[group] = others.pop(0)
            if max(tried) < 0:
                break
            if depth == len(looks):
                looks.append(Look(self.sensing, block, depth, self._wanted))
            yield self.env.timeout(min(schedule.sensing_ticks, schedule.look_ticks))
            found = looks[depth].messages(frame, tried)
            yield self.env.timeout(start + depth * schedule.look_ticks - self.env.now)
            if self.sensing.centers.remembers:
                found = looks[depth].remembered(frame, tried, found)
            for group in self.further:
                if tried[group] >= 0:
                    channels[group] = tried[group]
                    verdicts[group] = found[group]
                    self.ledger.sheet.looks[frame, group] += 1
        self.further.clear()
        return self.env.now - start

    def _settle(
        self, first: int, opening: list[int], chosen: list[int], says_busy: list[bool]
    ) -> tuple[Any, Any, Any]:
        """Enter the frames that these lists hold, and empty them."""
        arrays = (np.array(opening, int), np.array(chosen, int), np.array(says_busy, bool))
        self.ledger.settle(first, *arrays)
        opening.clear()
        chosen.clear()
        says_busy.clear()
        return arrays

    def _acknowledge(self, frame: int, *columns: list[Any]) -> list[Outcome]:
        """Enter one frame at once, and give each policy its outcome."""
        _, chosen, says_busy = self._settle(frame, *columns)
        self._outcome = self.ledger.outcome(frame, chosen, says_busy)
        if not self._policies:
            return []
        return list(map(Outcome, *(column.tolist() for column in self._outcome[0]), strict=True))

    def _worth_working_ahead(self, sensed: Sensed) -> Bool:
        """The channels on which this block would have been cheaper that way than on demand."""
        channels = self.setup.schedule.channels
        is_asked = sensed.heard.reshape(-1, self.copies * len(self.setup.groups))
        shares = is_asked / np.maximum(is_asked.sum(axis=1, keepdims=True), 1)
        calls = np.bincount(sensed.channel[sensed.heard], shares[is_asked], channels)
        return calls >= _CALLS_IN_A_BLOCK / 2 * len(is_asked) / self.sizes[-1]
