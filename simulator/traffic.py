"""When the primary user is on the air."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Protocol, runtime_checkable

from numpy.random import Generator
from pydantic import PlainValidator

from simulator.core.models import model
from simulator.core.protocols import Catalog
from simulator.core.validation import NonNegative, Positive, Rate

__all__ = ["CATALOG", "OnOff", "Renewal", "Replay", "Slotted", "Traffic"]

_DRAWN_AHEAD = 256


@runtime_checkable
class Traffic(Protocol):
    """What a traffic model must have. Each run gets a fresh copy of it.

    The optional `is_random = False` says that every run has the same periods, so that intervals
    need not allow for others.
    """

    def periods(self, rng: Generator) -> Iterator[tuple[bool, float]]:
        """(busy, duration_s) for one period after another, from time 0 on."""


@model(tag="traffic.OnOff")
class OnOff(Traffic):
    """Exponential busy and idle periods: a two-state Markov chain in its steady state.

    Args:
        mean_busy_s: The mean length of a busy period, in seconds.
        mean_idle_s: That of an idle one.

    Example:
        >>> import numpy as np
        >>> busy, duration_s = next(OnOff(2, 3).periods(np.random.default_rng(0)))
    """

    mean_busy_s: Positive = 2
    mean_idle_s: Positive = 3

    def periods(self, rng: Generator) -> Iterator[tuple[bool, float]]:
        busy = rng.random() < self.mean_busy_s / (self.mean_busy_s + self.mean_idle_s)
        while True:
            for draw in rng.standard_exponential(_DRAWN_AHEAD).tolist():
                yield busy, draw * (self.mean_busy_s if busy else self.mean_idle_s)
                busy = not busy


@model(tag="traffic.Slotted")
class Slotted(Traffic):
    """A two-state Markov chain in its steady state, which switches only between slots.

    Args:
        stays_idle: The chance that an idle slot is followed by an idle one.
        becomes_idle: The chance that a busy slot is.
        slot_s: The length of a slot, which is usually the scenario's `frame_s`.

    Example:
        >>> import numpy as np
        >>> busy, duration_s = next(Slotted(0.8, 0.2).periods(np.random.default_rng(0)))
    """

    stays_idle: Rate = 0.8
    becomes_idle: Rate = 0.2
    slot_s: Positive = 0.05

    def periods(self, rng: Generator) -> Iterator[tuple[bool, float]]:
        endings = {False: 1 - self.stays_idle, True: self.becomes_idle}
        busy = bool(rng.random() < endings[False] / sum(endings.values()))
        while True:
            slots = rng.geometric([endings[busy], endings[not busy]], (_DRAWN_AHEAD, 2))
            for duration_s in (slots.ravel() * self.slot_s).tolist():
                yield busy, duration_s
                busy = not busy


def _holding_time(distribution: Any) -> Any:
    if not (hasattr(distribution, "rvs") and hasattr(distribution, "kwds")):
        raise ValueError("must be a frozen SciPy distribution, such as stats.gamma(2, scale=0.5)")
    if not (distribution.support()[0] >= 0 and 0 < distribution.mean() < float("inf")):
        raise ValueError("must have no negative values, and a finite mean above 0")
    return distribution


@model(tag="traffic.Renewal")
class Renewal(Traffic):
    """Busy and idle periods from any two SciPy distributions. A run starts with a whole period.

    Args:
        busy_s: The frozen distribution of a busy period's length, in seconds.
        idle_s: That of an idle one's.

    Example:
        >>> from scipy import stats
        >>> Renewal(stats.gamma(2), stats.expon(scale=3)).label
        'Renewal(busy gamma of mean 2 s, idle expon of mean 3 s)'
    """

    busy_s: Annotated[Any, PlainValidator(_holding_time)]
    idle_s: Annotated[Any, PlainValidator(_holding_time)]

    @property
    def label(self) -> str:
        laws = (f"{law.dist.name} of mean {law.mean():g} s" for law in (self.busy_s, self.idle_s))
        return "Renewal(busy {}, idle {})".format(*laws)

    def periods(self, rng: Generator) -> Iterator[tuple[bool, float]]:
        busy = rng.random() < self.busy_s.mean() / (self.busy_s.mean() + self.idle_s.mean())
        laws = (self.busy_s, self.idle_s) if busy else (self.idle_s, self.busy_s)
        while True:
            first, second = (law.rvs(_DRAWN_AHEAD, random_state=rng).tolist() for law in laws)
            for first_s, second_s in zip(first, second, strict=True):
                yield busy, first_s
                yield not busy, second_s


@model(tag="traffic.Replay")
class Replay(Traffic):
    """A known trace, repeated.

    Args:
        busy_s: The (start, stop) of each busy period, in seconds and in order.
        duration_s: The length of the trace, after which it starts again.

    Example:
        >>> Replay([(1, 3), (6, 7)], duration_s=9).fitted()
        OnOff(mean_busy_s=1.5, mean_idle_s=3.0)
    """

    busy_s: tuple[tuple[NonNegative, NonNegative], ...]
    duration_s: Positive
    is_random: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if any(later < earlier for earlier, later in itertools.pairwise(self._edges_s)):
            raise ValueError("busy_s: periods must be in order, apart, and within duration_s")

    @property
    def label(self) -> str:
        return f"Replay({len(self.busy_s)} periods in {self.duration_s:g} s)"

    @property
    def _edges_s(self) -> list[float]:
        return [0, *itertools.chain(*self.busy_s), self.duration_s]

    def periods(self, rng: Generator) -> Iterator[tuple[bool, float]]:
        spans = enumerate(itertools.pairwise(self._edges_s))
        return itertools.cycle([(index % 2 == 1, stop - start) for index, (start, stop) in spans])

    def fitted(self) -> OnOff:
        """The Markov traffic that most likely produced this trace."""
        inside = [0 < edge < self.duration_s for edge in itertools.chain(*self.busy_s)]
        onsets = sum(inside[::2])
        endings = sum(inside[1::2])
        if not (onsets and endings):
            raise ValueError("traffic: a fit needs the primary to come and to go at least once")
        busy_s = sum(stop - start for start, stop in self.busy_s)
        return OnOff(busy_s / endings, (self.duration_s - busy_s) / onsets)


CATALOG: Catalog = {"on-off": OnOff}
