"""How the users move. It needs `places`, whose square is the area that they move in."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator
from pydantic import Field, PlainValidator

from simulator.core.arrays import Real
from simulator.core.compiled import kernel
from simulator.core.models import model
from simulator.core.protocols import Catalog
from simulator.core.validation import NonNegative, Positive, Share
from simulator.setting import Setting

__all__ = ["CATALOG", "GaussMarkov", "Mobility", "Paths", "RandomWaypoint"]

type Positions = Callable[[Real], Real]
"""From times in seconds to where each user then is, (times, users, 2), in metres."""
type Speed = Annotated[NonNegative, Field(le=10_000)]


@runtime_checkable
class Mobility(Protocol):
    """What a mobility model must have. Each run gets a fresh copy of it.

    `speed_mps` is the users' usual speed. It tells how fast their fading changes within a window.
    """

    @property
    def speed_mps(self) -> float:
        """The usual speed, in metres per second."""

    def start(self, rng: Generator, start_m: Real, area_m: float) -> Positions:
        """The paths of users who were dropped at `start_m`, (users, 2), in a square of that side.

        The function that it returns is called with one stretch of rising times after another.
        """


@model(tag="mobility.RandomWaypoint")
class RandomWaypoint(Mobility):
    """Each user goes straight to a random place in the square, pauses, and picks the next.

    Args:
        speed_mps: The speed, in metres per second.
        pause_s: The wait at each waypoint.

    Example:
        >>> positions = RandomWaypoint(2).start(np.random.default_rng(0), np.zeros((1, 2)), 1000)
        >>> np.linalg.norm(positions(np.array([0.0, 5.0])), axis=2).round(6).tolist()
        [[0.0], [10.0]]
    """

    speed_mps: Speed = 1.5
    pause_s: NonNegative = 0

    def start(self, rng: Generator, start_m: Real, area_m: float) -> Positions:
        legs = np.zeros(len(start_m), _LEG)
        legs["goal"] = start_m @ np.array([1, 1j])

        def positions(times_s: Real) -> Real:
            points = np.empty((len(times_s), len(legs)), complex)
            _walk(rng, legs, times_s, float(area_m), self.speed_mps, self.pause_s, points)
            return points[..., None].view(float)

        return positions


_LEG = np.dtype(
    [("goal", complex), ("velocity", complex), ("arrival_s", float), ("departure_s", float)]
)


@kernel
def _walk(
    rng: Generator,
    legs: Any,
    times_s: Real,
    area_m: float,
    speed_mps: float,
    pause_s: float,
    points: Real,
) -> None:
    for step, time_s in enumerate(times_s):
        for user in range(len(legs)):
            leg = legs[user]
            while speed_mps and time_s >= leg.departure_s:
                way = area_m * complex(rng.random() - 0.5, rng.random() - 0.5) - leg.goal
                leg.goal += way
                leg.velocity = way * (speed_mps / abs(way))
                leg.arrival_s = leg.departure_s + abs(way) / speed_mps
                leg.departure_s = leg.arrival_s + pause_s
            points[step, user] = leg.goal - leg.velocity * max(leg.arrival_s - time_s, 0.0)


@model(tag="mobility.GaussMarkov")
class GaussMarkov(Mobility):
    """Smooth paths: v ← α·v + (1 − α)·v̄ + √(1 − α²)·w in each step, for the velocity v.

    A user's mean velocity v̄ has a random heading. The paths are mirrored at the square's edges,
    which move out as far as needed to hold users who start beyond them.

    Args:
        speed_mps: The size of v̄, in metres per second.
        memory: α. With 0 each step is drawn anew, and with 1 the paths are straight.
        spread: The root mean square of the Gaussian w, as a share of `speed_mps`.
        step_s: The time from one step to the next.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> straight = GaussMarkov(2, spread=0).start(rng, np.zeros((1, 2)), area_m=100)
        >>> np.linalg.norm(straight(np.array([0.0, 2.5])), axis=2).round(6).tolist()
        [[0.0], [5.0]]
    """

    speed_mps: Speed = 1.5
    memory: Share = 0.85
    spread: NonNegative = 0.5
    step_s: Annotated[Positive, Field(ge=1e-3)] = 1

    def start(self, rng: Generator, start_m: Real, area_m: float) -> Positions:
        def gusts() -> Real:
            return rng.normal(0, self.spread * self.speed_mps / math.sqrt(2), start_m.shape)

        mean = self.speed_mps * np.exp(2j * np.pi * rng.random((len(start_m), 1))).view(float)
        edge_m = max(area_m / 2, np.abs(start_m).max())
        velocity = mean + gusts()
        place_m = start_m
        step = 0

        def positions(times_s: Real) -> Real:
            nonlocal velocity, place_m, step
            points = np.empty((len(times_s), *start_m.shape))
            steps, firsts = np.unique(times_s // self.step_s, return_index=True)
            for wanted, first, last in zip(steps, firsts, [*firsts[1:], None], strict=True):
                while step < wanted:
                    place_m = place_m + velocity * self.step_s
                    velocity = mean + self.memory * (velocity - mean)
                    velocity += math.sqrt(1 - self.memory**2) * gusts()
                    step += 1
                since_s = times_s[first:last, None, None] - step * self.step_s
                points[first:last] = place_m + velocity * since_s
            points += edge_m - 4 * edge_m * np.rint((points + edge_m) / (4 * edge_m))
            return np.abs(points) - edge_m

        return positions


def _numbers(value: Any) -> Real:
    try:
        array = np.array(value, float)
    except TypeError, ValueError:
        raise ValueError(f"must be an array of numbers, not {value!r:.60}") from None
    if not np.isfinite(array).all():
        raise ValueError("holds NaN or infinity")
    array.flags.writeable = False
    return array


@model(tag="mobility.Paths")
class Paths(Mobility):
    """Your own paths, such as from GPS. A user goes straight from each point to the next.

    Before the first time and after the last, it stands still.

    Args:
        times_s: Rising times in seconds, (times,).
        positions_m: Each user's (x, y) in metres at each of them, (times, users, 2).

    Example:
        >>> paths = Paths([0, 10], [[(0, 0)], [(30, 40)]])
        >>> paths.speed_mps, paths.start(None, None, 0)(np.array([5.0])).tolist()
        (5.0, [[[15.0, 20.0]]])
    """

    times_s: Annotated[Any, PlainValidator(_numbers)]
    positions_m: Annotated[Any, PlainValidator(_numbers)]

    def __post_init__(self) -> None:
        if self.times_s.ndim != 1 or len(self.times_s) < 2 or (np.diff(self.times_s) <= 0).any():
            raise ValueError("times_s: must be two or more times, each later than the one before")
        if self.positions_m.ndim != 3 or self.positions_m.shape[::2] != (len(self.times_s), 2):
            raise ValueError(
                f"positions_m: must have shape ({len(self.times_s)} times, users, 2), "
                f"not {self.positions_m.shape}"
            )

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    @property
    def label(self) -> str:
        return f"Paths({len(self.times_s)} times, up to {self.speed_mps:.3g} m/s)"

    @cached_property
    def speed_mps(self) -> float:
        """The mean speed of the fastest user."""
        ways_m = np.linalg.norm(np.diff(self.positions_m, axis=0), axis=2).sum(axis=0)
        return float(ways_m.max(initial=0) / np.ptp(self.times_s))

    def require(self, setting: Setting) -> None:
        if self.positions_m.shape[1] != setting.users:
            raise ValueError(f"has {self.positions_m.shape[1]} paths for {setting.users} users")

    def start(self, rng: Generator, start_m: Real, area_m: float) -> Positions:
        def positions(times_s: Real) -> Real:
            place = np.interp(times_s, self.times_s, np.arange(len(self.times_s)))
            before = np.minimum(place.astype(int), len(self.times_s) - 2)
            way_m = self.positions_m[before + 1] - self.positions_m[before]
            return self.positions_m[before] + (place - before)[:, None, None] * way_m

        return positions


CATALOG: Catalog = {"random-waypoint": RandomWaypoint, "gauss-markov": GaussMarkov}
