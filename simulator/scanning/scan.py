"""`scan`: decide on each block of a recording, with a threshold set on its real noise."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from simulator.core.arrays import Bool, Real
from simulator.core.devices import one_thread
from simulator.core.randomness import Streams
from simulator.core.validation import Rate, checked, naming
from simulator.detectors import Memory, Model
from simulator.detectors.calibration import Calibration
from simulator.detectors.memory import weights_from
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Evidence
from simulator.learning.thresholds import scores_by_count
from simulator.learning.workers import Workers
from simulator.recordings import Recording, read
from simulator.scanning.blocks import LEAST_QUIET, Blocks, Levels
from simulator.scanning.findings import Scan
from simulator.scanning.learning import (
    all_arrive,
    blocks_for,
    fitted,
    with_own_levels,
    with_own_reference,
)
from simulator.scenario.fields import to_detector

_HOLD_OUT_EVERY = 4


def scan(
    recording: Any,
    samples: int | None = None,
    pfa: float = 0.01,
    detector: Any = "energy",
    noise: Any = None,
    seed: int = 0,
) -> Scan:
    """Decide on each block of a recording, with a threshold that is set on its real noise.

    Args:
        recording: A `Recording`, a path, or a list of them as cooperating users.
        samples: The length of a block. By default that is a trained model's own, or else 1024.
        pfa: The false-alarm probability to hold. A frozen model or a fixed threshold keeps its own.
        detector: Any detector, its name, or a trained model.
        noise: A stretch that is known to be quiet, of this file or of another made with the same
            gain. Without it the recording's own floor counts as quiet, so a signal that never
            stops stays unseen.
        seed: Fixes the training of a learned detector.

    Example:
        >>> iq = np.random.default_rng(0).normal(size=400_000).view(complex)
        >>> iq[100_000:150_000] += 2
        >>> bool(scan(iq, samples=1000).decision[100:150].all())
        True
    """
    recording = read(recording)
    pfa = checked("pfa", pfa, Rate)
    with naming("detector"):
        detector = to_detector(detector)
    blocks = blocks_for(recording, samples, detector)
    noise = recording[noise] if isinstance(noise, slice) else noise
    source, quiet, held_out = _quiet_blocks(blocks, None if noise is None else read(noise))
    if detector.base.features.needs_full_rank:
        source.require_distinct_channels(quiet)
    levels = source.levels(quiet)
    with one_thread():
        model = fitted(detector, blocks, pfa, Streams(seed), Workers())
        if model.is_frozen:
            scores = _scores(model, blocks, levels)
        else:
            model = with_own_levels(model, source.observations(levels, quiet), pfa)
            model, quiet = with_own_reference(model, source, quiet, levels)
            model, scores = _calibrated(model, blocks, source, quiet, levels, pfa)
    decision = Evidence.of(scores, model.final_calibration).verdicts(Streams(seed).rng).nominal
    return Scan(
        recording,
        model,
        scores,
        decision,
        held_out,
        quiet_blocks=int(quiet.sum()),
        supported_pfa=np.nan
        if model.is_frozen or _is_fixed(model)
        else max(pfa, 1 / (int(quiet.sum()) + 1)),
        confirmed=noise is not None,
    )


def _is_fixed(model: Model) -> bool:
    """Whether a given local threshold decides, whatever the noise."""
    return model.scorer.sender.quantizer.fixed_threshold is not None and not model.detector.memory


def _quiet_blocks(blocks: Blocks, noise: Recording | None) -> tuple[Blocks, Bool, Bool]:
    """Where to calibrate, on which blocks, and which of the scanned ones may measure Pfa."""
    recording = blocks.recording
    index = np.arange(blocks.count)
    if noise is None:
        # Held out by position, not by level, or the false alarms would all be among them.
        held_out = index % _HOLD_OUT_EVERY == 0
        source = blocks
        quiet = blocks.quiet()
        if (quiet & ~held_out).sum() < LEAST_QUIET:
            held_out[:] = False
        quiet &= ~held_out
    else:
        if noise.channels != recording.channels:
            raise ValueError(
                f"noise: has {noise.channels} channels, and the recording {recording.channels}"
            )
        if len({noise.sample_rate_hz, recording.sample_rate_hz} - {None}) > 1:
            raise ValueError("noise: its sample rate differs from the recording's")
        _require_quiet(len(noise) // blocks.samples, blocks.samples)
        source = Blocks(noise, blocks.samples)
        quiet = source.live & (noise.labelled_share(blocks.samples) == 0)
        starts = recording.start + index * blocks.samples
        _doubt_bursts(source.powers[quiet].sum(axis=1))
        same = noise.source is recording.source or (
            bool(noise.files) and noise.files == recording.files
        )
        held_out = ~(same & (starts < noise.stop) & (starts + blocks.samples > noise.start))
    _require_quiet(int(quiet.sum()), blocks.samples)
    return source, quiet, held_out


def _doubt_bursts(levels: Real) -> None:
    if len(levels) and (loud := np.mean(levels > 10 * np.quantile(levels, 0.1))) > 0.02:
        message = f"noise: {loud:.0%} of its blocks stand 10 dB above the rest. Is it really quiet?"
        warnings.warn(message, stacklevel=4)


def _require_quiet(count: int, samples: int) -> None:
    if count < LEAST_QUIET:
        raise ValueError(
            f"noise: {count} quiet blocks of {samples:,} samples cannot set a threshold; it "
            f"takes {LEAST_QUIET}. Name a longer quiet stretch, or use shorter blocks"
        )


def _scores(model: Model, blocks: Blocks, levels: Levels) -> Real:
    """Each block's score, and NaN where a receiver dropped out."""
    scores = np.full(blocks.count, np.nan)
    scores[blocks.live] = model.follow(blocks.observations(levels, blocks.live, calm_ringing=True))
    return scores


def _holding(model: Model, pfa: float, idle: Real) -> Calibration:
    """The single-frame threshold for these idle scores."""
    fixed = model.scorer.sender.quantizer.fixed_threshold
    if fixed is not None:
        return Calibration.fixed(fixed, idle)
    calibration = Calibration.holding(pfa, idle, idle)
    model.base.features.require_threshold(calibration.threshold)
    return calibration


def _with_memory(
    model: Model,
    memory: Memory,
    blocks: Blocks,
    source: Blocks,
    quiet: Bool,
    levels: Levels,
    pfa: float,
) -> Model:
    """A memory learns on top of a single-frame detector that is already calibrated."""
    idle = scores_by_count(model.scorer, all_arrive(model), source.batches(levels, quiet))
    model = replace(model, calibrations={model.users: _holding(model, pfa, idle[model.users])})
    if memory.supervised:
        return model
    held = map(Reception, source.observations(levels, quiet))
    consecutive = map(Reception, blocks.observations(levels, blocks.live, calm_ringing=True))
    return replace(model, memory_weights=weights_from(memory, model.scorer, pfa, held, consecutive))


def _calibrated(
    model: Model, blocks: Blocks, source: Blocks, quiet: Bool, levels: Levels, pfa: float
) -> tuple[Model, Real]:
    """The model with its threshold on the quiet blocks of `source`, and the scores of `blocks`."""
    memory = model.detector.memory
    # Scores need some calibration to be there. The one that counts is read off them afterwards.
    provisional = {model.users: Calibration.fixed(0, np.zeros(1))}
    model = replace(model, calibrations=provisional, conditions="", memory_calibration=None)
    if memory:
        model = _with_memory(model, memory, blocks, source, quiet, levels, pfa)
    scores = _scores(model, blocks, levels)
    idle = (scores if source is blocks else _scores(model, source, levels))[quiet]
    if memory:
        return replace(model, memory_calibration=Calibration.holding(pfa, idle, idle)), scores
    return replace(model, calibrations={model.users: _holding(model, pfa, idle)}), scores
