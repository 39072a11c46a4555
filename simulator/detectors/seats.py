"""Whose reports a batch holds. Attacks count users across the network, not within a group."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.core.arrays import Array, Int


class Seats:
    """Those of one group, whose rows are the frames and whose columns are the users."""

    def rows(self, rows: slice) -> Seats:
        return self

    def spread(self, values: Array, absent: Any) -> Array:
        """A value for each report, as a new array (frames, users)."""
        return values.copy()

    def gathered(self, whole: Array) -> Array:
        """The reverse."""
        return whole


ONE_GROUP = Seats()


@dataclass(frozen=True)
class InGroups(Seats):
    frames: Int
    """For each row, its frame among those of the batch."""
    members: Int
    """For each report, its user."""
    users: int

    def rows(self, rows: slice) -> Seats:
        return InGroups(self.frames[rows] - self.frames[rows].min(), self.members[rows], self.users)

    def spread(self, values: Array, absent: Any) -> Array:
        whole = np.full((self.frames.max() + 1, self.users), absent)
        whole[self.frames[:, None], self.members] = values
        return whole

    def gathered(self, whole: Array) -> Array:
        return whole[self.frames[:, None], self.members]
