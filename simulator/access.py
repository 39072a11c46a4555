"""Which of several licensed channels to sense, and use, in each frame."""

import itertools
import math
from collections.abc import Generator as Coroutine
from typing import Protocol, TypeAlias

from numpy.random import Generator

from simulator.core.models import Catalog, Index, NonNegative, model

Choices: TypeAlias = Coroutine[int, bool, None]


class Policy(Protocol):
    def choices(self, rng: Generator, channels: int) -> Choices:
        """Yield a channel for each frame. The `yield` returns whether it was found busy."""


@model
class Fixed:
    """Always the same channel."""

    channel: Index = 0

    def choices(self, rng: Generator, channels: int) -> Choices:
        while True:
            yield self.channel


@model
class RoundRobin:
    """Each channel in turn."""

    stay_while_idle: bool = False
    """Move on only after a busy verdict, instead of after every frame."""

    def choices(self, rng: Generator, channels: int) -> Choices:
        for channel in itertools.cycle(range(channels)):
            while not (yield channel) and self.stay_while_idle:
                pass


@model
class Bandit:
    """Stays while a channel is idle, then moves to the other one with the best UCB1 index.

    A channel's reward is whether it was idle on arrival.
    """

    exploration: NonNegative = 0.5

    def choices(self, rng: Generator, channels: int) -> Choices:
        visits, successes, channel = [0] * channels, [0] * channels, 0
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
