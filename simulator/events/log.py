"""The record of a run, frame by frame. In a large network it keeps only every so many frames."""

from __future__ import annotations

from typing import Any

import numpy as np

from simulator.core.arrays import Array, Int
from simulator.events.blocks import Block
from simulator.events.ledger import Ledger
from simulator.events.looks import Sensed
from simulator.events.records import USER_FRAME
from simulator.events.setup import Setup

MOST_CELLS = 4_000_000
"""Frames times users, and with several groups also frames times groups."""

_OF_LOOK: dict[str, type] = {
    "score": float,
    "threshold": float,
    "nominal": bool,
    "reports": np.int32,
}
_OF_GROUP = ("start", "sent_s", "harm_s")
_OF_FRAME = ("busy", "used", "harmed")
_OF_USER = {name: USER_FRAME[name].type for name in USER_FRAME.names or ()}


def stride(frames: int, columns: int) -> int:
    """Every how many frames fit."""
    return -(-frames * columns // MOST_CELLS)


class Log:
    """Of a frame with several looks it has the last. Times are in ticks."""

    def __init__(self, setup: Setup, frames: int, has_users: bool = True) -> None:
        self._groups = setup.groups
        users = setup.world.frontend.users
        self.group_stride = stride(frames, len(setup.groups)) if len(setup.groups) > 1 else 1
        self.user_stride = stride(frames, users) if has_users else 0
        rows = -(-frames // self.group_stride)
        self.frames = _columns((rows,), dict.fromkeys(_OF_FRAME, float))
        sensed = {"channel": np.int16, "busy": bool, "heard": bool, "switched": bool} | _OF_LOOK
        self.groups = _columns((rows, len(setup.groups)), sensed | dict.fromkeys(_OF_GROUP, float))
        rows = -(-frames // self.user_stride) if has_users else 0
        seen = {"channel": np.int16, "busy": bool, "nominal": bool}
        self.users = _columns((rows, users), seen | _OF_USER)
        self.positions_m = np.zeros((rows if setup.motion else 1, users, 2))

    def add(self, block: Block, looks: list[Sensed], ledger: Ledger) -> None:
        sheet = ledger.sheet
        last = _last_looks(looks)
        kept, rows = _kept(block.frames, self.group_stride)
        self.groups["channel"][rows] = last.channel[kept]
        self.groups["heard"][rows] = last.heard[kept]
        self.groups["switched"][rows] = last.switched[kept]
        self.groups["busy"][rows] = last.harms[kept].any(axis=2)
        for name in _OF_LOOK:
            self.groups[name][rows] = last.entries[name][kept]
        for name in _OF_GROUP:
            self.groups[name][rows] = sheet.groups[name][kept]
        for name in _OF_FRAME:
            self.frames[name][rows] = sheet.frames[name][kept]
        if self.user_stride:
            self._add_users(block, last, sheet.users)

    def _add_users(self, block: Block, last: Sensed, entries: Array) -> None:
        kept, rows = _kept(block.frames, self.user_stride)
        group_of = self._groups.of_user if len(self._groups) > 1 else slice(None)
        self.users["channel"][rows] = last.channel[kept][:, group_of]
        self.users["nominal"][rows] = last.entries["nominal"][kept][:, group_of]
        self.users["busy"][rows] = self._by_user(last.harms[kept], group_of)
        for name in _OF_USER:
            self.users[name][rows] = entries[name]
        if len(block.positions_m) == 1:
            self.positions_m[:] = block.positions_m
        else:
            self.positions_m[rows] = block.positions_m[kept]

    def _by_user(self, harms: Array, group_of: Int | slice) -> Array:
        if harms.shape[2] == 1:
            return harms[:, group_of, 0]
        by_user = np.empty((len(harms), len(self._groups.of_user)), bool)
        by_user[:, self._groups.members] = harms
        return by_user


def _columns(shape: tuple[int, ...], kinds: dict[str, type]) -> dict[str, Array]:
    return {name: np.zeros(shape, kind) for name, kind in kinds.items()}


def _kept(frames: range, stride: int) -> tuple[slice, slice]:
    """The frames of a block that are kept, and their rows."""
    rows = slice(-(-frames.start // stride), -(-frames.stop // stride))
    return slice(-frames.start % stride, len(frames), stride), rows


def _last_looks(looks: list[Sensed]) -> Sensed:
    if len(looks) == 1:
        return looks[0]
    columns: Any = [column.copy() for column in looks[0][:-1]]
    for look in looks[1:]:
        rows, groups = np.nonzero(look.channel >= 0)
        for column, later in zip(columns[1:], look[1:-1], strict=True):
            column[look.trials[rows], groups] = later[rows, groups]
    return Sensed._make([*columns, None])
