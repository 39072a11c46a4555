"""What a run counts as it goes, by batch. It keeps nothing of single frames."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from simulator.core.arrays import Array, Bool, Int, Real
from simulator.core.compiled import kernel
from simulator.events import delays
from simulator.events.air import Air, Switches, switches_by
from simulator.events.blocks import Block
from simulator.events.clock import NEVER
from simulator.events.ledger import Ledger
from simulator.events.looks import Sensed
from simulator.events.records import FRAME
from simulator.events.setup import Setup
from simulator.events.tuning import ASLEEP

# The kinds of window.
IDLE, BUSY, EXPOSED, SWITCHING, SLEEPING, RETUNED = range(6)
# What is counted of each kind. The first five count users, and the last their groups.
ALL, UNDECIDED, STRICT, NOMINAL, LENIENT, GROUPS = range(6)


class Tally:
    def __init__(self, setup: Setup, air: Air, batches: int) -> None:
        self._setup = setup
        self.users = setup.world.frontend.users
        self.sums: dict[str, Real] = defaultdict(lambda: np.zeros(batches))
        self.windows = np.zeros((6, 6, batches))
        """By kind of window, and what is counted. An undecided one has three busy verdicts."""
        self.delays = np.zeros((batches, delays.BINS if setup.medium.demand else 0), int)
        self.switches = Switches.of(air.by_channel)
        self.answered = np.full(len(self.switches.ticks) + len(air.by_channel), NEVER)
        """For each period of each channel in turn, when the first right verdict on it came."""

    def add(self, block: Block, looks: list[Sensed], ledger: Ledger) -> None:
        sheet = ledger.sheet
        self.add_airtime(ledger)
        for name in ("delivered", "dropped", "retunes"):
            self._add(name, sheet.batch, sheet.groups[name])
        if len(block.packets.ticks) or len(ledger.delays):
            self._add_packets(block, ledger)
        for depth, look in enumerate(looks):
            self._add_look(block, look, depth, sheet.batch[look.trials])

    def add_airtime(self, ledger: Ledger) -> None:
        sheet = ledger.sheet
        for name in FRAME.names or ():
            self._add(name, sheet.batch, sheet.frames[name])

    def _add(self, name: str, batch: Int, values: Array) -> None:
        """`values` has a row for each frame."""
        if batch[0] == batch[-1]:
            self.sums[name][batch[0]] += values.sum(dtype=float)
        else:
            by_frame = values.reshape(len(batch), -1).sum(axis=1, dtype=float)
            self.sums[name] += np.bincount(batch, by_frame, len(self.delays))

    def _add_packets(self, block: Block, ledger: Ledger) -> None:
        batch = ledger.sheet.batch
        batches = len(self.delays)
        frames = block.packets.ticks[:, 0] // self._setup.schedule.frame_ticks - block.frames.start
        arrived_in = batch[frames[frames < len(batch)].astype(int)]
        self.sums["arrived"] += np.bincount(arrived_in, minlength=batches)
        delivered_in = np.repeat(batch, ledger.sheet.groups["delivered"].sum(axis=1))
        self.sums["delay"] += np.bincount(delivered_in, ledger.delays, batches)
        np.add.at(self.delays, (delivered_in, delays.bins_of(ledger.delays)), 1)

    def _add_look(self, block: Block, look: Sensed, depth: int, batch: Int) -> None:
        groups = self._setup.groups
        schedule = self._setup.schedule
        for name in ("lost", "late", "sent"):
            self._add(f"{name}_reports", batch, look.entries[name])
        is_sensing = look.channel >= 0
        if block.up is None:
            self._add("sensing", batch, is_sensing @ groups.sizes.astype(float))
        else:
            self._add("sensing", batch, is_sensing[:, groups.of_user] & block.up[look.trials])
        window_ends = block.starts[look.trials] + depth * schedule.look_ticks
        window_ends += max(schedule.sensing_ticks - 1, 0)
        found = (look.channel, look.entries, look.heard, look.switched, look.harms, groups.sizes)
        _count(*found, not depth, batch, window_ends, self.switches, self.windows, self.answered)


@kernel
def _count(
    channels: Int,
    entries: Any,
    heard: Bool,
    switched: Bool,
    harms: Bool,
    sizes: Int,
    is_first_look: bool,
    batch: Int,
    window_ends: Int,
    switches: Switches,
    windows: Real,
    answered: Int,
) -> None:
    for frame, group in np.ndindex(channels.shape):
        channel = channels[frame, group]
        entry = entries[frame, group]
        size = sizes[group]
        busy_users = size * harms[frame, group, 0]
        if harms.shape[2] > 1:
            busy_users = harms[frame, group, :size].sum()
        if channel < 0 and not is_first_look:
            continue
        kind = EXPOSED if heard[frame, group] else IDLE
        if channel < 0:
            kind = SLEEPING if channel == ASLEEP else RETUNED
        elif switched[frame, group]:
            kind = SWITCHING
        parted = busy_users if kind == EXPOSED else 0
        for part, users in ((kind, size - parted), (BUSY, parted)):
            windows[part, ALL, batch[frame]] += users
            windows[part, UNDECIDED, batch[frame]] += users * np.isnan(entry.score)
            windows[part, STRICT, batch[frame]] += users * entry.strict
            windows[part, NOMINAL, batch[frame]] += users * entry.nominal
            windows[part, LENIENT, batch[frame]] += users * entry.lenient
            windows[part, GROUPS, batch[frame]] += users / size
        if channel >= 0 and entry.nominal == (busy_users > 0):
            passed = switches_by(switches.ticks, switches.first, channel, window_ends[frame])
            if passed % 2 == entry.nominal:
                period = switches.first[channel] + channel + passed
                answered[period] = min(answered[period], window_ends[frame])
