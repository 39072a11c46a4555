"""A batch of decisions before any detector has had it: the observation, and what befalls it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.attacks import Falsifier
from simulator.core.arrays import returned
from simulator.core.models import tagged
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.detectors.observation import Observation
from simulator.network.delivery import IDEAL, Delivery
from simulator.network.faults import Faults

_FIXED = Streams(0)
_LIARS_DEFLECTION = 1.2816
"""A liar's own test of the channel has a false-alarm probability of 0.1."""


@dataclass(frozen=True)
class Reception:
    """What the users observed, who falsifies it, and what the link does. It holds no truth."""

    observation: Observation
    delivery: Delivery = IDEAL
    falsifier: Falsifier | None = None
    streams: Streams = _FIXED

    @property
    def is_untouched(self) -> bool:
        return self.delivery is IDEAL and not self.falsifier

    @cached_property
    def attack_rng(self) -> Generator:
        return self.streams.rng("falsifier")

    def as_claimed(self) -> Observation:
        """The observation, with each user rescaled to the power that it claims."""
        observation = self.observation
        falsifier: Any = self.falsifier
        if not hasattr(falsifier, "claimed_powers"):
            return observation
        powers = observation.powers
        spread = np.sqrt((2 if observation.real else 1) / observation.samples)
        finds_busy = powers > 1 + _LIARS_DEFLECTION * spread
        claimed = falsifier.claimed_powers(self.attack_rng, powers.copy(), finds_busy)
        claimed = returned("attack: `claimed_powers`", claimed, powers.shape, kinds="iuf")
        if claimed.min() < 0:
            raise ValueError("attack: `claimed_powers` returned a negative power")
        return observation.scaled(claimed / powers)


@tagged("detectors.Reporting")
@dataclass(frozen=True, eq=False)
class Reporting:
    """All that can happen to the reports: the network's faults, and an attack on them."""

    faults: Faults
    falsifier: Falsifier | None = None

    def fresh(self) -> Reporting:
        """With a copy of the attack, for one run or batch."""
        return Reporting(self.faults, fresh_copy("attack", self.falsifier))

    def of_trials(self, observation: Observation, streams: Streams) -> Reception:
        """What befalls a batch of independent trials."""
        delivery = self.faults.draw_independent(streams, len(observation))
        return Reception(observation, delivery, self.falsifier, streams)
