"""A batch of decisions before any detector has had it: the observation, and what befalls it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.attacks import Falsifier
from simulator.core.arrays import Bool, Real, returned
from simulator.core.models import tagged
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.detectors.observation import Observation
from simulator.detectors.seats import ONE_GROUP, Seats
from simulator.network.delivery import IDEAL, Delivery, Reports
from simulator.network.faults import Faults

LIARS_PFA = 0.1
"""The false-alarm probability of a liar's own test of the channel."""
_LIARS_DEFLECTION = 1.2816
_FIXED = Streams(0)


@dataclass(frozen=True)
class Reception:
    """What the users observed, who falsifies it, and what the link does. It holds no truth."""

    observation: Observation
    delivery: Delivery = IDEAL
    falsifiers: tuple[Falsifier, ...] = ()
    streams: Streams = _FIXED
    start_s: Real | None = None
    """When each frame of a run starts. Independent trials have no time."""
    seats: Seats = ONE_GROUP
    sent: dict[Any, Reports] = field(default_factory=dict, init=False)
    """What each sender made of it, since a second look would draw other lies."""

    @property
    def is_untouched(self) -> bool:
        return self.delivery is IDEAL and not self.falsifiers

    @property
    def has_power_claims(self) -> bool:
        """Whether every falsifier can say which power it claims."""
        return all(hasattr(falsifier, "claimed_powers") for falsifier in self.falsifiers)

    def claims(self, finds_busy: Bool, rows: slice = slice(None)) -> tuple[Bool, Bool]:
        """What the users say in those trials, given what they find, and who is lying.

        Of several attacks on one report, the last stands.
        """
        said = finds_busy
        is_lying = np.zeros_like(finds_busy)
        seats = self.seats.rows(rows)
        for falsifier, rng, active in self._attacks:
            found = seats.spread(finds_busy, False)
            claims = falsifier.claims(rng, found.copy())
            claims = returned("attack: `claims`", claims, found.shape, kinds="b")
            lies = claims != found
            lies[:, list(getattr(falsifier, "indices", []))] = True  # even if it happens to be true
            lies = seats.gathered(lies) & active[rows]
            said = np.where(lies, seats.gathered(claims), said)
            is_lying |= lies
        return said, is_lying

    def as_claimed(self) -> Observation:
        """The observation, with each user rescaled to the power that it claims."""
        observation = self.observation
        attacks = [attack for attack in self._attacks if hasattr(attack[0], "claimed_powers")]
        if not attacks:
            return observation
        powers = observation.powers
        spread = np.sqrt((2 if observation.real else 1) / observation.samples)
        finds_busy = powers > 1 + _LIARS_DEFLECTION * spread
        said = powers
        for falsifier, rng, active in attacks:
            found = self.seats.spread(finds_busy, False)
            claimed = falsifier.claimed_powers(rng, self.seats.spread(powers, 1.0), found)
            claimed = returned("attack: `claimed_powers`", claimed, found.shape, kinds="iuf")
            claimed = self.seats.gathered(claimed)
            if claimed.min() < 0:
                raise ValueError("attack: `claimed_powers` returned a negative power")
            said = np.where(active & (claimed != powers), claimed, said)
        return observation.scaled(said / powers)

    @cached_property
    def _attacks(self) -> list[tuple[Any, Generator, Bool]]:
        return list(self._each_attack())

    def _each_attack(self) -> Iterator[tuple[Any, Generator, Bool]]:
        """Each falsifier with its generator, and the reports that it may touch."""
        reports = np.ones((len(self.observation), self.observation.users), bool)
        for place, falsifier in enumerate(self.falsifiers):
            rng = self.streams.rng("falsifier", place)
            active = self.seats.spread(reports, True)
            if hasattr(falsifier, "is_active"):
                drawn = falsifier.is_active(rng, *active.shape, self.start_s)
                active = returned("attack: `is_active`", drawn, active.shape, kinds="b")
            yield falsifier, rng, self.seats.gathered(active)


@tagged("detectors.Reporting")
@dataclass(frozen=True, eq=False)
class Reporting:
    """All that can happen to the reports: the network's faults, and attacks on them."""

    faults: Faults
    falsifiers: tuple[Falsifier, ...] = ()

    @property
    def reverses_votes(self) -> bool:
        """Whether a vote can arrive as its opposite."""
        return bool(self.falsifiers) or self.faults.flips

    def fresh(self) -> Reporting:
        """With a copy of each attack, for one run or batch."""
        return Reporting(self.faults, tuple(fresh_copy("attack", x) for x in self.falsifiers))

    def of_trials(self, observation: Observation, streams: Streams) -> Reception:
        """What befalls a batch of independent trials."""
        delivery = self.faults.draw_independent(streams, len(observation))
        return Reception(observation, delivery, self.falsifiers, streams)
