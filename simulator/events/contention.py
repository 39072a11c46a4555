"""Who gets to send in a frame, of those who want to: the MACs' rules, compiled.

`radios` holds a record for each user. Its channel is negative if it does not want to send.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from simulator.core.arrays import Real
from simulator.core.compiled import helper
from simulator.events.clock import TICKS_PER_S
from simulator.network.nearby import Nearby, squared_distance

SILENT = -1


@helper
def contend(
    rules: Any, radios: Any, nearby: Nearby, users_m: Real, chances: Real, channels: Any, end: float
) -> None:
    """Set each radio's share of the airtime and whether it collides, or silence it."""
    if rules.window:
        _count_down(rules, radios, nearby, users_m, chances, channels, end)
    for user in range(len(radios) if rules.probability < 1 else 0):
        if chances[user] >= rules.probability:
            radios[user].channel = SILENT
    for radio in radios:
        if radio.channel != SILENT:
            channels[radio.channel].senders += 1
    for user, radio in enumerate(radios):
        if radio.channel == SILENT:
            continue
        senders = channels[radio.channel].senders
        if nearby.range_m < np.inf:
            senders = 0
            for place in range(nearby.first[user], nearby.first[user + 1]):
                senders += _are_rivals(radios, nearby, users_m, user, nearby.others[place])
        radio.share = 1 / senders if rules.takes_turns else 1.0
        radio.collides = senders > 1 and not rules.takes_turns
    for channel in channels:
        channel.senders = 0


@helper
def learn(rules: Any, radio: Any) -> None:
    """After a frame in which a radio sent: its next backoff, and the window of that."""
    radio.backoff = -1
    radio.window = 0 if radio.success else min(2 * radio.window, rules.most_window)


@helper
def is_near(nearby: Nearby, users_m: Real, user: int, other: int) -> bool:
    return squared_distance(users_m, user, users_m, other) <= nearby.range_m**2


@helper
def _are_rivals(radios: Any, nearby: Nearby, users_m: Real, user: int, other: int) -> bool:
    return radios[other].channel == radios[user].channel and is_near(nearby, users_m, user, other)


@helper
def _count_down(
    rules: Any, radios: Any, nearby: Nearby, users_m: Real, chances: Real, channels: Any, end: float
) -> None:
    """A radio starts at the end of its backoff, unless it hears one that began a slot before."""
    slot = np.rint(rules.slot_s * TICKS_PER_S)
    for channel in channels:
        channel.earliest = np.inf
    for user, radio in enumerate(radios):
        radio.is_waiting = radio.channel != SILENT
        if radio.is_waiting:
            if radio.backoff < 0:
                radio.window = max(radio.window, rules.window)
                radio.backoff = int(chances[user] * radio.window)
            radio.start += radio.backoff * slot
            channels[radio.channel].earliest = min(channels[radio.channel].earliest, radio.start)
    is_open = True
    while is_open:  # whether a radio sends can depend on one that still waits
        is_open = False
        for user, radio in enumerate(radios):
            if not radio.is_waiting:
                continue
            heard = possibly = channels[radio.channel].earliest
            if nearby.range_m < np.inf:
                heard, possibly = _earliest_near(radios, nearby, users_m, user)
            if possibly < heard and possibly <= radio.start - slot:
                is_open = True
                continue
            radio.is_waiting = False
            if heard <= radio.start - slot or radio.start >= end:
                slots_left = int(np.ceil((radio.start - min(heard, end)) / slot))
                radio.backoff = min(radio.backoff, slots_left)
                radio.channel = SILENT


@helper
def _earliest_near(radios: Any, nearby: Nearby, users_m: Real, user: int) -> tuple[float, float]:
    """The first start of a rival who sends, and of one who still waits."""
    sending = waiting = np.inf
    for place in range(nearby.first[user], nearby.first[user + 1]):
        other = nearby.others[place]
        if not _are_rivals(radios, nearby, users_m, user, other):
            continue
        if radios[other].is_waiting:
            waiting = min(waiting, radios[other].start)
        else:
            sending = min(sending, radios[other].start)
    return sending, waiting
