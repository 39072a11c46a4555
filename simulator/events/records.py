"""The tables that the compiled part of a run works on. Times are in ticks, unless named _s."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Array, Bool, Int, Real


def record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


RADIO = record(
    channel=int,  # that it sends on in this frame
    start=float,
    share=float,  # of the airtime
    collides=bool,  # with another secondary
    harms=bool,  # a primary, at this moment
    is_waiting=bool,
    airtime=float,  # since the last switch of a primary
    sent=float,  # in this frame, as are the next four
    success=float,
    harmful=float,
    delivered=int,
    dropped=int,
    backoff=int,
    window=int,
    head=int,  # of its queue
    queued=int,
    next_packet=int,
    last_packet=int,
)
CHANNEL = record(
    busy_users=int,
    busy=float,  # so far, summed over users, as is the next
    used=float,
    success=float,  # since the last switch, as is the next
    harmful=float,
    senders=int,
    earliest=float,
)
PRIMARY = record(is_on=bool, harm=float)
COPY = record(origin=int, next_switch=int, delivered=int)

GROUP_FRAME = record(
    start=float,
    sent_s=float,
    success_s=float,
    harm_s=float,
    delivered=int,
    dropped=int,
    queue=int,
    retunes=int,
)
FRAME = record(
    busy=float,  # summed over users and channels, as are the next two
    used=float,
    harmed=float,
    sent=float,
    success=float,
    attempts=int,
    collisions=int,
)
USER_FRAME = record(sent=np.float32, success=np.float32, harmful=np.float32, queue=np.int32)


class Layout(NamedTuple):
    """What stays the same throughout a run."""

    frame_ticks: int
    look_ticks: int
    handoff_ticks: int
    has_ranges: bool
    group_of: Int
    on_channel: Int
    channel_of: Int
    sites_m: Real
    protected_m: Real
    switch_ticks: Int
    """Of all primaries, in order, and last a time that never comes."""
    switch_primaries: Int


class State(NamedTuple):
    """What carries over from frame to frame. The first axis is the copy of the network."""

    copies: Array
    radios: Array
    queues: Real
    """(copies, users, capacity, 2). The capacity is 0 if users always have something to send."""
    tuned: Int
    """Each group's last channel, or `ASLEEP` before its first."""
    channels: Array
    primaries: Array
    is_busy: Bool
    """(copies, channels, users)"""
    success: Real
    """Each user's successful airtime in each batch of the run, (batches, users)."""
    harm: Real
    """For how long each primary was harmed, (batches, primaries)."""


class Sheet(NamedTuple):
    """One block: what was drawn for it, and then what is entered."""

    first_frame: int
    positions_m: Real
    up: Bool
    packets: Real
    chances: Real
    batch: Int
    kept: Int
    """Each frame's row in `users`, or −1."""
    looks: Int
    """How many channels each group sensed, (trials, groups)."""
    frames: Array
    groups: Array
    users: Array
    delays: Real
