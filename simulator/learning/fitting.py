"""Fit a detector: its reference of the noise, and its classifier."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from simulator.core.arrays import Array, Real, to_db
from simulator.core.models import tagged
from simulator.core.protocols import overrides
from simulator.core.randomness import Streams
from simulator.core.ranges import Uniform
from simulator.detectors import Detector, Model
from simulator.detectors.fitted import Fit
from simulator.detectors.fusion import Features
from simulator.learning.arrivals import Arrivals, Batches, simulated
from simulator.network.faults import Faults
from simulator.sampling.sampler import Sampler
from simulator.sampling.world import World

REFERENCE_TRIALS = 256
_SPAN_DB = (-7.0, 6.0)
_DEFLECTION = 2.563
"""Of a Gaussian statistic, at Pd 0.9 and Pfa 0.1."""


def has_reference(detector: Detector) -> bool:
    return overrides(detector.features, "reference", of=Features)


def has_fit(detector: Detector) -> bool:
    return bool(detector.classifier) or has_reference(detector)


def learn_references(arrivals: Arrivals, idle: Batches) -> dict[int, Array | None]:
    """What the features remember of the noise, for each count."""
    if not has_reference(arrivals.detector):
        return dict.fromkeys(arrivals.counts)
    reports = defaultdict(list)
    for count, arrived in arrivals.of(idle):
        reports[count].append(arrived)
    features = arrivals.detector.features
    return {count: features.reference(np.concatenate(reports[count])) for count in arrivals.counts}


def learn_classifiers(
    arrivals: Arrivals,
    references: dict[int, Array | None],
    idle: Batches,
    busy: Batches,
    streams: Streams,
    device: str,
) -> dict[int, Fit]:
    """A fit for each count."""

    def features_of(batches: Batches) -> dict[int, Real]:
        found = defaultdict(list)
        for count, arrived in arrivals.of(batches):
            found[count].append(arrivals.detector.features.extract(arrived, references[count]))
        return {count: np.concatenate(parts) for count, parts in found.items()}

    of_idle = features_of(idle)
    of_busy = features_of(busy)
    fits = {}
    for count, reference in references.items():
        rng = streams.rng("classifier", count)
        examples = (of_idle[count], of_busy[count])
        fits[count] = Fit.learn(arrivals.detector, reference, *examples, rng, device)
    return fits


@tagged("learning.FitTask")
@dataclass(frozen=True, eq=False)
class FitTask:
    """Fit an untrained model on simulated trials of its own."""

    model: Model
    world: World
    faults: Faults
    counts: list[int]
    span_db: tuple[float, float] | None
    streams: Streams
    device: str

    @classmethod
    def of(
        cls,
        model: Model,
        world: World,
        faults: Faults,
        counts: list[int],
        span_db: tuple[float, float] | None,
        streams: Streams,
        device: str,
    ) -> FitTask:
        """The task without what cannot affect it, so that more scenarios share it."""
        if not (model.base.classifier and world.primary):
            return cls(model, world.honest.idle, faults, counts, None, streams, device)
        level_left_open = world.primary.spanning(Uniform(0, 0))
        world = World(world.frontend, world.propagation, level_left_open)
        return cls(model, world, faults, counts, span_db, streams, device)

    def __call__(self) -> Model:
        detector = self.model.base
        arrivals = Arrivals(detector, self.faults, self.counts)
        few = int(np.clip(2**14 // self.model.users**2, 16, REFERENCE_TRIALS))
        quiet = self._batches(self.world.idle, few, self.streams.child("reference"))
        references = learn_references(arrivals, quiet)
        if not self.world.primary:
            fits = {count: Fit(detector, reference) for count, reference in references.items()}
            return replace(self.model, fits=fits)
        span_db = Uniform(*(self.span_db or default_span_db(self.world, detector)))
        busy_world = replace(self.world, primary=replace(self.world.primary, snr_db=span_db))
        idle = self._batches(self.world.idle, self._trials(), self.streams)
        busy = self._batches(busy_world, self._trials(), self.streams)
        fits = learn_classifiers(arrivals, references, idle, busy, self.streams, self.device)
        return replace(self.model, fits=fits)

    def _batches(self, world: World, trials: int, streams: Streams) -> Batches:
        yield from simulated(
            Sampler(world, self.model.base.needs, streams, "fit", self.device), trials
        )

    def _trials(self) -> int:
        """As many as help, where they are cheap, and fewer the more each one costs."""
        detector = self.model.base
        assert detector.classifier
        users = self.model.users
        if detector.needs == "samples":
            affordable = 1500 if users < 3 else 1000
        elif self.world.has_shortcut(detector.needs) and (
            detector.needs == "powers" or users <= 16
        ):
            affordable = 20_000
        else:
            affordable = 4000
        return detector.trials or min(affordable, detector.classifier.most_trials)


def default_span_db(world: World, detector: Detector) -> tuple[float, float]:
    """From below what energy detection needs in ideal noise, to above its need in this noise."""
    frontend = world.frontend
    sampler = Sampler(world.idle, "powers", Streams(0).child("span"), "fit")
    levels = np.concatenate([seen.powers.mean(axis=1) for seen, _ in sampler.trials(256)])
    variance = (2 if frontend.real else 1) / (frontend.users * frontend.samples)
    ideal = _DEFLECTION * np.sqrt(variance)
    needed = max(ideal, _DEFLECTION * levels.std())
    if hasattr(frontend.noise, "level"):
        needed += np.ptp(frontend.noise.level(np.array([False, True])))
    low_db, high_db = to_db([ideal, needed]) + _SPAN_DB
    low_db -= detector.features.narrowband_gain_db
    return round(2 * low_db) / 2, min(round(2 * high_db) / 2, 100)
