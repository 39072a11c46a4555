"""What a policy chooses, and what it is told."""

from __future__ import annotations

from collections.abc import Generator as Coroutine
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.random import Generator

type Choice = int | tuple[int, ...] | None
"""A channel, several to sense in turn until one is idle, or None to sleep."""


class Outcome(NamedTuple):
    """All that a group knows of its last frame. Environments hold an array in each field.

    Args:
        channel: The last channel that it sensed. It is negative if there was none.
        busy: The verdict on that channel. It is True if there was none.
        sent_s: The airtime of its users together.
        acknowledged_s: The part of that which got through.
        delivered: The packets that they finished.
        dropped: The packets that found a queue full.
        queue: The packets that they hold at the frame's end.
    """

    channel: Any
    busy: Any
    sent_s: Any
    acknowledged_s: Any
    delivered: Any
    dropped: Any
    queue: Any


type Choices = Coroutine[Choice, bool]
type Actions = Coroutine[Choice, Outcome]


@runtime_checkable
class Policy(Protocol):
    """A policy that learns from verdicts. Each group gets a fresh copy, so it may count on `self`.

    If its choices never depend on a verdict, the optional `planned_channels(frames, channels)`
    returns those of the frames with these numbers. Only they are then simulated.
    """

    def choices(self, rng: Generator, channels: int) -> Choices:
        """Yield a choice for each frame. The `yield` returns whether the verdict was busy.

        A choice is a channel, a tuple of channels to sense in turn until one is idle, or None to
        sleep through the frame.
        """


@runtime_checkable
class Learner(Protocol):
    """A policy that also learns from acknowledgements and queues, at some cost in speed.

    The optional `most_looks` is the most channels that it senses in one frame, which must fit.
    """

    def actions(self, rng: Generator, channels: int) -> Actions:
        """Yield a choice for each frame, as a `Policy` does. The `yield` returns its `Outcome`."""
