"""The defence against liars: each vote counts by its sender's record."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from simulator.core.arrays import Bool, Real, Weights, count_true
from simulator.core.models import model
from simulator.core.validation import Count
from simulator.detectors.composition import Detector
from simulator.detectors.memory import Memory, SingleFrame, Step, Trained
from simulator.detectors.quantizers import as_heard
from simulator.detectors.reception import Reception
from simulator.detectors.voting import Votes

_UPDATE_FRAMES = 20
_WORTH_ANNOUNCING = 0.02
"""The mean change of trust from which the center works out a new threshold."""


@model(tag="detectors.Reputation")
class Reputation(Memory):
    """Weighs each vote by how well that user has agreed with the others.

    A user's trust falls from 1 to 0 as the correlation of its votes with the others' falls from
    5/6 to 1/2 of the median, beyond chance. Whenever trust changes, the center tells the users
    the local threshold at which votes so weighed hold the target. It needs an honest majority, and
    a primary that comes and goes.

    Args:
        detector: A `Vote` that counts, as in k out of n.
        memory_frames: The frames in which a record fades by the factor e.

    Example:
        >>> import simulator as sim
        >>> attacked = sim.Scenario(users=10, attack=sim.attacks.Liars(3, "busy"))
        >>> sim.simulate(attacked.replace(detector=Reputation()), 200).metrics.pfa < 0.15
        True
    """

    detector: SingleFrame = Detector(Votes(), name="vote")
    memory_frames: Count = 5000

    def __post_init__(self) -> None:
        if not getattr(self.detector.features, "counts_votes", False):
            raise ValueError(
                f"detector: reputation weighs votes, so it needs Vote(k), not {self.detector.label}"
            )

    def calibrate(self, trials: Iterable[Reception], rate: float) -> Weights:
        powers = []
        flipped = []
        for reception in trials:
            powers.append(self._arrived_powers(reception).astype(np.float32))
            flips = reception.delivery.flipped
            flipped.append(np.zeros((len(powers[-1]), 1), bool) if flips is None else flips)
        return {"powers": np.vstack(powers), "flipped": np.vstack(flipped), "rate": np.array(rate)}

    def prepare(self, trained: Trained, reception: Reception) -> list[Any]:
        # Lies and flips follow the local threshold, so they are left to each step.
        powers = self.detector.features.report.compute(reception.observation)
        arrived = ~np.isnan(self._arrived_powers(reception))
        flipped = reception.delivery.flipped
        flips = [None] * len(powers) if flipped is None else flipped[:, None]
        return list(zip(powers[:, None], arrived, flips, [reception] * len(powers), strict=True))

    def start(self, trained: Trained) -> Step:
        return Center(self, trained).step

    def _arrived_powers(self, reception: Reception) -> Real:
        powers = self.detector.features.report.compute(reception.observation)
        arrived = reception.delivery.arrived
        return powers if arrived is None else np.where(arrived, powers, np.nan)


class Center:
    """The fusion center in one run."""

    def __init__(self, reputation: Reputation, trained: Trained) -> None:
        self.users = max(trained.scorer.calibrations)
        self.votes: Any = reputation.detector.features
        self.trained = trained
        self.record = _Record(self.users, reputation.memory_frames)
        self.weights = self.record.trust
        self.shift = 0.0
        """How much higher the local threshold is with these weights than with equal ones."""
        self.recent: list[tuple[Real, Bool]] = []

    def step(self, channel: int, frame: int, evidence: Any) -> float:
        powers, arrived, flipped, reception = evidence
        local_threshold = self.trained.threshold + self.shift
        heard = as_heard(powers, local_threshold, flipped, reception)[0]
        score = self.votes.weighted_score(heard, arrived * self.weights) - self.shift
        self.recent.append((heard, arrived))
        if len(self.recent) == _UPDATE_FRAMES:
            all_heard, all_arrived = map(np.array, zip(*self.recent, strict=True))
            self.record.update(all_heard > local_threshold, all_arrived)
            self.recent.clear()
            self.announce(self.record.trust)
        return score

    def announce(self, trust: Real) -> None:
        """Weigh the votes by this trust from now on, if it is news."""
        change = np.abs(trust - self.weights).mean()
        is_settled = np.isin(trust, (0, 1)).all()
        if change > _WORTH_ANNOUNCING or (change and is_settled):
            self.weights = trust
            self.shift = self._local_threshold(trust) - self._usual_threshold

    @cached_property
    def _usual_threshold(self) -> float:
        return self._local_threshold(np.ones(self.users))

    def _local_threshold(self, weights: Real) -> float:
        """Where votes so weighed say busy in the wanted share of the calibration's trials."""
        from scipy.optimize import brentq

        ballots = self.trained.weights
        powers = ballots["powers"]
        weights = weights.astype(np.float32)
        arrived = ~np.isnan(powers)
        flipped = ballots["flipped"] & arrived
        present = arrived @ weights
        bar = np.maximum(self.votes.needed(np.rint(present)), 1) - 0.5
        wanted = float(ballots["rate"]) * count_true(present > bar)

        def surplus(threshold: float) -> float:
            says_busy = (powers > np.float32(threshold)) ^ flipped
            return count_true(says_busy @ weights > bar) - wanted

        highest = float(powers.max(where=arrived, initial=0))
        if surplus(0) <= 0 or surplus(highest) >= 0:  # no threshold can hold the target
            return self.trained.threshold
        return brentq(surplus, 0, highest, rtol=1e-6)


class _Record:
    """How each user's votes have correlated with the other users' votes."""

    def __init__(self, users: int, memory_frames: int) -> None:
        self.trust = np.ones(users)
        self._fading = np.exp(-_UPDATE_FRAMES / memory_frames)
        self._sums = np.zeros((5, users))

    def update(self, votes: Bool, arrived: Bool) -> None:
        counted = (votes - 0.5) * arrived * self.trust
        # Leaving a user's own vote out keeps it from vouching for itself.
        others = counted.sum(axis=1, keepdims=True) - counted
        terms = np.array([arrived, votes, others, others**2, votes * others])
        self._sums = self._fading * self._sums + (terms * arrived).sum(axis=1)
        frames = self._sums[0] + 1
        own_mean, others_mean, others_square, product = self._sums[1:] / frames
        variances = own_mean * (1 - own_mean) * (others_square - others_mean**2)
        correlation = (product - own_mean * others_mean) / np.sqrt(np.maximum(variances, 1e-6))
        chance = 2.5 / np.sqrt(frames)
        typical = np.median(correlation)
        shortfall = (typical - correlation - chance) / np.maximum(typical, chance)
        self.trust = np.clip(1.5 - 3 * shortfall, 0, 1)
