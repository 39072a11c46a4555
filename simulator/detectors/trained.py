"""A trained model: the one scoring path of training, simulations, sweeps and scans."""

import bisect
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from simulator.attacks import Liars
from simulator.core.arrays import Bool, Int, Real, Weights
from simulator.core.files import FilePath
from simulator.core.models import is_built_in
from simulator.core.randomness import Streams
from simulator.delivery import Delivery
from simulator.detectors import fusion, markov, voting
from simulator.detectors.calibration import Calibration
from simulator.detectors.composition import AnyDetector, Detector, Reputation, Tracked
from simulator.detectors.fitted import Fit
from simulator.detectors.observation import Observation

_PIECE_VALUES = 2**19
IDEAL = Delivery()
Step = Callable[[int, int, Any], float]
"""(channel, frame, that frame's clue) to a score, for a detector with a memory."""


@dataclass(frozen=True)
class Evidence:
    """The single-frame scores of a batch. NaN marks a frame with too few reports."""

    scores: Real
    groups: list[tuple[Calibration, Int | slice]]
    """Which calibration applies to which trials."""

    def verdicts(self, ties: Callable[[], Generator]) -> Bool:
        """(3, trials), as `Calibration.verdicts`. An undecided frame is False."""
        verdicts = np.zeros((3, len(self.scores)), bool)
        draws = cache(lambda: ties().random(len(self.scores)))
        for calibration, rows in self.groups:
            verdicts[:, rows] = calibration.verdicts(self.scores[rows], lambda r=rows: draws()[r])
        return verdicts

    def each(self, measure: Callable[[Calibration, Real], Any]) -> Real:
        """`measure(calibration, scores)` for every decided frame, and NaN for the others."""
        values = np.full(len(self.scores), np.nan)
        for calibration, rows in self.groups:
            values[rows] = measure(calibration, self.scores[rows])
        return values


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A detector with its weights and thresholds, one of each for every count of reports."""

    detector: AnyDetector
    users: int
    samples: int
    real_samples: bool
    fits: dict[int, Fit] = field(default_factory=dict)
    calibrations: dict[int, Calibration] = field(default_factory=dict)
    conditions: str = ""
    """A fingerprint of the target and the idle conditions that the thresholds hold for."""
    rhythm: Weights | None = None
    """What `Tracked` has learned of the primary."""
    tracked: Calibration | None = None
    is_frozen: bool = False

    @property
    def base(self) -> Detector:
        return self.detector.base

    @property
    def label(self) -> str:
        return f"{self.detector.label} (frozen)" if self.is_frozen else self.detector.label

    @property
    def has_memory(self) -> bool:
        return isinstance(self.detector, Reputation) or self.rhythm is not None

    @property
    def final_calibration(self) -> Calibration:
        """The one for `score`, when every report arrives."""
        return self.tracked or self.calibrations[max(self.calibrations)]

    @property
    def threshold(self) -> float:
        return self.final_calibration.threshold

    def __repr__(self) -> str:
        threshold = f", threshold {self.threshold:.6g}" if self.calibrations else ""
        return f"<Model {self.label}: {self.users} users, {self.samples:,} samples{threshold}>"

    def frozen(self) -> "Model":
        """A copy that keeps its threshold whatever the noise, for studies of that mismatch."""
        return replace(self, is_frozen=True)

    def save(self, path: FilePath) -> None:
        """Write a .npz file of arrays and JSON, which `simulator.load` reads."""
        from simulator.detectors.storage import save

        save(self, path)

    def score(self, iq: ArrayLike) -> Real:
        """One score for each trial of (trials, users, samples), in units of the nominal noise.

        A detector with a memory takes the trials as consecutive frames.
        """
        return self._judge(iq).scores

    def decide(self, iq: ArrayLike) -> Bool:
        """Whether each trial is busy."""
        evidence = self._judge(iq)
        # Only scores that tie with the threshold draw, and the same array always draws alike.
        return evidence.verdicts(lambda: Streams(zlib.crc32(np.asarray(iq).tobytes())).rng())[1]

    def _judge(self, iq: ArrayLike) -> Evidence:
        iq = np.asarray(iq)
        counts = [self.users] if isinstance(self.base.features, voting.Votes) else self.calibrations
        if iq.ndim != 3 or iq.shape[1] not in counts or iq.shape[2] != self.samples:
            raise ValueError(
                f"iq: must have shape (trials, {self.users}, {self.samples}), not {iq.shape}"
            )
        if iq.dtype.kind not in "iufc" or np.iscomplexobj(iq) == self.real_samples:
            kind = "real" if self.real_samples else "complex"
            raise ValueError(f"iq: this model was trained on {kind} samples, not {iq.dtype}")
        scores = self.follow(self._pieces(iq))
        return Evidence(scores, [(self.tracked or self.calibration(iq.shape[1]), slice(None))])

    def _pieces(self, iq: np.ndarray) -> Iterator[Observation]:
        step = max(1, _PIECE_VALUES // (iq.shape[1] * self.samples))
        for start in range(0, len(iq), step):
            piece = iq[start : start + step].astype(
                np.float32 if self.real_samples else np.complex64
            )
            if not np.isfinite(piece).all():
                raise ValueError("iq: holds NaN or infinity")
            yield Observation.of(piece)

    def follow(self, observations: Iterator[Observation]) -> Real:
        """The scores of consecutive frames on one channel, with every report arriving."""
        if not self.has_memory:
            return np.concatenate([[], *(self.assess(seen).scores for seen in observations)])
        step = self.memory(None)
        clues = (clue for seen in observations for clue in self.clues(seen, IDEAL, None))
        return np.array([step(0, frame, clue) for frame, clue in enumerate(clues)])

    def calibration(self, count: int) -> Calibration:
        """Large networks are calibrated at some counts only, and interpolated between them."""
        if count in self.calibrations:
            return self.calibrations[count]
        known = sorted(self.calibrations)
        place = bisect.bisect(known, count)
        below, above = known[place - 1], known[place]
        return self.calibrations[below].toward(
            self.calibrations[above], (count - below) / (above - below)
        )

    def classify(
        self, count: int, arrived: np.ndarray, observation: Observation | None = None
    ) -> Real:
        """Scores from `count` reports. Detectors that pass one observation share its features."""
        features, fit = self.base.features, self.fits.get(count) or Fit(self.base)
        if observation is None or not is_built_in(type(features)):
            return fit.classify(fusion.extracted(features, arrived, fit.reference))
        key = (
            type(features),
            *map(_shareable, vars(features).values()),
            np.asarray(fit.reference).tobytes(),
        )
        return fit.classify(
            observation.shared(key, lambda: fusion.extracted(features, arrived, fit.reference))
        )

    def assess(
        self, observation: Observation, delivery: Delivery = IDEAL, liars: Liars | None = None
    ) -> Evidence:
        """Score each frame on its own."""
        features, users = self.base.features, observation.users
        if isinstance(features, voting.Votes):
            calibration = self.calibrations[users]
            heard = voting.as_heard(
                observation.powers, calibration.threshold, delivery.flipped, liars
            )
            scores = features.score(heard, delivery.arrived)
            return Evidence(scores, [(calibration, np.flatnonzero(~np.isnan(scores)))])
        scores, groups = np.full(len(observation), np.nan), []
        reports = fusion.reported(features, observation, liars)
        unchanged = observation if delivery.arrived is None and not liars else None
        for count, rows, arrived in fusion.by_count(features, reports, users, delivery):
            scores[rows] = self.classify(count, arrived, unchanged)
            groups.append((self.calibration(count), rows))
        return Evidence(scores, groups)

    def deflections(self, evidence: Evidence) -> Real:
        """What `Tracked` takes from each frame."""
        if not isinstance(self.base.features, voting.Votes):
            return evidence.each(Calibration.deflections)
        # The center has only the bits, not the margins that the scores hold.
        sides = np.where(evidence.scores > self.calibrations[self.users].threshold, 1.75, -0.2)
        return np.where(np.isnan(evidence.scores), np.nan, sides)

    def clues(self, observation: Observation, delivery: Delivery, liars: Liars | None) -> list[Any]:
        """What the memory needs of each frame, worked out ahead for a batch."""
        if self.rhythm is not None:
            deflections = self.deflections(self.assess(observation, delivery, liars))
            return markov.log_ratios(self.rhythm, deflections).tolist()
        powers = observation.powers
        flipped = np.zeros(powers.shape, bool) if delivery.flipped is None else delivery.flipped
        arrived = np.ones(powers.shape, bool) if delivery.arrived is None else delivery.arrived
        return list(zip(powers[:, None], flipped[:, None], arrived[:, None], strict=True))

    def memory(self, liars: Liars | None) -> Step:
        """A fresh memory, for one run."""
        if not isinstance(self.detector, Tracked):
            return self._weigh_votes(liars)
        assert self.rhythm is not None
        return markov.Filter(self.rhythm).step

    def _weigh_votes(self, liars: Liars | None) -> Step:
        assert isinstance(self.detector, Reputation)
        votes, standing = (
            self.base.features,
            voting.Standing(self.users, self.detector.memory_frames),
        )
        usual, fewest = self.threshold, min(self.calibrations)

        def step(channel: int, frame: int, clue: Any) -> float:
            powers, flipped, arrived = clue
            # The center tells the users the local threshold for as many as it trusts.
            local = self.calibration(max(fewest, round(standing.trust.sum()))).threshold
            heard = voting.as_heard(powers, local, flipped, liars)
            score = votes.weighted_score(heard[0], arrived[0] * standing.trust)
            standing.note(heard[0] > local, arrived[0])
            return usual + (score - local)

        return step


def _shareable(value: object) -> object:
    return id(value) if callable(value) else value
