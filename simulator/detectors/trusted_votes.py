"""A center that weighs each vote by its trust in the sender."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from simulator.core.arrays import Real, Weights, count_true
from simulator.detectors.memory import Trained
from simulator.detectors.quantizers import as_heard, local_threshold
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Scorer
from simulator.detectors.trust import Record

_WORTH_ANNOUNCING = 0.02
"""The mean change of trust from which the center works out a new threshold."""


class VotesCenter:
    """The fusion center in one run."""

    def __init__(self, trained: Trained, memory_frames: int) -> None:
        self.users = max(trained.scorer.calibrations)
        self.votes: Any = trained.scorer.detector.features
        self.trained = trained
        self.record = Record(self.users, memory_frames)
        self.weights = self.record.trust
        self.shift = 0.0
        """How much higher the local threshold is with these weights than with equal ones."""

    @staticmethod
    def calibrate(scorer: Scorer, trials: Iterable[Reception]) -> Weights:
        """The trials, on which thresholds for other weights are then set."""
        ballots = []
        flipped = []
        for reception in trials:
            arrived = reception.delivery.arrived
            own = scorer.sender.ballots(reception)
            own = own if scorer.sender.report.can_tie else own.astype(np.float32)  # half the memory
            ballots.append(own if arrived is None else np.where(arrived, own, np.nan))
            flips = reception.delivery.flipped
            flipped.append(np.zeros((len(own), 1), bool) if flips is None else flips)
        return {"powers": np.vstack(ballots), "flipped": np.vstack(flipped)}

    @staticmethod
    def prepare(trained: Trained, reception: Reception) -> list[Any]:
        """Lies and flips follow the local threshold, so they are left to each step."""
        ballots = trained.scorer.sender.ballots(reception)
        arrived = reception.delivery.arrived
        arrived = np.ones(ballots.shape, bool) if arrived is None else arrived
        return [(ballots, arrived[row], reception, row) for row in range(len(ballots))]

    def step(self, channel: int, frame: int, evidence: Any) -> float:
        ballots, arrived, reception, row = evidence
        rows = slice(row, row + 1)
        threshold = self.trained.threshold + self.shift
        heard = as_heard(ballots[rows], threshold, reception, rows)[0]
        score = self.votes.weighted_score(heard, arrived * self.weights) - self.shift
        if self.record.note(heard > threshold, arrived):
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

    @cached_property
    def _ordered(self) -> Real:
        ballots = self.trained.weights["powers"]
        return np.sort(ballots[~np.isnan(ballots)])

    def _local_threshold(self, weights: Real) -> float:
        """Where votes so weighed say busy in the wanted share of the calibration's trials."""
        trials = self.trained.weights
        ballots = trials["powers"]
        weights = weights.astype(np.float32)
        arrived = ~np.isnan(ballots)
        flipped = trials["flipped"] & arrived
        present = arrived @ weights
        bar = np.maximum(self.votes.needed(np.rint(present)), 1) - 0.5
        wanted = float(trials["rate"]) * count_true(present > bar)

        def surplus(threshold: float) -> float:
            says_busy = (ballots > threshold) ^ flipped
            return count_true(says_busy @ weights > bar) - wanted

        found = local_threshold(self._ordered, surplus) if wanted else None
        return self.trained.threshold if found is None else found
