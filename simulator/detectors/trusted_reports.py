"""A center that applies its rule to the soft reports of only those whom it trusts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simulator.core.arrays import Bool, Real, Weights
from simulator.detectors.calibration import Calibration
from simulator.detectors.memory import Trained
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Scorer
from simulator.detectors.trust import Record
from simulator.network.delivery import Reports

_DROPPED_BELOW = 0.4
_TAKEN_BACK_ABOVE = 0.6
_SCORED_AT_ONCE = 256
_FULL_OPINION = 3
"""So many idle deviations above the idle mean count as a plain "busy"."""


@dataclass(frozen=True)
class _Block:
    reports: Reports
    opinions: Real
    tie_draws: Real


class ReportsCenter:
    """The fusion center in one run. Its score is the rule's, moved to the usual threshold."""

    def __init__(self, trained: Trained, memory_frames: int) -> None:
        users = max(trained.scorer.calibrations)
        self._trained = trained
        self._record = Record(users, memory_frames)
        self._trusted = np.ones(users, bool)
        self._calibrations = {self._trusted.tobytes(): trained.scorer.calibrations[users]}
        self._ahead: dict[int, tuple[_Block, int, list[float]]] = {}

    @staticmethod
    def calibrate(scorer: Scorer, trials: Iterable[Reception]) -> Weights:
        """The trials, on which thresholds for fewer users are then set."""
        received = [scorer.sender.receive(reception).filled(np.nan).values for reception in trials]
        return {"reports": np.vstack(received)}

    @staticmethod
    def prepare(trained: Trained, reception: Reception) -> list[Any]:
        reports = trained.scorer.sender.receive(reception)
        codebook = reports.codebook
        excess = reports.filled(codebook["stand_in"]).values - codebook["report_mean"]
        deviations = excess / max(codebook["report_deviation"], 1e-300)
        opinions = np.clip((deviations + 1) / (_FULL_OPINION + 1), 0, 1)
        block = _Block(reports, opinions, reception.streams.rng("ties").random(len(reports)))
        return [(block, row) for row in range(len(reports))]

    def step(self, channel: int, frame: int, evidence: Any) -> float:
        block, row = evidence
        known, first, scores = self._ahead.get(channel, (None, 0, []))
        if known is not block or row >= first + len(scores):
            first = row
            scores = self._scores(block, slice(row, row + _SCORED_AT_ONCE))
            self._ahead[channel] = (block, first, scores)
        # Silence is an opinion where users censor, and a liar can keep silent too.
        counts = block.reports.arrived[row] | self._trained.scorer.sender.quantizer.censors
        if self._record.note(block.opinions[row], counts):
            self._trust(self._record.trust)
        return scores[row - first]

    def _trust(self, trust: Real) -> None:
        trusted = trust > np.where(self._trusted, _DROPPED_BELOW, _TAKEN_BACK_ABOVE)
        if (trusted != self._trusted).any():
            self._trusted = trusted
            self._ahead.clear()

    def _scores(self, block: _Block, rows: slice) -> list[float]:
        calibration = self._calibration()
        scores = self._trained.scorer.scores_of(_of(block.reports[rows], self._trusted))
        is_busy = calibration.exceeded(scores, lambda: block.tie_draws[rows])[1]
        # Ties are settled here, since their chance differs with who is trusted.
        usual = self._trained.threshold
        moved = scores - calibration.threshold + usual
        above = np.maximum(moved, np.nextafter(usual, np.inf))
        return np.where(is_busy, above, np.minimum(moved, np.nextafter(usual, -np.inf))).tolist()

    def _calibration(self) -> Calibration:
        key = self._trusted.tobytes()
        if key not in self._calibrations:
            scorer = self._trained.scorer
            values = self._trained.weights["reports"]
            trials = Reports(values, ~np.isnan(values), scorer.sender.codebook)
            scores = scorer.scores_of(_of(trials, self._trusted))
            scores = scores[~np.isnan(scores)] if not np.isnan(scores).all() else np.zeros(1)
            rate = float(self._trained.weights["rate"])
            self._calibrations[key] = Calibration.holding(rate, scores, scores)
        return self._calibrations[key]


def _of(reports: Reports, trusted: Bool) -> Reports:
    return replace(reports, arrived=reports.arrived & trusted)
