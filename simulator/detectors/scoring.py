"""The one path from an observation to single-frame scores: in training, runs, sweeps and scans."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Array, Int, Real
from simulator.core.models import is_built_in
from simulator.detectors.calibration import Calibration, Verdicts
from simulator.detectors.composition import Detector
from simulator.detectors.fitted import Fit
from simulator.detectors.quantizers import Sender
from simulator.detectors.reception import Reception
from simulator.network.delivery import Reports


@dataclass(frozen=True)
class Evidence:
    """The scores of a batch. NaN marks a frame with too few reports to decide on."""

    scores: Real
    groups: list[tuple[Calibration, Int | slice]]
    """Which calibration applies to which of the decided trials."""

    @classmethod
    def of(cls, scores: Real, calibration: Calibration) -> Evidence:
        """Scores that one calibration applies to."""
        return cls(scores, [(calibration, np.flatnonzero(~np.isnan(scores)))])

    def verdicts(self, ties: Callable[[], Generator]) -> Verdicts:
        """An undecided frame is False. `ties()` is asked for only if a threshold has ties."""
        return self.verdicts_by(cache(lambda: ties().random(len(self.scores))))

    def verdicts_by(self, draws: Callable[[], Real]) -> Verdicts:
        """The same, where `draws()` gives each frame's uniform number."""
        verdicts = np.zeros((3, len(self.scores)), bool)

        def draws_of(rows: Int | slice) -> Real:
            return draws()[rows]

        for calibration, rows in self.groups:
            verdicts[:, rows] = calibration.exceeded(self.scores[rows], partial(draws_of, rows))
        return Verdicts(*verdicts)

    def each(self, measure: Callable[[Calibration, Real], Array | float], *shape: int) -> Real:
        """`measure(calibration, scores)` for every decided frame, and NaN for the others."""
        values = np.full((len(self.scores), *shape), np.nan)
        for calibration, rows in self.groups:
            values[rows] = measure(calibration, self.scores[rows])
        return values


@dataclass(frozen=True, eq=False)
class Scorer:
    """A single-frame detector with its fits and calibrations, by count of reports."""

    detector: Detector
    sender: Sender
    fits: dict[int, Fit]
    calibrations: dict[int, Calibration]

    def calibration(self, count: int) -> Calibration:
        """Large networks are calibrated at some counts only, and interpolated between them."""
        if count in self.calibrations:
            return self.calibrations[count]
        known = sorted(self.calibrations)
        place = bisect.bisect(known, count)
        below = known[place - 1]
        above = known[place]
        share = (count - below) / (above - below)
        return self.calibrations[below].toward(self.calibrations[above], share)

    def score(self, count: int, arrived: Any) -> Real:
        """Features and classifier, on the reports of trials in which `count` arrived."""
        fit = self._fit(count)
        return fit.classify(fit.features_of(arrived))

    def assess(self, reception: Reception) -> Evidence:
        """Score each frame on its own."""
        local_threshold = self.calibration(reception.observation.users).threshold
        received = self.sender.receive(reception, local_threshold)
        scores = np.full(len(received), np.nan)
        groups = []
        for count, rows, arrived in self.detector.features.groups(received):
            fit = self._fit(count)
            scores[rows] = fit.classify(self._features(reception, arrived, fit))
            groups.append((self.calibration(count), rows))
        return Evidence(scores, groups)

    def scores_of(self, received: Reports) -> Real:
        """The scores of these reports, and NaN where too few arrived."""
        scores = np.full(len(received), np.nan)
        for count, rows, arrived in self.detector.features.groups(received):
            scores[rows] = self.score(count, arrived)
        return scores

    def inputs(self, reception: Reception) -> Real:
        """What a classifier would get of each frame, (frames, ...), and NaN where undecided.

        Where fewer reports give fewer features, zeros follow them.
        """
        features = self.detector.features
        shape = self._fit(reception.observation.users).scaling["shape"]
        inputs = np.full((len(reception.observation), *shape), np.nan, np.float32)
        for count, rows, arrived in features.groups(self.sender.receive(reception)):
            fit = self._fit(count)
            found = fit.inputs(fit.features_of(arrived))
            missing = [
                (0, whole - size) for whole, size in zip(shape, found.shape[1:], strict=True)
            ]
            inputs[rows] = np.pad(found, [(0, 0), *missing]) if np.any(missing) else found
        return inputs

    def cells(self, reception: Reception) -> Real:
        """Where each frame's score lies among idle ones, as `Calibration.cells`, or NaN."""
        return self.assess(reception).each(self.sender.quantizer.cells, 2)

    def _fit(self, count: int) -> Fit:
        if self.detector.takes_any_users:
            return self.fits[max(self.fits)]
        return self.fits.get(count) or Fit(self.detector)

    def _features(self, reception: Reception, arrived: Any, fit: Fit) -> Real:
        """Detectors that get one observation untouched share their equal features."""
        features = self.detector.features
        extract = partial(fit.features_of, arrived)
        is_plain = not (self.detector.local or self.detector.quantizes)
        if not (reception.is_untouched and is_plain and is_built_in(features)):
            return extract()
        key = (features, *(array.tobytes() for array in fit.remembered.values()))
        return reception.observation.shared(key, extract)
