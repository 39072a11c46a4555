"""The packets that arrive in a block, and the queues that they wait in."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Int, Real, returned
from simulator.core.compiled import helper
from simulator.core.randomness import Streams
from simulator.demand import Demand
from simulator.events.clock import TICKS_PER_S

MAX_IN_A_FRAME = 2**24
_USUAL_IN_A_BLOCK = 2**20
_ROUNDING_TICKS = 0.5


def frames_that_fit(demand: Demand | None, users: int, frame_s: float) -> int:
    """The most frames whose packets should be drawn at once."""
    in_a_frame = getattr(demand, "packets_per_s", 0) * users * frame_s
    if in_a_frame > MAX_IN_A_FRAME:
        raise ValueError(
            f"demand: the limit is {MAX_IN_A_FRAME:,} packets in a frame, of all users"
        )
    return int(_USUAL_IN_A_BLOCK / max(in_a_frame, 1))


def checked_arrivals(
    demand: Demand, rng: Generator, users: int, start_s: float, stop_s: float
) -> tuple[Int, Real, Real]:
    method = "demand: `arrivals`"
    found: Any = demand.arrivals(rng, users, start_s, stop_s)
    if not (isinstance(found, tuple | list) and len(found) == 3):
        raise ValueError(f"{method} must return three arrays: users, times and airtimes")
    shape = (np.size(found[0]),)
    senders, times_s, airtimes_s = (returned(method, part, shape, "iuf") for part in found)
    if ((senders < 0) | (senders >= users) | (senders % 1 != 0)).any():
        raise ValueError(f"{method} names a user who is not among the {users}")
    if ((times_s < start_s) | (times_s > stop_s)).any():
        raise ValueError(f"{method} must return times from start_s until stop_s")
    if (airtimes_s <= 0).any():
        raise ValueError(f"{method} must return airtimes above 0")
    return senders.astype(int), times_s, airtimes_s


class Packets(NamedTuple):
    """By copy, user and time."""

    first: Int
    """Where each user's begin, and where the last one's end."""
    ticks: Real
    """Each packet's arrival and airtime, (packets, 2)."""

    @classmethod
    def draw(
        cls, demand: Demand | None, streams: Streams, users: int, copies: int, start: int, stop: int
    ) -> Packets:
        if demand is None:
            return cls(np.zeros(users * copies + 1, int), np.zeros((0, 2)))
        rng = streams.rng("packets")
        span_s = (float(start / TICKS_PER_S), float(stop / TICKS_PER_S))
        each = [checked_arrivals(demand, rng, users, *span_s) for _ in range(copies)]
        senders = np.concatenate([one[0] + copy * users for copy, one in enumerate(each)])
        ticks = TICKS_PER_S * np.concatenate(
            [np.column_stack(one[1:]) for one in each], dtype=float
        )
        ticks[:, 0] = np.clip(np.rint(ticks[:, 0]), start, np.nextafter(stop, 0))
        order = np.argsort(ticks[:, 0], kind="stable")
        # Small integers sort in linear time.
        order = order[
            senders[order].astype(np.min_scalar_type(users * copies)).argsort(stable=True)
        ]
        counts = np.bincount(senders, minlength=users * copies)
        return cls(np.append(0, np.cumsum(counts)), ticks[order])


# In these helpers, `radio` is one user's record, and `queue` its ring of (arrival, airtime left).


@helper
def next_arrival(radio: Any, packets: Real) -> float:
    return packets[radio.next_packet, 0] if radio.next_packet < radio.last_packet else np.inf


@helper
def admit(radio: Any, queue: Real, packets: Real) -> None:
    """Take in the next packet, or drop it."""
    if radio.queued < len(queue):
        place = (radio.head + radio.queued) % len(queue)
        queue[place, 0] = packets[radio.next_packet, 0]
        queue[place, 1] = packets[radio.next_packet, 1]
        radio.queued += 1
    else:
        radio.dropped += 1
    radio.next_packet += 1


@helper
def serve(
    radio: Any, queue: Real, packets: Real, now: float, until: float, delays: Real, totals: Any
) -> float:
    """Send for so long, whenever there is a packet, and return the airtime that it took."""
    airtime = 0.0
    while now < until:
        while next_arrival(radio, packets) <= now:
            admit(radio, queue, packets)
        length = min(next_arrival(radio, packets), until) - now
        if radio.queued and not (radio.harms or radio.collides):
            needed = queue[radio.head, 1] / radio.share
            if needed <= length + _ROUNDING_TICKS:
                length = min(needed, length)
                delays[totals.delivered] = now + length - queue[radio.head, 0]
                totals.delivered += 1
                radio.delivered += 1
                radio.head = (radio.head + 1) % len(queue)
                radio.queued -= 1
            else:
                queue[radio.head, 1] -= length * radio.share
            airtime += length * radio.share
        elif radio.queued:
            airtime += length * radio.share
        now += length
    return airtime
