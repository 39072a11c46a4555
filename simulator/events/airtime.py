"""What follows from the verdicts: who sends, what gets through, and whom it harms.

A frame is cut wherever a primary switches, so that nothing but the queues changes within a part.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from simulator.core.arrays import Bool, Int, Real
from simulator.core.compiled import helper, kernel
from simulator.events.air import NOBODY, covers
from simulator.events.clock import TICKS_PER_S
from simulator.events.contention import SILENT, contend, is_near, learn
from simulator.events.packets import admit, next_arrival, serve
from simulator.events.records import Layout, Sheet, State
from simulator.events.tuning import ASLEEP, RETUNING
from simulator.network.nearby import Nearby


@kernel
def settle(
    layout: Layout,
    rules: Any,
    state: State,
    sheet: Sheet,
    nearby: Nearby,
    first: int,
    opening: Int,
    chosen: Int,
    says_busy: Bool,
) -> None:
    """Enter some frames of a block, from its frame `first` on.

    The last three hold, for each trial's groups in turn, the first channel that was sensed, the
    last, and the verdict on that.
    """
    copies = len(state.copies)
    groups = state.tuned.shape[1]
    for step in range(len(chosen) // groups):
        trial = first * copies + step
        row = slice(step * groups, (step + 1) * groups)
        frame, copy = divmod(trial, copies)
        users_m = sheet.positions_m[min(frame, len(sheet.positions_m) - 1)]
        now = (sheet.first_frame + frame) * layout.frame_ticks
        end = now + layout.frame_ticks
        if not now or (layout.has_ranges and len(sheet.positions_m) > 1):
            for channel in range(len(layout.on_channel)):
                _protect(layout, state, copy, users_m, channel)
        quiet = _retune(layout, state, sheet, copy, trial, opening[row], chosen[row], now)
        is_used = _prepare(
            layout, rules, state, sheet, copy, trial, chosen[row], says_busy[row], end
        )
        if is_used:
            chances = sheet.chances[min(trial, len(sheet.chances) - 1)]
            contend(rules, state.radios[copy], nearby, users_m, chances, state.channels[copy], end)
        clock = state.copies[copy]
        while now < end:
            switch = layout.switch_ticks[clock.next_switch] - clock.origin
            until = min(switch, end)
            span = until - max(now, quiet) if is_used else 0
            if span > 0:
                _send(layout, state, sheet, copy, trial, users_m, now, until)
            _account(state, sheet, nearby, copy, trial, users_m, until - now, span)
            now = until
            if switch == until:
                primary = layout.switch_primaries[clock.next_switch]
                state.primaries[copy, primary].is_on = not state.primaries[copy, primary].is_on
                _protect(layout, state, copy, users_m, layout.channel_of[primary])
                clock.next_switch += 1
        if is_used or state.queues.shape[2]:
            _close(layout, rules, state, sheet, copy, trial, end)


@helper
def _protect(layout: Layout, state: State, copy: int, users_m: Real, channel: int) -> None:
    """Work out for whom the channel is busy."""
    is_busy = state.is_busy[copy, channel]
    is_busy[:] = False
    for primary in layout.on_channel[channel]:
        if primary != NOBODY and state.primaries[copy, primary].is_on:
            for user in range(len(is_busy)):
                is_busy[user] |= covers(layout.sites_m, layout.protected_m, primary, users_m, user)
    count = 0
    for user in range(len(is_busy)):
        count += is_busy[user]
    state.channels[copy, channel].busy_users = count


@helper
def _retune(
    layout: Layout,
    state: State,
    sheet: Sheet,
    copy: int,
    trial: int,
    opening: Int,
    chosen: Int,
    now: int,
) -> int:
    """Set when each group can start to send, and return the end of the quiet period."""
    looks = 1
    for group in range(len(chosen)):
        looks = max(looks, sheet.looks[trial, group])
    quiet = now + looks * layout.look_ticks
    for group in range(len(chosen)):
        entry = sheet.groups[trial, group]
        entry.start = now + layout.frame_ticks
        tuned = state.tuned[copy, group]
        if chosen[group] == RETUNING:
            entry.retunes = tuned != RETUNING
        elif chosen[group] != ASLEEP:
            further = sheet.looks[trial, group] - 1
            has_moved = tuned != ASLEEP and tuned != opening[group]
            entry.start = min(entry.start, quiet + (further + has_moved) * layout.handoff_ticks)
            entry.retunes = further + (has_moved and tuned != RETUNING)
        if chosen[group] != ASLEEP:
            state.tuned[copy, group] = chosen[group]
    return quiet


@helper
def _prepare(
    layout: Layout,
    rules: Any,
    state: State,
    sheet: Sheet,
    copy: int,
    trial: int,
    chosen: Int,
    says_busy: Bool,
    end: int,
) -> bool:
    """Give a channel to each radio that wants to send, and tell whether any does."""
    is_used = False
    for user, radio in enumerate(state.radios[copy]):
        group = layout.group_of[user]
        radio.start = sheet.groups[trial, group].start
        wants = not says_busy[group] and radio.start < end
        wants &= sheet.up[min(trial, len(sheet.up) - 1), user]
        if wants and state.queues.shape[2] and not radio.queued:
            arrival = next_arrival(radio, sheet.packets)
            if rules.takes_turns or rules.window:
                radio.start = max(radio.start, min(arrival, end))
            wants = arrival <= radio.start < end  # under ALOHA, it waits for the next frame
        radio.channel = chosen[group] if wants else SILENT
        is_used |= wants
    return is_used


@helper
def _send(
    layout: Layout,
    state: State,
    sheet: Sheet,
    copy: int,
    trial: int,
    users_m: Real,
    now: int,
    until: int,
) -> None:
    for user, radio in enumerate(state.radios[copy]):
        radio.airtime = 0
        if radio.channel == SILENT or radio.start >= until:
            continue
        begin = max(now, radio.start)
        radio.harms = state.is_busy[copy, radio.channel, user]
        radio.airtime = (until - begin) * radio.share
        if state.queues.shape[2]:
            queue = state.queues[copy, user]
            totals = state.copies[0]
            radio.airtime = serve(radio, queue, sheet.packets, begin, until, sheet.delays, totals)
        radio.sent += radio.airtime
        if radio.harms:
            radio.harmful += radio.airtime
            state.channels[copy, radio.channel].harmful += radio.airtime
            for primary in layout.on_channel[radio.channel]:
                is_on = primary != NOBODY and state.primaries[copy, primary].is_on
                if is_on and covers(layout.sites_m, layout.protected_m, primary, users_m, user):
                    state.primaries[copy, primary].harm += radio.airtime
        elif not radio.collides:
            radio.success += radio.airtime
            state.channels[copy, radio.channel].success += radio.airtime


@helper
def _account(
    state: State,
    sheet: Sheet,
    nearby: Nearby,
    copy: int,
    trial: int,
    users_m: Real,
    length: int,
    span: int,
) -> None:
    """Add up a part of a frame. Radios could send in its last `span`, which bounds their sum."""
    frame = sheet.frames[trial]
    users = len(users_m)
    has_harm = False
    for channel in state.channels[copy]:
        channel.busy += channel.busy_users * float(length)
        frame.busy += channel.busy_users * float(length)
        has_harm |= channel.harmful > 0
        if span > 0 and nearby.range_m == np.inf:
            used = min(channel.success, span) * (users - channel.busy_users)
            channel.used += used
            frame.used += used
            frame.harmed += min(channel.harmful, span) * channel.busy_users
        channel.success = 0
        channel.harmful = 0
    for user in range(users if span > 0 and nearby.range_m < np.inf else 0):
        _account_near(state, frame, nearby, copy, users_m, user, span)
    batch = sheet.batch[trial // len(state.copies)]
    for number in range(state.harm.shape[1] if has_harm else 0):
        state.harm[batch, number] += min(state.primaries[copy, number].harm, span)
        state.primaries[copy, number].harm = 0


@helper
def _account_near(
    state: State, frame: Any, nearby: Nearby, copy: int, users_m: Real, user: int, span: int
) -> None:
    """What is sent within one user's range. A channel's `success` gathers either kind of it."""
    for place in range(nearby.first[user], nearby.first[user + 1]):
        radio = state.radios[copy, nearby.others[place]]
        if not (radio.airtime and is_near(nearby, users_m, user, nearby.others[place])):
            continue
        is_busy = state.is_busy[copy, radio.channel, user]
        if is_busy == radio.harms and (is_busy or not radio.collides):
            channel = state.channels[copy, radio.channel]
            added = min(radio.airtime, span - channel.success)
            channel.success += added
            frame.harmed += added * is_busy
            frame.used += added * (not is_busy)
            channel.used += added * (not is_busy)
    for place in range(nearby.first[user], nearby.first[user + 1]):
        state.channels[copy, state.radios[copy, nearby.others[place]].channel].success = 0


@helper
def _close(
    layout: Layout, rules: Any, state: State, sheet: Sheet, copy: int, trial: int, end: int
) -> None:
    """Take in the frame's last packets, and move each radio's counts to the sheet."""
    frame = trial // len(state.copies)
    for user, radio in enumerate(state.radios[copy]):
        while next_arrival(radio, sheet.packets) < end:
            admit(radio, state.queues[copy, user], sheet.packets)
        entry = sheet.groups[trial, layout.group_of[user]]
        entry.queue += radio.queued
        entry.dropped += radio.dropped
        if sheet.kept[frame] >= 0:
            own = sheet.users[sheet.kept[frame], user]
            own.sent = radio.sent
            own.success = radio.success
            own.harmful = radio.harmful
            own.queue = radio.queued
        if radio.sent:
            entry.sent_s += radio.sent / TICKS_PER_S
            entry.success_s += radio.success / TICKS_PER_S
            entry.harm_s += radio.harmful / TICKS_PER_S
            entry.delivered += radio.delivered
            sheet.frames[trial].sent += radio.sent
            sheet.frames[trial].success += radio.success
            sheet.frames[trial].attempts += 1
            sheet.frames[trial].collisions += radio.collides
            state.success[sheet.batch[frame], user] += radio.success
            learn(rules, radio)
        radio.sent = radio.success = radio.harmful = 0
        radio.delivered = radio.dropped = 0
