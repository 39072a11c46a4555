"""Work out windows, and keep what they brought under a ticket each."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simulator.attacks import Falsifier
from simulator.core.arrays import Array, Bool, Int, Real
from simulator.detectors import Memory
from simulator.events.air import States
from simulator.events.blocks import Block
from simulator.events.centers import Forgetful
from simulator.events.groups import Rows
from simulator.events.records import record
from simulator.events.reporting import Receptions
from simulator.events.windows import Sources

ENTRY = record(
    score=float,
    threshold=float,
    strict=bool,
    nominal=bool,
    lenient=bool,
    kind=np.int16,
    reports=np.int32,  # that arrived
    lost=np.int32,
    late=np.int32,
    sent=np.int32,  # over all hops
)
MISSING = object()
"""The message under ticket 0, of a window that has yet to be worked out."""
NOTHING = 1
"""The ticket of a window that was not sensed, or that too few neighbours did."""
_BLANK = np.array((np.nan, np.nan, True, True, True, -1, 0, 0, 0, 0), ENTRY)
_PERFECT_THRESHOLD = 0.5


class Sensing(NamedTuple):
    """All that turns the air into messages for the centers, throughout a run."""

    sources: Sources
    centers: Any
    falsifiers: tuple[Falsifier, ...]
    evidence_for: Memory | None
    """A memory whose evidence is kept too."""

    @property
    def is_repeatable(self) -> bool:
        """Whether a window's result is the same whichever others are worked out with it."""
        setup = self.sources.setup
        can_tie = any(one.base.quantizes and one.base.report.can_tie for one in self.centers.models)
        draws = self.falsifiers or can_tie or setup.world.frontend.converter or setup.groups.overlap
        return setup.senses_perfectly or not draws


class Truth(NamedTuple):
    states: States
    harms: Bool
    """For each user who follows the verdict, as in `Groups.members`: whether sending would."""

    @property
    def is_busy(self) -> Bool:
        """Whether it would for any of them."""
        return self.harms.max(axis=1)


class Assessor:
    """For one look in each frame of a block."""

    def __init__(self, sensing: Sensing, block: Block, look: int) -> None:
        self.sensing = sensing
        self.setup = sensing.sources.setup
        self.block = block
        self.look = look
        self.starts = block.starts + look * self.setup.schedule.look_ticks
        self.messages = [MISSING, sensing.centers.silence]
        self.entries = _blank(2)
        self.evidence: list[Real] = []

    @cached_property
    def receptions(self) -> Receptions:
        return Receptions(self.sensing.sources, self.block, self.look, self.sensing.falsifiers)

    def tickets(self, rows: Rows) -> Int:
        first = len(self.messages)
        last = first + len(rows.cells)
        if last > len(self.entries):
            self.entries = _blank(last, after=self.entries)
        entries = self.entries[first:last]
        if self.setup.senses_perfectly:
            self.messages += self._told_the_truth(rows, entries)
        else:
            self.messages += self._offered(rows, entries)
        return np.arange(first, last)

    def truth(self, cells: Int, channels: Int) -> Truth:
        groups = self.setup.groups
        air = self.sensing.sources.air
        trials, own = np.divmod(cells, len(groups))
        states = air.states(channels, self.starts[trials])
        if not air.has_ranges:
            return Truth(states, states.at_end.max(axis=1, keepdims=True) >= 0)
        place = (self.block.positions_m, trials // self.block.copies, groups.members[own])
        return Truth(states, air.protects(states.at_end, *place))

    def _offered(self, rows: Rows, entries: Array) -> list[Any]:
        centers: Forgetful = self.sensing.centers
        scorer = centers.models[rows.kind].scorer
        reception = self.receptions.of(rows)
        entries["kind"] = rows.kind
        self.receptions.count(rows, reception, scorer.sender, entries)
        if self.sensing.evidence_for:
            self.evidence.append(self.sensing.evidence_for.evidence(scorer, reception))
        return centers.offer(
            rows.kind, reception, lambda: self.receptions.ties[rows.cells], entries
        )

    def _told_the_truth(self, rows: Rows, entries: Array) -> list[bool]:
        is_busy = self.truth(rows.cells, rows.channels).is_busy
        for name in ("score", "strict", "nominal", "lenient"):
            entries[name] = is_busy
        entries["threshold"] = _PERFECT_THRESHOLD
        return is_busy.tolist()


def _blank(count: int, after: Array | None = None) -> Array:
    """As bytes, since NumPy copies records field by field."""
    first = bytearray(b"" if after is None else after.view(np.uint8).data)
    return np.frombuffer(first + _BLANK.tobytes() * count, ENTRY)
