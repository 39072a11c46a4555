"""What is drawn ahead for a block of frames, since no action can change it.

Several copies of a network can share one clock. Each then has its own stretch of the primaries'
timetables, and a block's trials are its frames times those copies.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.core.arrays import Bool, Int, Real
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.detectors.observation import Need, parts_of
from simulator.events.clock import TICKS_PER_S
from simulator.events.packets import Packets, frames_that_fit
from simulator.events.setup import Setup
from simulator.network.nearby import Nearby
from simulator.sampling.sampler import trials_at_once

_FIRST_TRIALS = 256
_GROWTH = 4
_MORE_IF_QUIET = 4
_TABLE_CELLS = 2**24
_ROOT_VALUES = 2**23


@dataclass(frozen=True, eq=False)
class Block:
    frames: range
    """Those of the run. More may have been drawn, so that a longer run begins alike."""
    copies: int
    starts: Int
    """The tick at which each trial starts, on the primaries' timetables."""
    positions_m: Real
    """(frames + 1, users, 2), or (1, users, 2) if nobody moves."""
    up: Bool | None
    """Who is working, (trials, users)."""
    packets: Packets
    chances: Real
    """For the MAC: a uniform number for each trial and user."""
    rivals: Nearby
    neighbours: Nearby

    @property
    def trials(self) -> int:
        return len(self.starts)


def block_sizes(
    setup: Setup, representation: Need, frames: int, copies: int, device: str
) -> list[int]:
    """The frames of each block. They start small, so that a short run draws little."""
    schedule = setup.schedule
    groups = setup.groups
    signals = schedule.most_on_a_channel
    windows = parts_of(representation)
    trials = min(
        trials_at_once(setup.world, representation, groups.largest, device),
        _TABLE_CELLS // (len(groups) * schedule.channels),
        _ROOT_VALUES // (windows * signals**2 * max(len(groups), schedule.channels)),
        frames_that_fit(setup.medium.demand, setup.world.frontend.users, schedule.frame_s),
    )
    if not (setup.is_flat or setup.senses_perfectly):  # only its busy frames then have samples
        trials = min(trials, _MORE_IF_QUIET * trials_at_once(setup.world, "samples", 1, device))
    most = max(1, trials // copies)
    sizes = [min(most, max(1, _FIRST_TRIALS // copies))]
    while sizes[-1] < most and sum(sizes) < frames:
        sizes.append(min(most, sizes[-1] * _GROWTH))
    return sizes + [most] * -(-(frames - sum(sizes)) // most)


def blocks(
    setup: Setup, sizes: list[int], frames: int, copies: int, streams: Streams
) -> Iterator[Block]:
    schedule = setup.schedule
    users = setup.world.frontend.users
    failures = setup.reporting.faults.failures
    demand = fresh_copy("demand", setup.medium.demand)
    mac = setup.medium.mac
    is_random = mac.rules.window or mac.rules.probability < 1
    paths = setup.motion.start() if setup.motion else None
    positions_m = np.zeros((1, users, 2)) if setup.users_m is None else setup.users_m[None].copy()
    rivals = neighbours = Nearby.everywhere()
    up: Any = None
    first = 0
    for number, size in enumerate(sizes):
        own = streams.child("block", number)
        edges = np.arange(first, first + size + 1) * schedule.frame_ticks
        if paths:
            positions_m = paths(edges / TICKS_PER_S)
        if mac.range_m and (paths or not number):
            rivals = Nearby.along(positions_m, mac.range_m)
        if setup.groups.overlap and (paths or not number):
            neighbours = Nearby.along(positions_m, setup.groups.range_m)
        if failures:
            before = None if up is None else up[-1]
            up = failures.draw(own.rng("up"), size, copies * users, schedule.frame_s, before)
        yield Block(
            range(first, min(first + size, frames)),
            copies,
            (edges[:-1, None] + np.arange(copies) * frames * schedule.frame_ticks).ravel(),
            positions_m,
            None if up is None else up.reshape(-1, users),
            Packets.draw(demand, own, users, copies, edges[0], edges[-1]),
            own.rng("mac").random((size * copies, users)) if is_random else np.zeros((1, users)),
            rivals,
            neighbours,
        )
        first += size
