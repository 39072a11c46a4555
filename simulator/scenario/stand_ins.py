"""A network's detectors are trained on stand-ins: plain scenarios of one group and one primary.

A threshold depends only on the noise and the link, which a stand-in has exactly. What else it has
only shapes the training of a classifier.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from simulator import mac, network, signals, traffic
from simulator.core.arrays import Int
from simulator.network.links import PER_USER, Link

_NEVER_ON = traffic.Replay((), duration_s=1e9)
_NETWORK_ONLY = {
    "primaries": None,
    "mobility": None,
    "attack": None,
    "mac": mac.Scheduled(),
    "demand": None,
    "perfect_sensing": False,
}


def link_of(link: Link, members: Int) -> Link:
    """The link, with the values of those users alone."""
    each = {name: getattr(link, name) for name in PER_USER}
    own: Any = {name: tuple(x[m] for m in members) for name, x in each.items() if type(x) is tuple}
    return dataclasses.replace(link, **own) if own else link


def slowest_link(link: Link, size: int) -> Link:
    """One that takes at least as long as that of any group of this size."""
    return dataclasses.replace(link_of(link, np.arange(size)), delay_s=float(np.max(link.delay_s)))


def of_one_primary(fields: dict[str, Any]) -> dict[str, Any]:
    """The changes that leave a scenario one primary on each channel, and users at rest."""
    changes = _NETWORK_ONLY | {"snr_db": fields["snr_db"]}
    primaries = fields["primaries"]
    if not primaries:
        return changes
    firsts = {primary.channel: primary.traffic for primary in reversed(primaries)}
    changes["traffic"] = [firsts.get(channel, _NEVER_ON) for channel in range(max(firsts) + 1)]
    sent: list[Any] = []
    for signal in (primary.signal or fields["signal"] for primary in primaries):
        sent += [signal] * (signal not in sent)
    changes["signal"] = signals.Mix(tuple(sent)) if len(sent) > 1 else sent[0]
    if primaries[0].position_m:
        changes["places"] = dataclasses.replace(fields["places"], primary_m=primaries[0].position_m)
    return changes


def of_one_group(fields: dict[str, Any], size: int, link: Link) -> dict[str, Any]:
    """The changes that leave it one group of that size, on its share of the area."""
    changes = {"users": size, "link": link, "cooperation": network.Centralized()}
    if isinstance(fields["snr_db"], tuple):
        changes["snr_db"] = float(np.mean(fields["snr_db"]))
    offsets = vars(fields["receivers"])
    bounds = {name: max(map(abs, x)) for name, x in offsets.items() if type(x) is tuple}
    changes["receivers"] = dataclasses.replace(fields["receivers"], **bounds)
    if places := fields["places"]:
        area_m = places.area_m * math.sqrt(size / fields["users"])
        far_m = (-max(places.reference_m, area_m), 0)
        changes["places"] = dataclasses.replace(
            places, users_m=None, area_m=area_m, primary_m=far_m
        )
    return changes
