"""Hard fusion: each user sends one bit, and the center counts."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from simulator.attacks import Liars
from simulator.core.arrays import Bool, Real
from simulator.core.models import Count, model
from simulator.detectors import reports
from simulator.detectors.features import Features

Rule = Annotated[
    Count | Literal["or", "and", "majority"],
    BeforeValidator(lambda k: k.lower() if isinstance(k, str) else k),
]


@model
class Votes(Features):
    """The k-th highest power, which exceeds the local threshold just when k users vote busy."""

    k: Rule = "majority"

    @property
    def report(self) -> reports.Report:
        return reports.Bit()

    @property
    def least_users(self) -> int:
        return self.k if isinstance(self.k, int) else 1

    def needed(self, voters: Any) -> Any:
        """How many of `voters` must say busy."""
        rules = {"or": 1, "and": voters, "majority": voters // 2 + 1}
        return rules[self.k] if isinstance(self.k, str) else self.k

    def score(self, heard: Real, arrived: Bool | None) -> Real:
        """One score for each trial of (trials, users), or NaN if too few votes arrived."""
        voters = np.full(len(heard), heard.shape[1]) if arrived is None else arrived.sum(axis=1)
        ordered = np.sort(heard if arrived is None else np.where(arrived, heard, -np.inf))
        needed = np.maximum(self.needed(voters), 1).astype(int)
        return np.where(voters >= needed, ordered[np.arange(len(heard)), -needed], np.nan)

    def weighted_score(self, heard: Real, weights: Real) -> float:
        """The same for one trial, in which each vote counts by its weight."""
        order = np.argsort(-heard)
        support = np.cumsum(weights[order])
        enough = support > max(self.needed(round(support[-1])), 1) - 0.5
        return heard[order[enough.argmax()]] if enough[-1] else np.nan


def as_heard(powers: Real, threshold: float, flipped: Bool | None, liars: Liars | None) -> Real:
    """The powers, each mirrored about the local threshold if its vote arrives reversed."""
    if flipped is None and liars is None:
        return powers
    votes = powers > threshold
    said = liars.claims(votes) if liars else votes
    reversed_ = (said if flipped is None else said ^ flipped) != votes
    return np.where(reversed_, 2 * threshold - powers, powers)


def refuse_below_floor(pfa: float, floor: float) -> None:
    if pfa <= floor:
        raise ValueError(
            f"pfa: {pfa:g} cannot be held, since bit errors alone cause a floor of {floor:.3g}. "
            "Raise pfa or the vote's k, or lower the link's bit_error_rate"
        )


class Standing:
    """Each user's reputation: how its votes have correlated with the other users' votes."""

    UPDATE_FRAMES = 20

    def __init__(self, users: int, memory_frames: int) -> None:
        self.trust = np.ones(users)
        self._fading = np.exp(-self.UPDATE_FRAMES / memory_frames)
        self._sums = np.zeros((6, users))
        self._recent: list[tuple[Bool, Bool]] = []

    def note(self, votes: Bool, arrived: Bool) -> None:
        self._recent.append((votes, arrived))
        if len(self._recent) == self.UPDATE_FRAMES:
            self._update(*np.array(self._recent, float).swapaxes(0, 1))
            self._recent.clear()

    def _update(self, votes: Real, arrived: Real) -> None:
        counted = (votes - 0.5) * arrived * self.trust
        # Leaving a user's own vote out keeps it from vouching for itself.
        others = counted.sum(axis=1, keepdims=True) - counted
        terms = np.array([np.ones_like(votes), votes, others, votes**2, others**2, votes * others])
        self._sums = self._fading * self._sums + (terms * arrived).sum(axis=1)
        frames = self._sums[0] + 1
        x, y, xx, yy, xy = self._sums[1:] / frames
        correlation = (xy - x * y) / np.sqrt(np.maximum((xx - x * x) * (yy - y * y), 1e-6))
        chance = 2.5 / np.sqrt(frames)
        typical = np.median(correlation)
        shortfall = (typical - correlation - chance) / np.maximum(typical, chance)
        self.trust = np.clip(1.5 - 3 * shortfall, 0, 1)
