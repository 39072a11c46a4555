"""Which channel the users are on in each frame: the policy's choices, and the time to get there."""

from __future__ import annotations

import operator
from typing import Any

from numpy.random import Generator

from simulator.access import Choices, Policy
from simulator.core.own import fresh_copy

RETUNING = -1
"""The channel of a frame that a hand-off takes whole. Nothing is sensed or sent in it."""


class OutOfChoices(ValueError):
    """The policy's generator has ended."""


def tuned(policy: Policy, rng: Generator, channels: int, handoff_frames: int) -> Choices:
    """The choices of a fresh copy of the policy, checked, with the frames that hand-offs take."""
    choices = fresh_copy("policy", policy).choices(rng, channels)
    if not hasattr(choices, "send"):
        raise ValueError(f"policy: `choices` must be a generator, not return {choices!r:.60}")
    try:
        channel = _checked(next(choices), channels)
        while True:
            choice = choices.send((yield channel))
            if choice is channel:
                continue
            choice = _checked(choice, channels)
            for _ in range(handoff_frames if choice != channel else 0):
                yield RETUNING
            channel = choice
    except StopIteration:
        raise OutOfChoices("policy: its choices end before the run does") from None


def _checked(choice: Any, channels: int) -> int:
    try:
        channel = operator.index(choice)
    except TypeError:
        raise ValueError(
            f"policy: `choices` must yield one channel's number, not {choice!r:.60}"
        ) from None
    if not 0 <= channel < channels:
        raise ValueError(f"policy: it chose channel {channel}, of {channels} that count from 0")
    return channel
