"""Who shares a verdict. Groups of one kind have one size and one link, and so share a model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Int
from simulator.core.models import tagged
from simulator.network.faults import Faults


class Rows(NamedTuple):
    """Windows that are worked out together, each of one group of one kind on one channel."""

    cells: Int
    """Each one's place in a block's table of (trials, groups), flattened."""
    trials: Int
    channels: Int
    members: Int
    """The users who report, (rows, size)."""
    kind: int
    draws: Int
    """Each one's place among the block's draws for its kind."""


@tagged("events.Groups")
@dataclass(frozen=True, eq=False)
class Groups:
    of_user: Int
    kinds: tuple[Faults, ...]
    """The last is of the largest size."""
    kind_of: Int
    """For each group. Among neighbours it is −1, but for one with a model of its own."""
    range_m: float = 0.0
    """If not 0, each user is a group, and also gets the reports of so near neighbours."""

    @classmethod
    def one(cls, faults: Faults) -> Groups:
        return cls(np.zeros(faults.users, int), (faults,), np.zeros(1, int))

    def __len__(self) -> int:
        return len(self.kind_of)

    @property
    def overlap(self) -> bool:
        """Whether a user's report can reach several groups."""
        return bool(self.range_m)

    @property
    def largest(self) -> int:
        return self.kinds[-1].users

    @cached_property
    def sizes(self) -> Int:
        """How many users follow each group's verdict."""
        return np.bincount(self.of_user)

    @cached_property
    def members(self) -> Int:
        """Those users, (groups, most). A smaller group's row repeats its last."""
        firsts = np.cumsum(self.sizes) - self.sizes
        places = np.minimum(np.arange(self.sizes.max()), self.sizes[:, None] - 1)
        return np.argsort(self.of_user, kind="stable")[firsts[:, None] + places]

    @cached_property
    def of_kind(self) -> list[Int]:
        """The groups of each kind."""
        return [np.flatnonzero(self.kind_of == kind) for kind in range(len(self.kinds))]

    @cached_property
    def _place_in_kind(self) -> Int:
        places = np.zeros(len(self), int)
        for groups in self.of_kind:
            places[groups] = np.arange(len(groups))
        return places

    def rows(self, cells: Int, channels: Int) -> list[Rows]:
        """Those cells by kind, where groups keep their members."""
        trials, groups = np.divmod(cells, len(self))
        if len(self.of_kind[0]) == len(self):
            return [Rows(cells, trials, channels, self.members[groups], 0, cells)]
        found = []
        kinds = self.kind_of[groups]
        for kind in np.unique(kinds).tolist():
            own = np.flatnonzero(kinds == kind)
            members = self.members[groups[own], : self.kinds[kind].users]
            draws = trials[own] * len(self.of_kind[kind]) + self._place_in_kind[groups[own]]
            found.append(Rows(cells[own], trials[own], channels[own], members, kind, draws))
        return found

    def rows_of_neighbours(self, cells: Int, channels: Int, members: Int, sizes: Int) -> list[Rows]:
        """Those cells by kind, given each one's reporters. Those with too few are left out."""
        trials, groups = np.divmod(cells, len(self))
        own = self.kind_of[groups]
        kinds = np.where(self._kind_sizes[own] == sizes, own, -1)
        kinds = np.where(kinds < 0, self._kind_by_size[sizes], kinds)
        found = []
        for kind in np.unique(kinds[kinds >= 0]).tolist():
            own = np.flatnonzero(kinds == kind)
            reporters = members[own, : self.kinds[kind].users]
            found.append(Rows(cells[own], trials[own], channels[own], reporters, kind, own))
        return found

    @cached_property
    def _kind_sizes(self) -> Int:
        return np.array([faults.users for faults in self.kinds])

    @cached_property
    def _kind_by_size(self) -> Int:
        """For each size, the kind that is no group's own, or −1."""
        kinds = np.full(self.largest + 1, -1)
        shared = np.setdiff1d(np.arange(len(self.kinds)), self.kind_of)
        kinds[self._kind_sizes[shared]] = shared
        return kinds
