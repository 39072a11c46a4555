"""The defence against liars: each report counts by its sender's record."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from simulator.core.arrays import Weights
from simulator.core.models import model
from simulator.core.validation import Count
from simulator.detectors.composition import Detector
from simulator.detectors.fused import Fused, Vote
from simulator.detectors.memory import Memory, SingleFrame, Step, Trained
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Scorer
from simulator.detectors.trusted_reports import ReportsCenter
from simulator.detectors.trusted_votes import VotesCenter


def _weighable(detector: Detector) -> Detector:
    features = detector.features
    quantizer = detector.sender().quantizer
    if features.averaged and not (detector.classifier or detector.quantizes):
        return Fused(detector, name=detector.label)
    if quantizer.fixed_threshold is not None:
        raise ValueError("reputation sets the local threshold, so that must not be fixed")
    is_soft = quantizer.learns and not (features.knows_count or features.is_informed)
    if not (is_soft or getattr(features, "counts_votes", False)):
        raise ValueError(
            "reputation weighs votes or one number from each user, so it needs Vote(k), Fused() "
            f"or a test like Energy(), not {detector.label}"
        )
    return detector


@model(tag="detectors.Reputation")
class Reputation(Memory):
    """Weighs each report by how well that user has agreed with the others.

    A user's trust falls from 1 to 0 as the correlation of its reports with the others' falls from
    5/6 to 1/2 of the median, beyond chance. A vote counts by that trust. A soft report is left out
    once the trust is below 0.4, and until it is above 0.6. With each change, the center sets the
    threshold that holds the target. It needs an honest majority, and a primary that comes and goes.

    Args:
        detector: A `Vote` that counts, as in k out of n, or a `Fused` detector.
        memory_frames: The frames in which a record fades by the factor e.

    Example:
        >>> import simulator as sim
        >>> attacked = sim.Scenario(users=10, attack=sim.attacks.Liars(3, "busy"))
        >>> sim.simulate(attacked.replace(detector=Reputation()), 200).metrics.pfa < 0.15
        True
    """

    detector: Annotated[SingleFrame, AfterValidator(_weighable)] = Vote()
    memory_frames: Count = 5000

    @property
    def _center(self) -> Any:
        return VotesCenter if self.detector.sender().quantizer.has_threshold else ReportsCenter

    def calibrate(self, scorer: Scorer, trials: Iterable[Reception], rate: float) -> Weights:
        return self._center.calibrate(scorer, trials) | {"rate": np.array(rate)}

    def prepare(self, trained: Trained, reception: Reception) -> list[Any]:
        return self._center.prepare(trained, reception)

    def start(self, trained: Trained) -> Step:
        return self._center(trained, self.memory_frames).step
