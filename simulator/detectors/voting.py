"""Hard fusion: each user sends one bit, and the center applies a rule to them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator

from simulator.core.arrays import Array, Bool, Real, returned
from simulator.core.models import model
from simulator.core.protocols import overrides
from simulator.core.validation import Count
from simulator.detectors import reports
from simulator.detectors.fusion import Features, Group
from simulator.detectors.quantizers import OneBit, Quantizer
from simulator.network.delivery import Reports
from simulator.network.faults import Faults
from simulator.setting import Setting

_BEYOND_ANY_POWER = 1e30

Rule = Annotated[
    Count | Literal["or", "and", "majority"],
    BeforeValidator(lambda k: k.lower() if isinstance(k, str) else k),
]


class VoteRule(Features):
    """The base of a rule on votes. Define `busy`, and pass the rule to `Vote`.

    One more busy vote must never turn the verdict to idle. The users' local threshold is
    calibrated so that the network holds its target. A trial's score is the highest local
    threshold at which the rule would still say busy.

    Example:
        >>> class Neighbours(VoteRule):
        ...     def busy(self, votes):
        ...         return (votes.values[:, 1:] + votes.values[:, :-1] == 2).any(axis=1)
        >>> Neighbours()(np.array([[5.0, 1.0, 3.0, 2.0]]), None)
        array([[2.]])
    """

    quantizer: ClassVar[Quantizer] = OneBit()
    knows_count: ClassVar[bool] = False

    @property
    def knows(self) -> str:
        return "noise level"

    @property
    def report(self) -> reports.Report:
        return reports.Power()

    def busy(self, votes: Reports) -> Bool:
        """The verdict on each trial, (trials,). A vote is 1, 0, or NaN if it did not arrive."""
        raise NotImplementedError

    def require(self, setting: Setting) -> None:
        if not overrides(self, "busy", of=VoteRule):
            raise ValueError(f"detector: {type(self).__name__} must define `busy(votes)`")

    def require_threshold(self, threshold: float) -> None:
        if abs(threshold) == _BEYOND_ANY_POWER:
            verdict = "busy" if threshold > 0 else "idle"
            raise ValueError(
                f"detector: this rule says {verdict} so often, however the users vote, that no "
                "local threshold can hold the target"
            )

    def groups(self, received: Reports) -> Iterator[Group]:
        users = received.arrived.shape[1]
        if received.arrived.all():
            yield Group(users, slice(None), received.values)
            return
        rows = np.flatnonzero(received.arrived.sum(axis=1) >= self.least_users)
        if len(rows):
            yield Group(users, rows, np.where(received.arrived, received.values, np.nan)[rows])

    def __call__(self, arrived: Array, reference: Any) -> Real:
        """Bisect for the fewest of the strongest users whose busy votes satisfy the rule."""
        trials, users = arrived.shape
        extreme = np.full((trials, 1), _BEYOND_ANY_POWER)
        descending = -np.sort(-np.nan_to_num(arrived, nan=-_BEYOND_ANY_POWER))
        levels = np.hstack([extreme, descending, -extreme])
        too_few = np.full((trials, 1), -1)
        enough = np.full((trials, 1), users + 1)
        while (enough - too_few > 1).any():
            middle = (too_few + enough + 1) // 2
            says_busy = self.verdicts(arrived, np.take_along_axis(levels, middle, axis=1))[:, None]
            is_open = enough - too_few > 1
            enough = np.where(is_open & says_busy, middle, enough)
            too_few = np.where(is_open & ~says_busy, middle, too_few)
        return np.take_along_axis(levels, enough, axis=1)

    def verdicts(self, powers: Real, level: Real | float) -> Bool:
        """What the rule says if users vote busy from `level` on. NaN marks a lost report."""
        is_lost = np.isnan(powers)
        votes = Reports(np.where(is_lost, np.nan, powers >= level), ~is_lost)
        return returned("detector: `busy`", self.busy(votes), (len(powers),), kinds="b")


@model(tag="detectors.Votes")
class Votes(VoteRule):
    """k out of n. The score is the k-th highest power among the reports that arrived.

    Args:
        k: A number, or "or", "and" or "majority" of the votes that arrived.

    Example:
        >>> Votes(k=2)(np.array([[5.0, 1.0, 3.0]]), None)
        array([[3.]])
    """

    k: Rule = "majority"

    @property
    def least_users(self) -> int:
        return self.k if isinstance(self.k, int) else 1

    def needed(self, voters: Any) -> Any:
        """How many of `voters` must say busy."""
        if isinstance(self.k, int):
            return self.k
        return {"or": 1, "and": voters, "majority": voters // 2 + 1}[self.k]

    def busy(self, votes: Reports) -> Bool:
        return np.nansum(votes.values, axis=1) >= self.needed(votes.arrived.sum(axis=1))

    def __call__(self, arrived: Array, reference: Any) -> Real:
        if not self.counts_votes:
            return super().__call__(arrived, reference)
        ascending = np.sort(arrived)  # NaN sorts last
        voters = np.full(len(arrived), arrived.shape[1])
        if np.isnan(ascending[:, -1]).any():
            voters -= np.count_nonzero(np.isnan(arrived), axis=1)
        return ascending[np.arange(len(arrived)), voters - self.needed(voters), None]

    @property
    def counts_votes(self) -> bool:
        """Whether only the number of busy votes matters. A subclass may have another `busy`."""
        return type(self).busy is Votes.busy

    def weighted_score(self, heard: Real, weights: Real) -> float:
        """The score of one trial, (users,), in which each vote counts by its weight."""
        order = (-heard).argsort()
        support = weights[order].cumsum()
        needed = max(self.needed(round(support[-1].item())), 1)
        place = support.searchsorted(needed - 0.5, "right")
        return heard[order[place]].item() if place < len(order) else np.nan

    def false_alarm_floor(self, faults: Faults) -> float:
        if not faults.flips or faults.loses or not faults.on_time.all() or not self.counts_votes:
            return 0.0
        chances = np.ones(1)  # of each count of flipped votes
        for flip in faults.flip:
            chances = np.convolve(chances, [1 - flip, flip])
        return chances[self.needed(faults.users) :].sum()
