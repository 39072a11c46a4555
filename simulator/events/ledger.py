"""The account of a run's airtime and packets, which `airtime.settle` keeps."""

from __future__ import annotations

import numpy as np

from simulator.access import Outcome
from simulator.core.arrays import Bool, Int, Real
from simulator.core.intervals import batch_starts
from simulator.core.validation import checked, naming
from simulator.demand import USUAL_QUEUE, Queue
from simulator.events import records
from simulator.events.air import Air
from simulator.events.airtime import settle
from simulator.events.blocks import Block
from simulator.events.clock import NEVER, ticks
from simulator.events.setup import Setup
from simulator.events.tuning import ASLEEP

MAX_QUEUED = 2**28
"""Users times the length of a queue."""
_OF_OUTCOME = ("sent_s", "success_s", "delivered", "dropped", "queue", "harm_s")


class Ledger:
    """It has each user's own part of every `user_stride`-th frame, or of none if that is 0."""

    sheet: records.Sheet

    def __init__(
        self, setup: Setup, air: Air, frames: int, copies: int = 1, user_stride: int = 0
    ) -> None:
        schedule = setup.schedule
        self.batch_starts = batch_starts(frames)
        self._rules = setup.medium.mac.rules
        self._user_stride = user_stride
        order = np.argsort(air.switches.ticks, kind="stable")
        primaries = np.repeat(np.arange(len(air.timetables)), np.diff(air.switches.first))
        self._layout = records.Layout(
            schedule.frame_ticks,
            schedule.look_ticks,
            min(ticks(schedule.handoff_s), schedule.frame_ticks),
            air.has_ranges,
            setup.groups.of_user,
            air.on_channel,
            air.channel_of,
            air.positions_m,
            air.protected_m,
            np.append(air.switches.ticks[order], NEVER),
            primaries[order],
        )
        self.state = self._first_state(
            setup, air, np.arange(copies) * frames * schedule.frame_ticks
        )

    def _first_state(self, setup: Setup, air: Air, origins: Int) -> records.State:
        copies = len(origins)
        users = setup.world.frontend.users
        channels = setup.schedule.channels
        state = records.State(
            np.zeros(copies, records.COPY),
            np.zeros((copies, users), records.RADIO),
            np.empty((copies, users, _capacity(setup, copies * users), 2)),
            np.full((copies, len(setup.groups)), ASLEEP),
            np.zeros((copies, channels), records.CHANNEL),
            np.zeros((copies, len(air.timetables)), records.PRIMARY),
            np.zeros((copies, channels, users), bool),
            np.zeros((len(self.batch_starts), users)),
            np.zeros((len(self.batch_starts), len(air.timetables))),
        )
        state.copies["origin"] = origins
        state.copies["next_switch"] = self._layout.switch_ticks.searchsorted(origins, "right")
        state.primaries["is_on"] = np.transpose([one.busy_at(origins) for one in air.timetables])
        state.radios["backoff"] = -1
        return state

    def open(self, block: Block) -> None:
        """Start the sheet of a block."""
        radios = self.state.radios
        radios["next_packet"] = block.packets.first[:-1].reshape(radios.shape)
        radios["last_packet"] = block.packets.first[1:].reshape(radios.shape)
        self.state.copies["delivered"] = 0
        frames = np.arange(block.frames.start, block.frames.stop)
        is_kept = frames % self._user_stride == 0 if self._user_stride else frames < 0
        shape = (len(frames) * block.copies, self.state.tuned.shape[1])
        self._rivals = block.rivals
        self.sheet = records.Sheet(
            block.frames.start,
            block.positions_m,
            np.ones((1, radios.shape[1]), bool) if block.up is None else block.up,
            block.packets.ticks,
            block.chances,
            self.batch_starts.searchsorted(frames, "right") - 1,
            np.where(is_kept, is_kept.cumsum() - 1, -1),
            np.ones(shape, int),
            np.zeros(shape[0], records.FRAME),
            np.zeros(shape, records.GROUP_FRAME),
            np.zeros((is_kept.sum(), radios.shape[1]), records.USER_FRAME),
            np.empty(len(block.packets.ticks) + radios["queued"].sum()),
        )
        entries = self.sheet.groups.reshape(len(frames), -1)
        self._by_frame = [entries[name] for name in _OF_OUTCOME]

    def settle(self, first: int, opening: Int, chosen: Int, says_busy: Bool) -> None:
        """Enter frames of the open block, as `airtime.settle` takes them."""
        settings = (self._layout, self._rules, self.state, self.sheet, self._rivals)
        settle(*settings, first, opening, chosen, says_busy)

    def outcome(self, frame: int, chosen: Int, says_busy: Bool) -> tuple[Outcome, Real]:
        """Of a frame that has been entered, for each copy's groups in turn, and their harm in s."""
        sent_s, success_s, delivered, dropped, queue, harm_s = self._by_frame
        counts = (delivered[frame], dropped[frame], queue[frame])
        return Outcome(chosen, says_busy, sent_s[frame], success_s[frame], *counts), harm_s[frame]

    @property
    def delays(self) -> Real:
        """Of the block's packets, in ticks and in the order of the frames that delivered them."""
        return self.sheet.delays[: self.state.copies["delivered"][0]]


def _capacity(setup: Setup, users: int) -> int:
    if setup.medium.demand is None:
        return 0
    with naming("demand"):
        capacity = checked("queue", getattr(setup.medium.demand, "queue", USUAL_QUEUE), Queue)
    if users * capacity > MAX_QUEUED:
        raise ValueError(f"demand: users x queue is limited to {MAX_QUEUED:,} packets")
    return capacity
