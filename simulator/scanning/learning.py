"""A detector for a recording: fitted in simulation, on its noise, or on its own labels."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from simulator import channels, noise, signals
from simulator.core.arrays import Bool, Int
from simulator.core.randomness import Streams
from simulator.core.ranges import Uniform
from simulator.core.validation import Count, Rate, checked, naming
from simulator.detectors import Model
from simulator.detectors.atsc import at_rate
from simulator.detectors.calibration import Target
from simulator.detectors.memory import AnyDetector
from simulator.detectors.observation import Observation
from simulator.detectors.reception import Reporting
from simulator.learning import fitting
from simulator.learning.arrivals import Arrivals, Batches
from simulator.learning.examples import train_on_trials
from simulator.learning.senders import SenderTask, codebook_for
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
_DEFLECTIONS = (0.5, 10)
"""Those of the default training span."""
_WIDTHS = [signals.OFDM(), signals.OFDM(used=16), signals.OFDM(used=4)]
_ANY_BAND = signals.Mix(
    (signals.Gaussian(), signals.OFDM(), *(signals.Shifted(x, Uniform(-0.5, 0.5)) for x in _WIDTHS))
)
"""For a detector that would otherwise learn to look only at the centre."""


def blocks_for(recording: Recording, samples: int | None, detector: AnyDetector | Model) -> Blocks:
    """The recording in blocks that the detector has agreed to."""
    if samples is None:
        samples = getattr(detector, "samples", DEFAULT_SAMPLES)
    blocks = Blocks(recording, checked("samples", samples, Count))
    setting = Setting(
        recording.channels, blocks.samples, blocks.real, recording.sample_rate_hz or 1
    )
    if detector.base.features.is_informed:
        raise ValueError(f"detector: {detector.label} needs SNRs, which a recording does not tell")
    setting.check(detector.base)
    setting.check(detector)
    return blocks


def _untrained(detector: AnyDetector, blocks: Blocks) -> Model:
    return Model(detector, blocks.recording.channels, blocks.samples, blocks.real)


def all_arrive(model: Model) -> Arrivals:
    return Arrivals.at(model, Reporting(RouteFaults.none(model.users)), [model.users])


def fitted(
    detector: AnyDetector | Model, blocks: Blocks, pfa: float, streams: Streams, workers: Workers
) -> Model:
    """A model with weights: its own, or from OFDM in white noise at the recording's sizes."""
    if isinstance(detector, Model):
        if detector.is_frozen or detector.has_weights:
            workers.keys(detector)  # checks the user's own stages
            return replace(detector, users=blocks.recording.channels)
        detector = detector.detector
    local = detector.base.untrained_local
    if local and local.features.is_for_one_signal:
        raise ValueError(
            f"detector: {detector.label} must learn its signal, so give its lengths, or train it "
            "first and pass the model"
        )
    if detector.memory and detector.memory.supervised:
        raise ValueError(
            f"detector: {detector.label} learns from a primary's traffic, so train it on a "
            "scenario first, and pass the model"
        )
    model = _untrained(detector, blocks)
    workers.keys(model)
    world = World(
        Frontend(model.users, model.samples, model.real_samples, noise.Gaussian()),
        Propagation(
            _ANY_BAND if (local or detector.base).features.surveys else signals.OFDM(),
            channels.AWGN(),
            sample_rate_hz=1e6,
        ),
        Strength(0.0),
    )
    faults = RouteFaults.none(model.users)
    model = replace(model, detector=model.base)
    settings = (None, streams, workers.device)
    if not model.is_sender_ready:
        sender_task = SenderTask(model, fitting.at_any_level(world), faults, pfa, *settings)
        model = workers.models([sender_task], "Training")[0] or model
    if model.base.has_fit:
        fit_task = fitting.FitTask.of(model, world, Reporting(faults), [model.users], *settings)
        model = workers.models([fit_task], "Training")[0] or model
    return replace(model, detector=detector)


def with_own_levels(model: Model, quiet: Iterable[Observation], pfa: float) -> Model:
    """Choose a quantizer's levels for this noise, and for signals that add to its statistics."""
    sender = model.scorer.sender
    if not sender.quantizer.learns:
        return model
    idle = np.vstack([sender.report.compute(observation) for observation in quiet])
    steps = np.geomspace(*_DEFLECTIONS, len(idle)) * idle.std() / np.sqrt(model.users)
    faults = RouteFaults.none(model.users)
    codebook = codebook_for(model, idle, (idle.T + steps).T, None, faults, pfa, Streams(0))
    return replace(model, sender_weights=model.sender_weights | codebook)


def with_own_reference(
    model: Model, source: Blocks, quiet: Bool, levels: Levels
) -> tuple[Model, Bool]:
    """Measure from this noise, not the simulated one, where there are quiet blocks to spare.

    Returns the model, and the quiet blocks that are left.
    """
    if not model.base.has_reference or quiet.sum() < _LEAST_FOR_REFERENCE:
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
        detector = at_rate(to_detector(detector), recording.sample_rate_hz or 1)
        if detector is not detector.base or not (detector.classifier or detector.untrained_local):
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

    def batches(indices: Int) -> Batches:
        chosen = np.isin(np.arange(blocks.count), indices[:: 1 + len(indices) // _MOST_BLOCKS])
        return blocks.batches(levels, chosen)

    def trials(purpose: str, is_busy: bool) -> Batches:
        if is_busy:
            return batches(busy)
        return batches(idle[1::2] if purpose == "calibrate" else idle[::2])

    model = _untrained(detector, blocks)
    reporting = Reporting(RouteFaults.none(model.users))
    streams = Streams(seed).child("labels")
    return train_on_trials(model, reporting, Target("pfa", pfa), trials, streams, workers)
