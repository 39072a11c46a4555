"""A detector for a recording: fitted in simulation, on its noise, or on its own labels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from simulator import channels, noise, signals
from simulator.core.arrays import Bool, Int
from simulator.core.devices import one_thread
from simulator.core.randomness import Streams
from simulator.core.validation import Count, Rate, checked, naming
from simulator.detectors import Model
from simulator.detectors.calibration import Calibration
from simulator.detectors.memory import AnyDetector
from simulator.learning import fitting
from simulator.learning.arrivals import Arrivals, Batches
from simulator.learning.thresholds import scores_by_count
from simulator.learning.workers import Workers
from simulator.network.faults import RouteFaults
from simulator.recordings import Recording
from simulator.sampling.strength import Strength
from simulator.sampling.world import Frontend, Propagation, World
from simulator.scanning.blocks import LEAST_QUIET, Blocks, Levels
from simulator.scenario.fields import to_detector
from simulator.setting import Setting

DEFAULT_SAMPLES = 1024
_LEAST_FOR_REFERENCE = 128
_MOST_BLOCKS = 8000


def blocks_for(recording: Recording, samples: int | None, detector: AnyDetector | Model) -> Blocks:
    """The recording in blocks that the detector has agreed to."""
    if samples is None:
        samples = getattr(detector, "samples", DEFAULT_SAMPLES)
    blocks = Blocks(recording, checked("samples", samples, Count))
    setting = Setting(recording.channels, blocks.samples, blocks.real)
    setting.check(detector.base)
    setting.check(detector)
    return blocks


def _untrained(detector: AnyDetector, blocks: Blocks) -> Model:
    return Model(detector, blocks.recording.channels, blocks.samples, blocks.real)


def all_arrive(model: Model) -> Arrivals:
    return Arrivals(model.base, RouteFaults.none(model.users), [model.users])


def fitted(
    detector: AnyDetector | Model, blocks: Blocks, streams: Streams, workers: Workers
) -> Model:
    """A model with weights: its own, or from OFDM in white noise at the recording's sizes."""
    if isinstance(detector, Model):
        if detector.is_frozen or detector.base.classifier:
            workers.keys(detector)  # checks the user's own stages
            return detector
        detector = detector.detector
    model = _untrained(detector, blocks)
    workers.keys(model)
    if not fitting.has_fit(model.base):
        return model
    world = World(
        Frontend(model.users, model.samples, model.real_samples, noise.Gaussian()),
        Propagation(signals.OFDM(), channels.AWGN(), sample_rate_hz=1e6),
        Strength(0.0),
    )
    arrivals = all_arrive(model)
    single_frame = replace(model, detector=model.base)
    task = fitting.FitTask.of(
        single_frame, world, arrivals.faults, arrivals.counts, None, streams, workers.device
    )
    (trained,) = workers.models([task], "Training")
    assert trained
    return replace(trained, detector=detector)


def with_own_reference(
    model: Model, source: Blocks, quiet: Bool, levels: Levels
) -> tuple[Model, Bool]:
    """Measure from this noise, not the simulated one, where there are quiet blocks to spare.

    Returns the model, and the quiet blocks that are left.
    """
    if not fitting.has_reference(model.base) or quiet.sum() < _LEAST_FOR_REFERENCE:
        return model, quiet
    spared = np.zeros_like(quiet)
    spared[np.flatnonzero(quiet)[::4][: fitting.REFERENCE_TRIALS]] = True
    references = fitting.learn_references(all_arrive(model), source.batches(levels, spared))
    fit = replace(model.fits[model.users], reference=references[model.users])
    return replace(model, fits={model.users: fit}), quiet & ~spared


def train_on_labels(
    recording: Recording,
    seed: int,
    workers: Workers,
    detector: Any = "ig-dnn",
    samples: int | None = None,
    pfa: float = 0.01,
) -> Model:
    """Fit on the wholly busy blocks and half of the wholly idle ones, and calibrate on the rest."""
    if recording.labels is None:
        raise ValueError(f"{recording.name}: it has no annotations to learn from")
    pfa = checked("pfa", pfa, Rate)
    with naming("detector"):
        detector = to_detector(detector)
        if detector is not detector.base or not detector.classifier:
            raise ValueError(
                f"{detector.label} has nothing to learn from labels; pass it to scan as it is"
            )
    blocks = blocks_for(recording, samples, detector)
    share = recording.labelled_share(blocks.samples)
    busy = np.flatnonzero(blocks.live & (share == 1))
    idle = np.flatnonzero(blocks.live & (share == 0))
    if min(len(busy), len(idle) // 2) < LEAST_QUIET:
        raise ValueError(
            f"{recording.name}: {len(busy)} busy and {len(idle)} idle blocks are too few to learn "
            f"from; it takes {LEAST_QUIET} and {2 * LEAST_QUIET}. Use fewer samples for each block"
        )
    levels = blocks.levels(blocks.live & (share == 0))

    def batches(indices: Int, most: int = _MOST_BLOCKS) -> Batches:
        chosen = np.isin(np.arange(blocks.count), indices[:: 1 + len(indices) // most])
        return blocks.batches(levels, chosen)

    model = _untrained(detector, blocks)
    workers.keys(model)  # checks the user's own stages
    arrivals = all_arrive(model)
    streams = Streams(seed).child("labels")
    with one_thread():
        references = fitting.learn_references(
            arrivals, batches(idle[::2], fitting.REFERENCE_TRIALS)
        )
        examples = (batches(idle[::2]), batches(busy))
        fits = fitting.learn_classifiers(arrivals, references, *examples, streams, workers.device)
        model = replace(model, fits=fits)
        scores = scores_by_count(model.scorer, arrivals, batches(idle[1::2]))[model.users]
    return replace(model, calibrations={model.users: Calibration.holding(pfa, scores, scores)})
