"""Fit a detector: its reference of the noise, and its classifier."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simulator.core.arrays import Array, Real, mean_power, to_db
from simulator.core.models import tagged
from simulator.core.randomness import Streams
from simulator.core.ranges import Uniform
from simulator.detectors import Detector, Model
from simulator.detectors.fitted import Fit
from simulator.detectors.reception import Reporting
from simulator.learning.arrivals import Arrivals, Batches, simulated
from simulator.sampling.sampler import Sampler
from simulator.sampling.world import Frontend, World
from simulator.signals.drawing import Signal, has_peak_snr, pure_parts, waveforms

REFERENCE_TRIALS = 256
MOST_FEATURE_VALUES = 2**29
_SURVEY_TRIALS = 1500
_USUAL_RAW_VALUES = 2**25
_SPAN_DB = (-7.0, 6.0)
_DEFLECTION = 2.563
"""Of a Gaussian statistic, at Pd 0.9 and Pfa 0.1."""


def first_few(batches: Batches, left: int = REFERENCE_TRIALS) -> Batches:
    """By default, as many trials as a reference needs."""
    for observation, streams in batches:
        yield observation.rows(slice(left)), streams
        left -= len(observation)
        if left <= 0:
            return


def learn_references(arrivals: Arrivals, idle: Batches) -> dict[int, Array | None]:
    """What the features remember of the noise, for each count."""
    if not arrivals.detector.has_reference:
        return dict.fromkeys(arrivals.counts)
    reports = defaultdict(list)
    for count, arrived in arrivals.of(idle):
        reports[count].append(arrived)
    features = arrivals.detector.features
    return {count: features.reference(np.concatenate(reports[count])) for count in arrivals.counts}


def learn_classifiers(
    arrivals: Arrivals,
    references: dict[int, Array | None],
    trials: Callable[[bool], Batches],
    streams: Streams,
    device: str,
) -> dict[int, Fit]:
    """A fit for each count, from busy and idle `trials`. Without a classifier it needs none."""
    detector = arrivals.detector
    if not detector.classifier:
        return {count: Fit(detector, reference) for count, reference in references.items()}
    findings = _surveyed(arrivals, references, trials(True)) if detector.features.surveys else None
    fits = {count: Fit(detector, known, findings=findings) for count, known in references.items()}

    def features_of(batches: Batches) -> dict[int, Real]:
        found = defaultdict(list)
        for count, arrived in arrivals.of(batches):
            found[count].append(fits[count].features_of(arrived))
            require_room(found[count][-1], trials=2 * (detector.trials or 0))
        if not found:
            raise ValueError("link: no report arrives, so there is nothing to train on")
        return {count: np.concatenate(parts) for count, parts in found.items()}

    idle = features_of(trials(False))
    busy = features_of(trials(True))
    return {
        count: fit.trained(idle[count], busy[count], streams.rng("classifier", count), device)
        for count, fit in fits.items()
    }


def _surveyed(arrivals: Arrivals, references: dict[int, Array | None], busy: Batches) -> Array:
    """What the features find in the reports of the largest count. It serves all counts."""
    most = max(references)
    batches = replace(arrivals, counts=[most]).of(first_few(busy, _SURVEY_TRIALS))
    return arrivals.detector.features.survey((arrived for _, arrived in batches), references[most])


@tagged("learning.FitTask")
@dataclass(frozen=True, eq=False)
class FitTask:
    """Fit a model on simulated trials of its own. Its users' side is ready."""

    model: Model
    world: World
    reporting: Reporting
    counts: list[int]
    span_db: tuple[float, float] | None
    streams: Streams
    device: str

    @classmethod
    def of(
        cls,
        model: Model,
        world: World,
        reporting: Reporting,
        counts: list[int],
        span_db: tuple[float, float] | None,
        streams: Streams,
        device: str,
    ) -> FitTask:
        """The task without what cannot affect it, so that more scenarios share it."""
        if not (model.base.classifier and world.primary):
            return cls(model, world.idle, reporting, counts, None, streams, device)
        return cls(model, at_any_level(world), reporting, counts, span_db, streams, device)

    def __call__(self) -> Model:
        arrivals = Arrivals.at(self.model, self.reporting, self.counts)
        few = int(np.clip(2**14 // self.model.users**2, 16, REFERENCE_TRIALS))
        quiet = self._batches(self.world.honest.idle, few, self.streams.child("reference"))
        references = learn_references(arrivals, quiet)
        fits = learn_classifiers(arrivals, references, self._trials, self.streams, self.device)
        return replace(self.model, fits=fits)

    @cached_property
    def _spanned(self) -> World:
        return spanning(self.world, self.span_db or default_span_db(self.world, self.model.base))

    def _trials(self, busy: bool) -> Batches:
        trials = training_trials(self.model.base, self._spanned)
        return self._batches(self._spanned.when(busy), trials, self.streams)

    def _batches(self, world: World, trials: int, streams: Streams) -> Batches:
        yield from simulated(
            Sampler(world, self.model.base.needs, streams, "fit", self.device), trials
        )


def at_any_level(world: World) -> World:
    """The world without its mean SNR, which no fit depends on."""
    assert world.primary
    return world.at(world.primary.spanning(Uniform(0, 0)))


def spanning(world: World, span_db: tuple[float, float]) -> World:
    """Such a world, with a mean SNR from this span in each trial."""
    assert world.primary
    return world.at(replace(world.primary, snr_db=Uniform(*span_db)))


def training_trials(detector: Detector, world: World) -> int:
    """As many as help, where they are cheap, and fewer the more each one costs."""
    assert detector.classifier
    users = world.frontend.users
    if detector.needs == "samples" and detector.features.is_raw:
        affordable = max(200, _USUAL_RAW_VALUES // (2 * users * world.frontend.samples))
    elif detector.needs == "samples":
        affordable = 1500 if users < 3 else 1000
    elif world.has_shortcut(detector.needs) and (
        users <= 16 or not isinstance(detector.needs, int)
    ):
        affordable = 20_000
    else:
        affordable = 4000
    return detector.trials or min(affordable, detector.classifier.most_trials)


def require_room(features: Real, trials: int) -> None:
    """Refuse so many training trials of features like these, if they would be too large."""
    values = trials * features[:1].size
    if values > MOST_FEATURE_VALUES:
        raise ValueError(
            f"trials: the training inputs would hold {values:,} numbers, and the limit is "
            f"{MOST_FEATURE_VALUES:,}. Use fewer trials, frames, users or samples"
        )


def default_span_db(world: World, detector: Detector) -> tuple[float, float]:
    """From below what energy detection needs in ideal noise, to above its need in this noise."""
    frontend = world.frontend
    sampler = Sampler(World(frontend), "powers", Streams(0).child("span"), "fit")
    levels = np.concatenate([seen.powers.mean(axis=1) for seen, _ in sampler.trials(256)])
    variance = (2 if frontend.real else 1) / (frontend.users * frontend.samples)
    ideal = _DEFLECTION * np.sqrt(variance)
    needed = max(ideal, _DEFLECTION * levels.std())
    if hasattr(frontend.noise, "level"):
        needed += np.ptp(frontend.noise.level(np.array([False, True])))
    low_db, high_db = to_db([ideal, needed]) + _SPAN_DB
    low_db -= detector.features.narrowband_gain_db
    if world.propagation and has_peak_snr(world.propagation.signal):
        parts = pure_parts(world.propagation.signal_for("fit", frontend.real))
        means_db = [_usual_mean_db(part, frontend) if has_peak_snr(part) else 0 for part in parts]
        low_db -= max(means_db)
        high_db -= min(means_db)
    return round(2 * low_db) / 2, min(round(2 * high_db) / 2, 100)


def _usual_mean_db(signal: Signal, frontend: Frontend) -> float:
    """Where the SNR is a peak, the mean power lies far below it."""
    some = waveforms(signal, Streams(0).rng("span"), 64, frontend.samples, frontend.real)
    return float(to_db(np.median(mean_power(some))))
