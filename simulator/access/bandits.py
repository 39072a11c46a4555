"""Policies that learn how often each channel serves."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.random import Generator

from simulator.access.protocols import Actions, Choices, Learner, Policy
from simulator.core.models import model
from simulator.core.validation import NonNegative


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


@model(tag="access.Thompson")
class Thompson(Learner):
    """Thompson sampling: it draws each channel's chance of success from its beta posterior.

    A frame fails if its verdict is busy, or if most of what was sent was not acknowledged. So
    groups also learn to avoid each other.

    Example:
        >>> next(Thompson().actions(np.random.default_rng(0), channels=1))
        0
    """

    def actions(self, rng: Generator, channels: int) -> Actions:
        counts = np.ones((2, channels))
        while True:
            successes, failures = rng.standard_gamma(counts)
            channel = int((successes / failures).argmax())
            outcome = yield channel
            has_failed = outcome.busy or outcome.acknowledged_s < outcome.sent_s / 2
            counts[int(has_failed), channel] += 1
