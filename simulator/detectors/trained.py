"""A trained model: a detector with all that it has learned."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simulator.core.arrays import Bool, Real, Weights, from_db, part_of, to_real
from simulator.core.files import FilePath
from simulator.core.models import is_built_in, tag_of, tagged
from simulator.core.randomness import Streams
from simulator.detectors import saving
from simulator.detectors.calibration import Calibration
from simulator.detectors.composition import Detector
from simulator.detectors.fitted import Fit
from simulator.detectors.memory import AnyDetector, Trained, started
from simulator.detectors.observation import Observation
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Evidence, Scorer
from simulator.setting import Setting

_PIECE_VALUES = 2**19
_PROBE_ROUNDS = 100


@tagged("detectors.Model")
@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A detector with its weights and thresholds, as `train` returns it.

    Pass it as a scenario's `detector` to use it without training again.

    Args:
        detector: The untrained detector.
        users: The users that it was trained for.
        samples: The samples of each.
        real_samples: Whether those are real.
        fits: What it has learned, for each count of arrived reports.
        calibrations: Its single-frame thresholds, for each count.
        conditions: A fingerprint of the target and the world that the thresholds hold for.
        memory_weights: What a memory has learned.
        memory_calibration: The threshold on a memory's scores.
        is_frozen: Whether it keeps its thresholds under any conditions.
        sender_weights: What the users' side has learned: a local detector, and a codebook.

    Example:
        >>> import simulator as sim
        >>> scenario = sim.Scenario(detector="mme", snr_db=-10)
        >>> sim.train(scenario).decide(sim.sample(scenario, trials=3))
        array([ True,  True,  True])
    """

    detector: AnyDetector
    users: int
    samples: int
    real_samples: bool
    fits: dict[int, Fit] = field(default_factory=dict)
    calibrations: dict[int, Calibration] = field(default_factory=dict)
    conditions: str = ""
    memory_weights: Weights = field(default_factory=dict)
    memory_calibration: Calibration | None = None
    is_frozen: bool = False
    sender_weights: Weights = field(default_factory=dict)

    @property
    def base(self) -> Detector:
        """The part of the detector that decides on one frame alone."""
        return self.detector.base

    @property
    def label(self) -> str:
        """Its name in results and plots."""
        return f"{self.detector.label} (frozen)" if self.is_frozen else self.detector.label

    @cached_property
    def scorer(self) -> Scorer:
        """The single-frame detector, with its fits and calibrations."""
        sender = self.base.sender(self.sender_weights)
        return Scorer(self.base, sender, self.fits, self.calibrations)

    @property
    def codebook(self) -> Weights:
        """Of a `Fused` detector: its "levels", their "edges", and the "censor_edge"."""
        return self.scorer.sender.codebook

    @property
    def is_sender_ready(self) -> bool:
        """Whether the users' side has learned all that it must."""
        if self.base.sender().quantizer.learns:
            return bool(part_of(self.sender_weights, "codebook"))
        return bool(self.sender_weights or not self.base.untrained_local)

    @property
    def has_weights(self) -> bool:
        """Whether it has learned more than calibration would give it again."""
        inner = self.base.report.inner
        return bool(self.base.classifier or (inner and inner.base.classifier))

    @cached_property
    def for_memory(self) -> Trained:
        """What a memory is given."""
        return Trained(self.scorer, self.memory_weights, self.threshold)

    @property
    def final_calibration(self) -> Calibration:
        """The calibration of `score`, when every report arrives."""
        return self.memory_calibration or self.calibrations[max(self.calibrations)]

    @property
    def threshold(self) -> float:
        """The score above which it says busy, when every report arrives."""
        return self.final_calibration.threshold

    def __repr__(self) -> str:
        threshold = f", threshold {self.threshold:.6g}" if self.calibrations else ""
        return f"<Model {self.label}: {self.users} users, {self.samples:,} samples{threshold}>"

    def frozen(self) -> Model:
        """A copy that keeps its threshold whatever the noise, for studies of that mismatch."""
        return replace(self, is_frozen=True)

    def require(self, setting: Setting) -> None:
        """Refuse other sizes than its own, unless it has nothing to lose by training anew."""
        if not (self.has_weights or self.is_frozen):
            return
        has_users = self.is_frozen or not self.base.takes_any_users
        for name in ["users"] * has_users + ["samples", "real_samples"]:
            if getattr(setting, name) != getattr(self, name):
                raise ValueError(
                    f"{name}: the model was trained for {getattr(self, name)}, not "
                    f"{getattr(setting, name)}. To train anew, pass model.detector"
                )

    def score(self, iq: ArrayLike, snr_db: ArrayLike | None = None) -> Real:
        """One score for each trial, high when busy, shape (trials,).

        Args:
            iq: Samples (trials, users, samples), scaled so that the nominal noise power is 1.
                A detector with a memory takes the trials as consecutive frames.
            snr_db: For an informed detector alone: what it is told, (users,) or (trials, users).
        """
        samples = self._checked(
            iq, any_count=self.base.takes_any_users and not self.detector.memory
        )
        return self.follow(self._pieces(samples, snr_db))

    def decide(self, iq: ArrayLike, snr_db: ArrayLike | None = None) -> Bool:
        """Whether each trial is busy, shape (trials,).

        Args:
            iq: Samples, as for `score`.
            snr_db: What an informed detector is told, as for `score`.
        """
        samples = self._checked(iq)
        calibration = self.memory_calibration or self.scorer.calibration(samples.shape[1])
        evidence = Evidence.of(self.score(samples, snr_db), calibration)
        # Only scores that tie with the threshold draw, and the same array always draws alike.
        return evidence.verdicts(lambda: Streams(zlib.crc32(samples.tobytes())).rng()).nominal

    def follow(self, observations: Iterable[Observation]) -> Real:
        """The scores of consecutive frames on one channel, with every report arriving."""
        return self.follow_receptions(map(Reception, observations))

    def follow_receptions(self, receptions: Iterable[Reception]) -> Real:
        """The same, with whatever befalls the reports."""
        memory = self.detector.memory
        if memory is None:
            received = (self.scorer.sender.receive(one, self.threshold) for one in receptions)
            return np.concatenate([[], *map(self.scorer.scores_of, received)])
        memory, step = started(memory, self.for_memory)
        frames = (frame for one in receptions for frame in memory.prepare(self.for_memory, one))
        scores = [np.nan if x is None else step(0, frame, x) for frame, x in enumerate(frames)]
        return np.array(scores, float)

    def _checked(self, iq: ArrayLike, any_count: bool = False) -> np.ndarray:
        iq = np.asarray(iq)
        counts = self.calibrations if self.base.features.knows_count else [self.users]
        has_count = iq.ndim == 3 and (iq.shape[1] in counts or (any_count and iq.shape[1] > 0))
        if not has_count or iq.shape[2] != self.samples:
            raise ValueError(
                f"iq: must have shape (trials, {self.users}, {self.samples}), not {iq.shape}"
            )
        if iq.dtype.kind not in "iufc" or np.iscomplexobj(iq) == self.real_samples:
            kind = "real" if self.real_samples else "complex"
            raise ValueError(f"iq: this model was trained on {kind} samples, not {iq.dtype}")
        return iq

    def _told(self, snr_db: ArrayLike | None, shape: tuple[int, ...]) -> Real | None:
        if (snr_db is None) == self.base.features.is_informed:
            state = "is informed, so it needs" if snr_db is None else "is blind, so it takes no"
            raise ValueError(f"snr_db: {self.label} {state} SNRs")
        if snr_db is None:
            return None
        if np.shape(snr_db) not in ((), shape[1:], shape) or not np.isfinite(snr_db).all():
            raise ValueError(f"snr_db: must be finite, and of shape {shape[1:]} or {shape}")
        return np.broadcast_to(from_db(snr_db), shape)

    def _pieces(self, iq: np.ndarray, snr_db: ArrayLike | None) -> Iterator[Observation]:
        snr = self._told(snr_db, iq.shape[:2])
        step = max(1, _PIECE_VALUES // (iq.shape[1] * self.samples))
        kind = np.float32 if self.real_samples else np.complex64
        for start in range(0, len(iq), step):
            piece = iq[start : start + step].astype(kind)
            if not np.isfinite(piece).all():
                raise ValueError("iq: holds NaN or infinity")
            told = None if snr is None else snr[start : start + step]
            yield replace(Observation.of(piece), snr=told)

    def save(self, path: FilePath) -> None:
        """Write a .npz file of arrays and JSON, which `simulator.load` reads.

        Args:
            path: The file's name, which should end in .npz.
        """
        groups: dict[str, Weights] = {"memory": self.memory_weights, "sender": self.sender_weights}
        for count, fit in self.fits.items():
            groups[f"reference.{count}"] = fit.remembered
            groups[f"scaling.{count}"] = fit.scaling
            groups[f"weights.{count}"] = fit.weights
            for place, weights in enumerate(fit.override_weights):
                groups[f"override.{count}.{place}"] = weights
        for key, calibration in [*self.calibrations.items(), ("memory", self.memory_calibration)]:
            groups[f"calibration.{key}"] = vars(calibration) if calibration else {}
        if self.calibrations and not is_built_in(self.detector):
            groups["probe"] = {"scores": self.probe_scores()}
        header: dict[str, Any] = {name: getattr(self, name) for name in saving.SETTINGS}
        header["detector"] = saving.describe(self.detector)
        header["fits"] = list(self.fits)
        header["calibrations"] = list(self.calibrations)
        saving.write(path, header, groups)

    def probe_scores(self) -> Real:
        """Of three fixed, noise-like trials, which tell whether the user's code has changed."""
        user = np.arange(self.users)[:, None]
        time = np.arange(self.samples)
        noise = np.exp(2j * np.pi * (time**2 * np.sqrt(2.5 + user) % 1))
        noise *= 1 + np.sin(time**2 % 1009 + user) / 10
        levels = np.array([0.3, 1, 3])[:, None, None] * (1 + np.sin(user) / 2) / self.samples**0.25
        iq = noise + levels * np.exp(1j * (user + time / 5))
        iq = to_real(iq) if self.real_samples else iq
        snr_db = np.sin(user[:, 0]) - 10 if self.base.features.is_informed else None
        if tag_of(type(self.detector)) or not self.detector.memory:
            return self.score(iq, snr_db)
        # A change to the user's own memory may show only after many frames.
        return self.follow(list(self._pieces(iq, snr_db)) * _PROBE_ROUNDS)
