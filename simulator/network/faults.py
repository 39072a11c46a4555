"""The chances of a network's faults, and draws from them. Nothing here knows about time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Array, Bool, Int, Real
from simulator.core.models import tagged
from simulator.core.randomness import Streams
from simulator.network.delivery import IDEAL, Delivery
from simulator.network.links import Failures, Link

_EXAMPLE_REPORTS = 2**20
_EXCHANGES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Faults:
    """All that decides which reports arrive, and how."""

    on_time: Bool
    """For each user, whether its report can make the deadline."""
    survival: Any
    """The chance that a report gets through: for each user, or for each exchange."""
    flip: Any
    """The chance that a bit arrives reversed, in a report that has no checksum."""
    failures: Failures | None
    averages: ClassVar[bool] = False

    @property
    def users(self) -> int:
        return len(self.on_time)

    @cached_property
    def flips(self) -> bool:
        return bool(np.any(self.flip))

    @cached_property
    def loses(self) -> bool:
        """Whether chance has a say in which reports arrive."""
        return bool(self.failures or np.any(self.survival < 1))

    @cached_property
    def is_ideal(self) -> bool:
        return bool(self.on_time.all()) and not (self.loses or self.flips or self.averages)

    @property
    def coherence_s(self) -> float:
        """How long the faults remember their state. It is 0 if each frame draws them anew."""
        return self.failures.coherence_s if self.failures else 0

    @property
    def counts(self) -> range:
        """How many reports can arrive."""
        most = int(self.on_time.sum())
        return range(0 if self.loses and not self.averages else most, most + 1)

    @property
    def favours_some(self) -> bool:
        """Whether some users' reports are likelier to arrive than others'."""
        return False

    def chance_of_fewer(self, count: int) -> float:
        """At most the chance that fewer than `count` reports arrive."""
        return 1.0

    def draw(self, rng: Generator, trials: int, up: Bool | None) -> Delivery:
        """The fate of a batch of reports, of the users who are `up`."""
        raise NotImplementedError

    def draw_independent(self, streams: Streams, trials: int) -> Delivery:
        """The same for trials that have nothing to do with each other."""
        if self.is_ideal:
            return IDEAL
        rng = streams.rng("link")
        up = self.failures.draw(rng, trials, self.users, np.inf, None) if self.failures else None
        return self.draw(rng, trials, up)

    def usual_senders(self, streams: Streams, counts: list[int]) -> dict[int, Int]:
        """For each count, examples of who sends when so many arrive: (examples, count)."""
        arrived = self.draw_independent(streams, _EXAMPLE_REPORTS // self.users).arrived
        assert arrived is not None
        totals = arrived.sum(axis=1)
        likeliest = np.argsort(-arrived.sum(axis=0), kind="stable")
        examples: dict[int, Int] = {}
        for count in counts:
            senders = np.nonzero(arrived[totals == count])[1]
            if not len(senders):  # a count that is so rare that the likeliest users will do
                senders = np.sort(likeliest[:count])
            examples[count] = senders.reshape(-1, count)
        return examples


def along_routes(combine: np.ufunc, of_hops: Array, relays: Int) -> Array:
    """Combine each user's value, (..., users), with those of the users who relay for it."""
    totals = np.array(of_hops)
    for user, relay in relays.tolist():
        totals[..., user] = combine(totals[..., user], totals[..., relay])
    return totals


@tagged("network.Fading")
@dataclass(frozen=True, eq=False)
class Fading:
    """Links in Rayleigh fading. All that a user sends in one frame meets one gain."""

    link: Link
    guarded_bits: int
    relays: Int

    def draw(self, rng: Generator, shape: tuple[int, int]) -> tuple[Real, Real]:
        """Each report's chance to get through, and each of its bits' to arrive reversed."""
        error_rate = self.link.error_rate(rng.standard_exponential(shape))
        survival = (1 - np.array(self.link.loss)) * (1 - error_rate) ** self.guarded_bits
        flip = (1 - along_routes(np.multiply, 1 - 2 * error_rate, self.relays)) / 2
        return along_routes(np.multiply, survival, self.relays), flip


@tagged("network.RouteFaults")
@dataclass(frozen=True, eq=False)
class RouteFaults(Faults):
    """Each report takes its own route to a center."""

    relays: Int
    """Each (user, its relay), nearest first, if relays can fail."""
    bare_bits: int = 0
    """How many bits of a report can arrive reversed."""
    fading: Fading | None = None

    @classmethod
    def none(cls, users: int) -> RouteFaults:
        no_relays = np.zeros((0, 2), int)
        return cls(np.ones(users, bool), np.ones(users), np.zeros(users), None, no_relays)

    @property
    def favours_some(self) -> bool:
        return bool(len(self.relays) or np.ptp(self.survival) or not self.on_time.all())

    def chance_of_fewer(self, count: int) -> float:
        from scipy.special import bdtr

        senders = int(self.on_time.sum())
        if len(self.relays) or count > senders:
            return 1.0
        availability = self.failures.availability if self.failures else 1
        return float(bdtr(count - 1, senders, availability * self.survival.min()))

    def draw(self, rng: Generator, trials: int, up: Bool | None) -> Delivery:
        if self.is_ideal:
            return IDEAL
        shape = (trials, self.users)
        survival, flip = self.fading.draw(rng, shape) if self.fading else (self.survival, self.flip)
        flipped = self._flipped(rng, shape, flip) if self.flips else None
        if self.on_time.all() and not self.loses:
            return Delivery(flipped=flipped)
        sent = np.ones(shape, bool) if up is None else up
        connected = along_routes(np.logical_and, sent, self.relays)
        arrived = connected & self.on_time & (rng.random(shape) < survival)
        lost = np.count_nonzero(sent & self.on_time & ~arrived, axis=1)
        return Delivery(arrived, flipped, lost=lost)

    def _flipped(self, rng: Generator, shape: tuple[int, int], flip: Real) -> Array:
        if self.bare_bits == 1:
            return rng.random(shape) < flip
        mask = np.zeros(shape, np.intp)
        for _ in range(self.bare_bits):
            mask = 2 * mask + (rng.random(shape) < flip)
        return mask


@tagged("network.ExchangeFaults")
@dataclass(frozen=True, eq=False)
class ExchangeFaults(Faults):
    """Neighbours exchange their estimates, round after round."""

    pairs: Int
    pair_weights: Real
    rounds: int
    averages: ClassVar[bool] = True

    def draw(self, rng: Generator, trials: int, up: Bool | None) -> Delivery:
        up = np.ones((trials, self.users), bool) if up is None else up
        if not self.loses:
            return Delivery(up, weights=np.broadcast_to(self._faultless_weights, up.shape))
        step = max(1, _EXCHANGES_AT_ONCE // max(1, len(self.pairs)))
        pieces = [self._average(rng, up[start : start + step]) for start in range(0, trials, step)]
        weights, lost = map(np.concatenate, zip(*pieces, strict=True))
        return Delivery(up, weights=weights, lost=lost)

    @cached_property
    def _faultless_weights(self) -> Real:
        return self._average(Streams(0).rng(), np.ones((1, self.users), bool))[0]

    @cached_property
    def _incidence(self) -> Any:
        """(users, pairs): what one user of a pair gains, the other gives up."""
        from scipy.sparse import coo_array

        count = len(self.pairs)
        places = (self.pairs.T.ravel(), np.tile(np.arange(count), 2))
        return coo_array((np.repeat([1.0, -1.0], count), places), (self.users, count)).tocsr()

    def _average(self, rng: Generator, up: Bool) -> tuple[Real, Int]:
        """Each round's matrix is symmetric, so one user's weights diffuse as a report would."""
        first, second = self.pairs.T
        both_up = (up[:, first] & up[:, second]).T
        weights = np.zeros((self.users, len(up)))
        weights[up.argmax(axis=1), np.arange(len(up))] = 1
        lost = np.zeros(len(up), int)
        for _ in range(self.rounds):
            passed = both_up & (rng.random(both_up.shape) < self.survival)
            gaps = weights[second] - weights[first]
            weights += self._incidence @ (passed * self.pair_weights[:, None] * gaps)
            lost += np.count_nonzero(both_up & ~passed, axis=0)
        return weights.T, lost
