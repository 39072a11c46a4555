"""Ways to split the users into groups, each with its own verdict and channel."""

from __future__ import annotations

from typing import Annotated, Protocol, runtime_checkable

import numpy as np
from pydantic import Field

from simulator.core.arrays import Int, Real
from simulator.core.models import model
from simulator.core.validation import Count, Positive
from simulator.setting import Setting

_DIRECTIONS = np.exp(-2j * np.pi * np.arange(32) / 32)


@runtime_checkable
class Grouping(Protocol):
    """A way of cooperating in which each group reports to a center of its own, in one hop.

    With the optional attribute `range_m`, as `Neighbours` has it, each user must be
    a group of its own, and also gets the reports of others.
    """

    def largest(self, users: int) -> int:
        """The most reports that one center gets. The frame leaves time for so many."""

    def groups(self, users: int, positions_m: Real | None) -> Int:
        """Each user's group, counted from 0, given where they start: (users, 2), or None."""


@model(tag="network.Alone")
class Alone(Grouping):
    """No cooperation: each user decides on its own samples.

    Example:
        >>> Alone().groups(3, None).tolist()
        [0, 1, 2]
    """

    def largest(self, users: int) -> int:
        return 1

    def groups(self, users: int, positions_m: Real | None) -> Int:
        return np.arange(users)


@model(tag="network.Clusters")
class Clusters(Grouping):
    """Compact groups from the starting positions, whose sizes differ by at most one user.

    The users are cut in two again and again, along the line that leaves both parts tightest.
    Without places, a cluster is a stretch of the users' numbers.

    Args:
        count: How many clusters.

    Example:
        >>> Clusters(2).groups(4, np.array([[0, 0], [90, 0], [5, 0], [80, 0]])).tolist()
        [0, 1, 0, 1]
    """

    count: Count

    def require(self, setting: Setting) -> None:
        if self.count > setting.users:
            raise ValueError(f"{setting.users} users cannot form {self.count} clusters")

    def largest(self, users: int) -> int:
        return -(-users // self.count)

    def groups(self, users: int, positions_m: Real | None) -> Int:
        points = np.arange(users) + 0j if positions_m is None else positions_m @ np.array([1, 1j])
        sizes = np.diff(np.arange(self.count + 1) * users // self.count)
        groups = np.empty(users, int)
        for group, members in enumerate(sorted(_cut(points, np.arange(users), sizes), key=min)):
            groups[members] = group
        return groups


def _cut(points: Real, users: Int, sizes: Int) -> list[Int]:
    """These users in clusters of those sizes."""
    if len(sizes) == 1:
        return [users]
    half = len(sizes) // 2
    count = sizes[:half].sum()
    orders = users[np.argsort((_DIRECTIONS[:, None] * points[users]).real, kind="stable")]
    gaps = points[orders[:, :count]].mean(axis=1) - points[orders[:, count:]].mean(axis=1)
    best = orders[np.abs(gaps).argmax()]
    return _cut(points, best[:count], sizes[:half]) + _cut(points, best[count:], sizes[half:])


@model(tag="network.Neighbours")
class Neighbours(Grouping):
    """Each user decides on its own report, and on those of users nearby who sense its channel.

    Args:
        range_m: How far a report carries.
        most: The most reports that it uses, its own included. It takes the nearest. A detector
            is trained for each number of them that can occur.

    Example:
        >>> Neighbours(range_m=300).largest(users=100)
        32
    """

    range_m: Positive
    most: Annotated[Count, Field(le=1000)] = 32

    def require(self, setting: Setting) -> None:
        setting.require_places("Neighbours")

    def largest(self, users: int) -> int:
        return min(users, self.most)

    def groups(self, users: int, positions_m: Real | None) -> Int:
        return np.arange(users)
