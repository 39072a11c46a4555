"""The packets that each secondary user has to send. Without a demand, it always has some."""

from __future__ import annotations

from typing import Annotated, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Int, Real
from simulator.core.models import model
from simulator.core.protocols import Catalog
from simulator.core.validation import Count, NonNegative, Positive

__all__ = ["CATALOG", "Demand", "Periodic", "Poisson"]

USUAL_QUEUE = 100
type Queue = Annotated[Count, Field(le=10**7)]
type Airtime = Annotated[Positive, Field(ge=1e-9, le=1e9)]


@runtime_checkable
class Demand(Protocol):
    """What a demand must have. Each run gets a fresh copy of it.

    The optional `queue` is how many packets a user can hold, with the one that it is sending. It
    is 100 otherwise. The optional `packets_per_s` lets a run cut its stretches to fit in memory.
    """

    def arrivals(
        self, rng: Generator, users: int, start_s: float, stop_s: float
    ) -> tuple[Int, Real, Real]:
        """The packets from `start_s` until before `stop_s`, in any order, as three arrays.

        They hold each packet's user, its time of arrival, and the airtime that it needs, in
        seconds. A run asks for one stretch of time after another.
        """


@model(tag="demand.Poisson")
class Poisson(Demand):
    """Packets that come at random times.

    Args:
        packets_per_s: The mean rate, for each user.
        airtime_s: The successful sending that a packet needs, or the mean of that.
        sizes: "fixed" or "exponential".
        queue: How many packets a user can hold. One that finds it full is dropped.

    Example:
        >>> users, times_s, airtimes_s = Poisson(2).arrivals(np.random.default_rng(0), 5, 0, 100)
        >>> round(len(users), -2)
        1000
    """

    packets_per_s: NonNegative = 1
    airtime_s: Airtime = 0.01
    sizes: Literal["fixed", "exponential"] = "fixed"
    queue: Queue = USUAL_QUEUE

    def arrivals(
        self, rng: Generator, users: int, start_s: float, stop_s: float
    ) -> tuple[Int, Real, Real]:
        count = rng.poisson(self.packets_per_s * users * (stop_s - start_s))
        sizes = np.ones(count) if self.sizes == "fixed" else rng.standard_exponential(count)
        times_s = np.sort(rng.uniform(start_s, stop_s, count))
        return rng.integers(users, size=count), times_s, sizes * self.airtime_s


@model(tag="demand.Periodic")
class Periodic(Demand):
    """Packets that come at equal intervals. The users take turns, evenly spread over an interval.

    Args:
        packets_per_s: The rate, for each user.
        airtime_s: The successful sending that a packet needs.
        queue: How many packets a user can hold. One that finds it full is dropped.

    Example:
        >>> users, times_s, _ = Periodic(1).arrivals(np.random.default_rng(0), 2, 0, 2)
        >>> users.tolist(), times_s.tolist()
        ([0, 1, 0, 1], [0.0, 0.5, 1.0, 1.5])
    """

    packets_per_s: Positive = 1
    airtime_s: Airtime = 0.01
    queue: Queue = USUAL_QUEUE

    def arrivals(
        self, rng: Generator, users: int, start_s: float, stop_s: float
    ) -> tuple[Int, Real, Real]:
        rate = self.packets_per_s * users
        turns = np.arange(int(start_s * rate), int(stop_s * rate) + 2)
        turns = turns[(start_s <= turns / rate) & (turns / rate < stop_s)]
        return turns % users, turns / rate, np.full(len(turns), self.airtime_s)


CATALOG: Catalog = {"poisson": Poisson, "periodic": Periodic}
