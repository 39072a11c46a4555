"""A policy that tracks each channel as a Markov chain."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.random import Generator

from simulator.access.protocols import Choices, Policy
from simulator.core.arrays import Real
from simulator.core.compiled import helper, kernel
from simulator.core.models import model
from simulator.core.validation import NonNegative


@model(tag="access.Myopic")
class Myopic(Policy):
    """Senses the channel that is likeliest to be idle, and learns each one's rates as it goes.

    A channel that was in the state s (1 if idle) k frames ago is idle with the chance
    π + (s − π)·λᵏ. Each channel's idle share π and persistence λ are fitted to its verdicts by
    least squares. The policy is optimal for like channels with λ > 0 (Zhao, Krishnamachari, Liu).

    Args:
        exploration: c. In frame N, a chance that rests on n verdicts is raised by √(c·ln N/n),
            so that no channel is given up after bad luck.

    Example:
        >>> choices = Myopic().choices(np.random.default_rng(0), channels=3)
        >>> next(choices) != choices.send(True)
        True
    """

    exploration: NonNegative = 0.4

    def choices(self, rng: Generator, channels: int) -> Choices:
        order = rng.permutation(channels).tolist()  # so that groups do not move in step
        estimates = np.tile([0.5, 0, 0, _AGES[-1], 0, 1, 0], (channels, 1))
        counts = np.zeros((channels, 2, len(_AGES), 2))
        counts[:, :, [0, -1]] = 0.25  # a weak prior
        place = 0
        for frame in itertools.count(2):
            busy = yield order[place]
            place = _likeliest(estimates, counts, place, not busy, self.exploration, frame)


# For each channel: π, λ, the state last seen, k, λᵏ, and its verdicts so far and at the last fit.
_SHARE, _PERSISTENCE, _SEEN, _AGE, _DECAY, _VERDICTS, _FITTED = range(7)
_AGES = np.array([1, 2, 3, 4, 5, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 256, 10_000])
"""Verdicts are counted by the state last seen, the nearest of these k, and the state found."""
_AGE_EDGES = np.sqrt(_AGES[:-1] * _AGES[1:])
_PERSISTENCES = np.sin(np.linspace(-1.5, 1.5, 256))
_DECAYS = _PERSISTENCES ** _AGES[:, None]
_REFIT = 1.1


@kernel
def _likeliest(
    estimates: Real, counts: Real, sensed: int, is_idle: bool, exploration: float, frame: int
) -> int:
    """Learn from one verdict, let a frame pass, and return the channel with the best chance."""
    own = estimates[sensed]
    age = 0
    while age < len(_AGE_EDGES) and own[_AGE] > _AGE_EDGES[age]:
        age += 1
    counts[sensed, int(own[_SEEN]), age, int(is_idle)] += 1
    own[_SEEN] = is_idle
    own[_AGE] = 0
    own[_DECAY] = 1
    own[_VERDICTS] += 1
    if own[_VERDICTS] > _REFIT * own[_FITTED]:
        own[_SHARE], own[_PERSISTENCE] = _fit(counts[sensed])
        own[_FITTED] = own[_VERDICTS]
    doubt = exploration * math.log(frame)
    best = 0
    best_index = -np.inf
    for channel in range(len(estimates)):
        own = estimates[channel]
        own[_AGE] += 1
        own[_DECAY] *= own[_PERSISTENCE] * (abs(own[_DECAY]) > 1e-12)
        chance = own[_SHARE] + (own[_SEEN] - own[_SHARE]) * own[_DECAY]
        like_this = own[_VERDICTS]
        if channel == sensed and is_idle:  # only staying tells the sign of λ
            like_this = counts[sensed, 1, 0, 0] + counts[sensed, 1, 0, 1]
        index = chance + math.sqrt(doubt / like_this)
        if index > best_index:
            best = channel
            best_index = index
    return best


@helper
def _fit(counts: Real) -> tuple[float, float]:
    """π and λ. For each λ the chance is linear in π, so the squared error is a·π² − 2b·π + c."""
    a, b, c = np.zeros((3, len(_PERSISTENCES)))
    for seen, age in np.ndindex(2, len(_AGES)):
        idle = counts[seen, age, 1]
        verdicts = idle + counts[seen, age, 0]
        for place in range(len(_PERSISTENCES) if verdicts else 0):
            slope = 1 - _DECAYS[age, place]
            kept = seen * _DECAYS[age, place]
            a[place] += verdicts * slope**2
            b[place] += slope * (idle - verdicts * kept)
            c[place] += kept * (verdicts * kept - 2 * idle)
    best = (np.inf, 0.0, 0.0)
    for place, persistence in enumerate(_PERSISTENCES):
        share = min(max(b[place] / a[place], 0.0), 1.0)
        error = a[place] * share**2 - 2 * b[place] * share + c[place]
        if error < best[0]:
            best = (error, share, persistence)
    return best[1:]
