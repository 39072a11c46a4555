"""Who is near whom, at a cost that grows with the pairs that are and not with all pairs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Int, Real
from simulator.core.compiled import helper, kernel

MAX_PAIRS = 30_000_000


class Nearby(NamedTuple):
    """For each user, all who may come within range in a stretch of frames. That includes itself."""

    first: Int
    """Where each user's part of `others` begins, and where the last ends."""
    others: Int
    range_m: float

    @classmethod
    def everywhere(cls) -> Nearby:
        return cls(np.zeros(1, int), np.zeros(0, np.int32), np.inf)

    @classmethod
    def along(cls, positions_m: Real, range_m: float) -> Nearby:
        """Of users who are at these places, (frames, users, 2)."""
        from scipy.spatial import KDTree

        middle_m = positions_m[len(positions_m) // 2]
        reach_m = range_m * (1 + 1e-9) + 2 * np.sqrt(2) * np.abs(positions_m - middle_m).max()
        tree = KDTree(middle_m, balanced_tree=False)
        users = np.arange(len(middle_m))
        if len(users) ** 2 > MAX_PAIRS and tree.count_neighbors(tree, reach_m) > MAX_PAIRS:
            raise ValueError(f"range_m: more than {MAX_PAIRS:,} pairs of users are within it")
        pairs = tree.query_pairs(reach_m, output_type="ndarray")
        first = np.append(0, np.cumsum(1 + np.bincount(pairs.ravel(), minlength=len(users))))
        others = np.empty(first[-1], np.int32)
        _list_both_ways(pairs, first[:-1].copy(), others)
        return cls(first, others, float(range_m))

    def neighbours(self, positions_m: Real, channels: Int, most: int) -> tuple[Int, Int]:
        """Each user, then the nearest on its channel: (users, most), and how many those are."""
        members = np.zeros((len(channels), most), int)
        counts = np.zeros(len(channels), int)
        _nearest(self, positions_m, channels, members, counts, np.empty(most))
        return members, counts


@helper
def squared_distance(these_m: Real, one: int, those_m: Real, other: int) -> float:
    east_m = these_m[one, 0] - those_m[other, 0]
    north_m = these_m[one, 1] - those_m[other, 1]
    return east_m**2 + north_m**2


@kernel
def _list_both_ways(pairs: Int, ends: Int, others: Int) -> None:
    for user in range(len(ends)):
        others[ends[user]] = user
        ends[user] += 1
    for pair in range(len(pairs)):
        for side in range(2):
            user = pairs[pair, side]
            others[ends[user]] = pairs[pair, 1 - side]
            ends[user] += 1


@kernel
def _nearest(
    nearby: Nearby, positions_m: Real, channels: Int, members: Int, counts: Int, distances: Real
) -> None:
    most = members.shape[1]
    for user in range(len(channels)):
        for other in nearby.others[nearby.first[user] : nearby.first[user + 1]]:
            distance = squared_distance(positions_m, user, positions_m, other)
            if channels[other] != channels[user] or distance > nearby.range_m**2:
                continue
            place = counts[user]
            while place and distances[place - 1] > distance:
                if place < most:
                    distances[place] = distances[place - 1]
                    members[user, place] = members[user, place - 1]
                place -= 1
            if place < most:
                distances[place] = distance
                members[user, place] = other
                counts[user] = min(counts[user] + 1, most)
