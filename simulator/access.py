"""Which of several licensed channels to sense, and use, in each frame."""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator as Coroutine
from typing import Protocol, TypeAlias, runtime_checkable

from numpy.random import Generator

from simulator.core.models import model
from simulator.core.protocols import Catalog
from simulator.core.validation import Index, NonNegative
from simulator.setting import Setting

__all__ = ["CATALOG", "Bandit", "Fixed", "Policy", "RoundRobin"]

Choices: TypeAlias = Coroutine[int, bool, None]


@runtime_checkable
class Policy(Protocol):
    """What a policy must have. Each run gets a fresh copy, so it may keep counts on `self`."""

    def choices(self, rng: Generator, channels: int) -> Choices:
        """Yield a channel for each frame. The `yield` returns whether it was found busy."""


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


@model(tag="access.Bandit")
class Bandit(Policy):
    """Stays while a channel is idle, then moves to the other one with the best UCB1 index.

    The index is k/n + √(c·ln N/n), if a channel was idle on k of the n arrivals there, out of N.

    Args:
        exploration: c. With more, channels that have seemed bad are tried again sooner.

    Example:
        >>> import numpy as np
        >>> choices = Bandit().choices(np.random.default_rng(0), channels=3)
        >>> next(choices), choices.send(False), choices.send(True)
        (0, 0, 1)
    """

    exploration: NonNegative = 0.5

    def choices(self, rng: Generator, channels: int) -> Choices:
        visits = [0] * channels
        successes = [0] * channels
        channel = 0
        for arrivals in itertools.count(1):
            busy = yield channel
            visits[channel] += 1
            successes[channel] += not busy
            while not busy:
                busy = yield channel
            doubt = self.exploration * math.log(arrivals)
            indices = [
                good / tries + math.sqrt(doubt / tries) if tries else math.inf
                for good, tries in zip(successes, visits, strict=True)
            ]
            indices[channel] = -1
            channel = indices.index(max(indices))


CATALOG: Catalog = {"fixed": Fixed, "round-robin": RoundRobin, "bandit": Bandit}
