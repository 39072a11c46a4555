"""Policies that take the channels in a set order."""

from __future__ import annotations

import itertools

import numpy as np
from numpy.random import Generator

from simulator.access.protocols import Actions, Choices, Learner, Policy
from simulator.core.arrays import Int
from simulator.core.models import model
from simulator.core.validation import Count, Index
from simulator.setting import Setting


@model(tag="access.Fixed")
class Fixed(Policy):
    """Always the same channel.

    Args:
        channel: Its number, counted from 0.

    Example:
        >>> import numpy as np
        >>> next(Fixed(2).choices(np.random.default_rng(0), channels=3))
        2
    """

    channel: Index = 0

    def require(self, setting: Setting) -> None:
        if self.channel >= setting.channels:
            raise ValueError(f"there is no channel {self.channel}; they count from 0")

    def choices(self, rng: Generator, channels: int) -> Choices:
        while True:
            yield self.channel

    def planned_channels(self, frames: Int, channels: int) -> Int:
        """The choices in those frames."""
        return np.full(len(frames), self.channel)


@model(tag="access.RoundRobin")
class RoundRobin(Policy):
    """Each channel in turn.

    Args:
        stay_while_idle: Move on only after a busy verdict, instead of after every frame.

    Example:
        >>> import numpy as np
        >>> choices = RoundRobin(stay_while_idle=True).choices(np.random.default_rng(0), 3)
        >>> next(choices), choices.send(False), choices.send(True)
        (0, 0, 1)
    """

    stay_while_idle: bool = False

    def choices(self, rng: Generator, channels: int) -> Choices:
        for channel in itertools.cycle(range(channels)):
            while not (yield channel) and self.stay_while_idle:
                pass

    def planned_channels(self, frames: Int, channels: int) -> Int | None:
        """The choices in those frames, or None if they depend on the verdicts."""
        return None if self.stay_while_idle and channels > 1 else frames % channels


@model(tag="access.Sequential")
class Sequential(Learner):
    """Senses channels in turn within a frame until one is idle, starting with the last idle one.

    Args:
        looks: The most channels in one frame. Each takes the time of sensing and reporting.

    Example:
        >>> next(Sequential(looks=2).actions(np.random.default_rng(0), channels=3))
        (0, 1)
    """

    looks: Count = 2

    @property
    def most_looks(self) -> int:
        """What must fit in a frame."""
        return self.looks

    def actions(self, rng: Generator, channels: int) -> Actions:
        first = 0
        while True:
            looks = range(first, first + min(self.looks, channels))
            outcome = yield tuple(look % channels for look in looks)
            first = outcome.channel + outcome.busy
