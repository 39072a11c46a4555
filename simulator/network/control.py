"""The control channel as one kind of report uses it: its timetable, and its faults."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Int, Real, returned
from simulator.core.identity import fingerprint
from simulator.core.models import is_built_in, tagged
from simulator.core.protocols import implements
from simulator.core.validation import Index, checked
from simulator.network.cooperation import CENTER, Averaging, Routing
from simulator.network.faults import ExchangeFaults, Fading, Faults, RouteFaults, along_routes
from simulator.network.links import Failures, Link

_ROUNDING = 1 + 1e-9


class Packet(NamedTuple):
    """One report on the link."""

    bits: int
    has_checksum: bool
    """If so, a bit error loses the report. Otherwise the bit arrives reversed."""

    @property
    def guarded_bits(self) -> int:
        return self.bits if self.has_checksum else 0


@tagged("network.ControlChannel")
@dataclass(frozen=True, eq=False)
class ControlChannel:
    bits: int
    """The size of one report."""
    hops: Int
    """How often each user's report is sent in a frame."""
    duration_s: float
    """From the end of sensing to the decision."""
    faults: Faults
    turn_s: float
    """The time in which one report is sent over one hop."""


def plan(
    users: int,
    packet: Packet,
    link: Link,
    cooperation: Routing | Averaging,
    failures: Failures | None,
) -> ControlChannel:
    """Work out the turns in which users send, and what can happen to each report."""
    planner: Any = _plan_routes if implements(cooperation, Routing) else _plan_exchanges
    control = planner(users, packet, link, cooperation, failures)
    if not is_built_in(cooperation):
        again = planner(users, packet, link, cooperation, failures)
        if fingerprint(again) != fingerprint(control):
            raise ValueError("it gave another network the second time, so no seed could fix it")
    return control


def _plan_routes(
    users: int, packet: Packet, link: Link, routing: Routing, failures: Failures | None
) -> ControlChannel:
    routes = list(routing.routes(users))
    hops = _count_hops(routes, users)
    relays = np.array([route for route in routes if route[1] != CENTER], int).reshape(-1, 2)

    def over_hops(chance: Any) -> Real:
        return along_routes(np.multiply, chance, relays) if np.ndim(chance) else chance**hops

    order = [user for user, _ in routes]
    delays_s = along_routes(np.add, np.broadcast_to(link.delay_s, users), relays)
    arrival_s = np.cumsum(hops[order]) * link.sending_s(packet.bits) + delays_s[order]
    on_time = np.ones(users, bool)
    on_time[order] = arrival_s <= _deadline_s(link) * _ROUNDING
    # A bit arrives reversed after an odd number of errors.
    flip = (1 - over_hops(1 - 2 * link.flip() * (not packet.has_checksum))) / 2
    faults = RouteFaults(
        on_time,
        over_hops(link.survival(packet.guarded_bits)),
        flip,
        failures,
        relays if failures else relays[:0],
        bare_bits=packet.bits if flip.any() else 0,
        fading=Fading(link, packet.guarded_bits, relays) if link.fades else None,
    )
    duration_s = float(min(arrival_s.max(), _deadline_s(link)))
    return ControlChannel(packet.bits, hops, duration_s, faults, link.sending_s(packet.bits))


def _count_hops(routes: list[tuple[int, object]], users: int) -> Int:
    hops: dict[object, int] = {CENTER: 0}
    try:
        for user, nearer in routes:
            hops[user] = hops[nearer] + 1
        if len(routes) == users:
            return np.array([hops[user] for user in range(users)])
    except KeyError, TypeError, ValueError:
        pass
    raise ValueError(
        "`routes` must return (user, next hop) once for each user, and each next hop must be "
        "CENTER or a user who came earlier"
    )


def _plan_exchanges(
    users: int, packet: Packet, link: Link, averaging: Averaging, failures: Failures | None
) -> ControlChannel:
    pairs, weights = averaging.exchanges(users)
    weights = returned("`exchanges`", weights, (len(pairs),), kinds="iuf")
    pairs = returned("`exchanges`", pairs, (len(pairs), 2), kinds="iu")
    if pairs.min(initial=0) < 0 or pairs.max(initial=0) >= users:
        raise ValueError(f"`exchanges` names a user who is not among the {users}")
    given_up = np.bincount(pairs.ravel(), np.repeat(weights, 2), users)
    if weights.min(initial=0) < 0 or given_up.max() > _ROUNDING:
        raise ValueError("`exchanges` must give weights from 0 up, at most 1 in sum for each user")
    round_s = users * link.sending_s(packet.bits) + float(np.max(link.delay_s))
    in_time = _deadline_s(link) * _ROUNDING / round_s if round_s else np.inf
    rounds = int(min(checked("rounds", getattr(averaging, "rounds", None), Index), in_time))
    on_time = np.ones(users, bool)
    survival = link.survival(packet.bits)
    if np.ndim(survival):  # an exchange is as good as the poorer of its two users' links
        survival = survival[pairs].min(axis=1, keepdims=True)
    faults = ExchangeFaults(on_time, survival, 0.0, failures, pairs, weights, rounds)
    hops = np.full(users, rounds)
    return ControlChannel(packet.bits, hops, rounds * round_s, faults, link.sending_s(packet.bits))


def _deadline_s(link: Link) -> float:
    return np.inf if link.deadline_s is None else link.deadline_s
