"""One look at the air in each frame of a block: which windows are worked out, and when.

Windows are far cheaper in batches than one by one. So those that will or may be sensed are worked
out ahead, and the rest when a group asks for them. A table holds the ticket of each.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Array, Bool, Int, Real
from simulator.detectors.scoring import Evidence
from simulator.events.assessing import MISSING, NOTHING, Assessor, Sensing
from simulator.events.blocks import Block
from simulator.events.centers import enter
from simulator.events.groups import Rows
from simulator.events.tuning import ASLEEP, RETUNING


class Sensed(NamedTuple):
    """What a look brought in the trials that had one. The rest are (trials, groups)."""

    trials: Int
    channel: Int
    entries: Array
    heard: Bool
    """Whether any primary was on the channel."""
    switched: Bool
    harms: Bool
    """As in `Truth`, on one more axis."""
    evidence: Real | None

    @property
    def decided(self) -> Bool:
        return ~np.isnan(self.entries["score"])


class Look:
    """On the channels that are `wanted`, every window is worked out as soon as one is asked for."""

    def __init__(self, sensing: Sensing, block: Block, look: int, wanted: Bool) -> None:
        setup = sensing.sources.setup
        self._assessor = Assessor(sensing, block, look)
        self._centers = sensing.centers
        self._setup = setup
        self._block = block
        self._wanted = wanted
        self._width = block.copies * len(setup.groups)
        self._cells = len(block.frames) * self._width
        # The two last rows are for the negative channels, on which nothing is sensed.
        self._table = np.zeros((setup.schedule.channels + 2, self._cells), np.int32)
        self._table[-2:] = NOTHING
        self._flat: Any = self._table.reshape(-1).data  # reads one number sooner than an array
        self._of_silence = np.zeros(self._cells, np.int32)
        self._opened = {ASLEEP, RETUNING}
        self._frames: list[int] = []
        self._channels: list[int] = []
        self._scores: list[float] = []

    def work_ahead(self, channels: Int) -> None:
        """Work out the windows that all groups will sense, given each frame's channel."""
        cells = np.arange(self._cells)
        self._work_out(cells, np.repeat(channels, self._width))

    def messages(self, frame: int, channels: list[int]) -> list[Any]:
        """What each group's users send to their center, if they sense those channels."""
        self._frames.append(frame)
        self._channels += channels
        flat = self._flat
        cells = self._cells
        messages = self._assessor.messages
        found = []
        for cell, channel in enumerate(channels, frame * self._width):
            found.append(messages[flat[channel * cells + cell]])
        if MISSING in found:
            return list(map(messages.__getitem__, self._on_demand(frame, channels)))
        return found

    def remembered(self, frame: int, channels: list[int], messages: list[Any]) -> list[bool]:
        """The verdicts of centers that have a memory."""
        verdicts = []
        for group, message in enumerate(messages):
            score = np.nan
            is_busy = True
            if message is not None:
                kind, evidence = message
                step = self._centers.step(group, kind)
                score = step(channels[group], self._block.frames[frame], evidence)
                is_busy = not score < self._centers.thresholds[kind]  # so NaN is busy
                if score == self._centers.thresholds[kind]:
                    draw = self._assessor.receptions.ties[frame * self._width + group]
                    is_busy = draw < self._centers.models[kind].final_calibration.tie_share
            self._scores.append(score)
            verdicts.append(bool(is_busy))
        return verdicts

    @cached_property
    def sensed(self) -> Sensed:
        """All that was asked for, once the block has ended."""
        assessor = self._assessor
        cells = (np.array(self._frames)[:, None] * self._width + np.arange(self._width)).ravel()
        channels = np.array(self._channels)
        tickets = self._table[channels, cells]
        entries = assessor.entries.take(tickets)
        if self._scores:
            self._enter_scores(entries, cells)
        states, harms = assessor.truth(cells, channels)
        shape = (-1, len(self._setup.groups))
        columns = (channels, entries, states.heard, states.switched, harms, self._evidence(tickets))
        by_group = (None if x is None else x.reshape(shape + x.shape[1:]) for x in columns)
        return Sensed(cells[:: shape[1]] // shape[1], *by_group)  # type: ignore[arg-type]

    def _evidence(self, tickets: Int) -> Real | None:
        if not self._assessor.evidence:
            return None
        evidence = np.concatenate(self._assessor.evidence, dtype=float)
        return np.insert(evidence, [0] * (NOTHING + 1), np.nan, axis=0)[tickets]

    def _enter_scores(self, entries: Array, cells: Int) -> None:
        scores = np.array(self._scores, float)
        kinds = np.where(np.isnan(scores), -1, entries["kind"])
        calibrations: Any = [
            (model.final_calibration, np.flatnonzero(kinds == kind))
            for kind, model in enumerate(self._centers.models)
        ]
        enter(
            Evidence(scores, calibrations), lambda: self._assessor.receptions.ties[cells], entries
        )

    def _on_demand(self, frame: int, asked: list[int]) -> list[int]:
        channels = np.array(asked)
        cells = np.arange(frame * self._width, (frame + 1) * self._width)
        if self._setup.groups.overlap:
            self._work_out_neighbours(frame, cells, channels)
            return self._table[channels, cells].tolist()
        for channel in sorted(set(asked) - self._opened):
            self._open(channel, cells[0])
        tickets = self._table[channels, cells]
        missing = (tickets == 0).nonzero()[0]
        if len(missing):
            self._work_out(cells[missing], channels[missing])
            tickets = self._table[channels, cells]
        return tickets.tolist()

    def _open(self, channel: int, first_cell: int) -> None:
        """Fill in a channel's silent windows, which all share, and its others if wanted."""
        self._opened.add(channel)
        groups = len(self._setup.groups)
        starts = self._assessor.starts[: self._cells // groups]
        states = self._assessor.sensing.sources.air.states(np.full(len(starts), channel), starts)
        # What an informed detector is told belongs to the channel, also while that is silent.
        is_silent = np.repeat(~states.heard & (not self._setup.world.told), groups)
        is_needed = np.where(is_silent, self._of_silence == 0, self._wanted[channel])
        cells = first_cell + np.flatnonzero(is_needed[first_cell:])
        self._work_out(cells, np.full(len(cells), channel))
        tickets = self._table[channel]
        np.copyto(self._of_silence, tickets, where=is_silent & is_needed)
        np.copyto(tickets, self._of_silence, where=is_silent)

    def _work_out(self, cells: Int, channels: Int) -> None:
        if len(cells):
            self._enter(self._setup.groups.rows(cells, channels))

    def _work_out_neighbours(self, frame: int, cells: Int, channels: Int) -> None:
        """Who reports to whom depends on everyone's channel, so nothing can be known ahead."""
        groups = self._setup.groups
        users_m = self._block.positions_m[min(frame, len(self._block.positions_m) - 1)]
        each = channels.reshape(-1, len(groups))
        found = (self._block.neighbours.neighbours(users_m, one, groups.largest) for one in each)
        members, sizes = map(np.concatenate, zip(*found, strict=True))
        sizes[channels < 0] = 0
        self._table[channels, cells] = NOTHING
        self._enter(groups.rows_of_neighbours(cells, channels, members, sizes))

    def _enter(self, by_kind: list[Rows]) -> None:
        for rows in by_kind:
            self._table[rows.channels, rows.cells] = self._assessor.tickets(rows)
