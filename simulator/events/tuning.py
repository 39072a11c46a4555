"""Which channel a group is on in each frame: its policy's choices, and the time to get there."""

from __future__ import annotations

import operator
from collections.abc import Generator as Coroutine
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Int, returned
from simulator.core.own import fresh_copy
from simulator.core.protocols import declares
from simulator.events.schedule import Schedule

RETUNING = -1
"""The channel of a frame that a hand-off takes whole. Nothing is sensed or sent in it."""
ASLEEP = -2

type Tuned = Coroutine[int, Any]
type Further = dict[int, list[int]]
"""For the groups that have any, the channels to try in this frame if the first is busy."""


class OutOfChoices(ValueError):
    """The policy's generator has ended."""


def started(schedule: Schedule, rng: Generator) -> Coroutine[Any, Any]:
    """The choices of a fresh copy of the policy."""
    method = "actions" if schedule.hears_outcomes else "choices"
    choices = getattr(fresh_copy("policy", schedule.policy), method)(rng, schedule.channels)
    if not hasattr(choices, "send"):
        raise ValueError(f"policy: `{method}` must be a generator, not return {choices!r:.60}")
    return choices


def tuned(choices: Coroutine[Any, Any], schedule: Schedule, group: int, further: Further) -> Tuned:
    """Those choices, checked, with the frames that hand-offs take."""
    channels = schedule.channels
    handoff_frames = schedule.handoff_frames
    last = None
    try:
        choice = next(choices)
        while True:
            others = None
            if type(choice) is not int or not 0 <= choice < channels:
                choice, *others = _checked(choice, schedule)
            if handoff_frames and choice != ASLEEP:
                for _ in range(0 if last in (None, choice) else handoff_frames):
                    yield RETUNING
                last = choice
            if others:
                further[group] = others
            choice = choices.send((yield choice))
    except StopIteration:
        raise OutOfChoices("policy: its choices end before the run does") from None


def _checked(choice: Any, schedule: Schedule) -> list[int]:
    if choice is None:
        return [ASLEEP]
    try:
        looks = list(map(operator.index, choice if np.ndim(choice) else [choice]))
    except TypeError, ValueError:
        raise ValueError(
            f"policy: it must yield one channel's number, a tuple of them, or None to sleep, "
            f"not {choice!r:.60}"
        ) from None
    for channel in looks:
        if not 0 <= channel < schedule.channels:
            raise ValueError(
                f"policy: it chose channel {channel}, of {schedule.channels} that count from 0"
            )
    if len(set(looks)) < len(looks):
        raise ValueError(f"policy: it chose a channel twice in one frame, in {choice!r:.60}")
    if len(looks) > schedule.most_looks:
        raise ValueError(
            f"policy: it chose {len(looks)} channels for one frame, but frame_s leaves time to "
            f"sense {schedule.most_looks}"
        )
    return looks or [ASLEEP]


def plan(schedule: Schedule, frames: range) -> Int | None:
    """The channel of each of these frames, if no verdict can change that."""
    policy: Any = schedule.policy
    if schedule.hears_outcomes or not declares(policy, "planned_channels", instead_of="choices"):
        return None
    planned = policy.planned_channels(np.arange(frames.start, frames.stop), schedule.channels)
    if planned is None or (schedule.handoff_frames and schedule.channels > 1):
        return None
    planned = returned("policy: `planned_channels`", planned, (len(frames),), kinds="iu").astype(
        int
    )
    if planned.min() < 0 or planned.max() >= schedule.channels:
        raise ValueError(f"policy: `planned_channels` must stay below {schedule.channels}")
    return planned
