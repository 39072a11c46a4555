"""`scan`: decide on each block of a recording, with a threshold set on its real noise."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from simulator import training
from simulator.core.arrays import Bool, Real
from simulator.core.devices import one_thread
from simulator.core.models import Count, Rate, checked
from simulator.core.randomness import Streams
from simulator.detectors import Model, Reputation, Tracked, fusion, markov
from simulator.detectors.calibration import Calibration
from simulator.detectors.trained import Evidence
from simulator.detectors.voting import Votes
from simulator.recordings import Recording, read
from simulator.scanning.blocks import LEAST_QUIET, Blocks
from simulator.scanning.findings import Scan
from simulator.scenario import Scenario, to_detector

DEFAULT_SAMPLES = 1024
_HOLD_OUT_EVERY = 4
_LEAST_FOR_REFERENCE, _MOST_FOR_REFERENCE = 128, 256


def scan(
    recording: Any,
    samples: int | None = None,
    pfa: float = 0.01,
    detector: Any = "energy",
    noise: Any = None,
    seed: int = 0,
) -> Scan:
    """Busy or idle for each block of `samples`: by default a trained model's own, else 1024.

    `recording` is a `Recording`, a path, or a list of them as cooperating users. `noise` is a
    stretch that is known to be quiet, of this file or another made with the same gain. Without
    it the recording's own floor counts as quiet, so a signal that never stops stays unseen.
    """
    recording, pfa = read(recording), checked("pfa", pfa, Rate)
    samples = block_size(samples, detector)
    blocks = Blocks(recording, samples)
    scenario = scenario_for(blocks, detector=detector)
    noise = recording[noise] if isinstance(noise, slice) else noise
    source, quiet, held_out = _quiet_blocks(blocks, None if noise is None else read(noise))
    level, ring_limit = source.noise_power(quiet), source.near_dc_power(quiet)
    with one_thread():
        model = scenario.detector
        if not isinstance(model, Model) or not (model.is_frozen or model.base.classifier):
            model = training.fit(scenario, seed)
        if not model.is_frozen:
            model, quiet = _with_own_reference(model, source, quiet, level)
        model, scores = _calibrated(model, blocks, source, quiet, level, ring_limit, pfa)
    calibration = model.final_calibration
    decision = Evidence(scores, [(calibration, slice(None))]).verdicts(Streams(seed).rng)[1]
    return Scan(
        recording,
        model,
        scores,
        decision,
        held_out,
        quiet_blocks=int(quiet.sum()),
        supported_pfa=np.nan if model.is_frozen else max(pfa, 1 / (int(quiet.sum()) + 1)),
        confirmed=noise is not None,
    )


def block_size(samples: int | None, detector: Any) -> int:
    usual = getattr(to_detector(detector), "samples", DEFAULT_SAMPLES)
    return usual if samples is None else checked("samples", samples, Count)


def scenario_for(blocks: Blocks, **fields: Any) -> Scenario:
    """A scenario of the recording's sizes, which checks the detector and can train it."""
    sizes: dict[str, Any] = {
        "users": blocks.recording.channels,
        "samples": blocks.samples,
        "real_samples": blocks.real,
    }
    return Scenario(**sizes, frame_s=blocks.samples / 1e6, **fields)


def _quiet_blocks(blocks: Blocks, noise: Recording | None) -> tuple[Blocks, Bool, Bool]:
    """Where to calibrate, on which blocks, and which of the scanned ones may measure Pfa."""
    recording, index = blocks.recording, np.arange(blocks.count)
    if noise is None:
        # Held out by position, not by level, or the false alarms would all be among them.
        source, quiet, held_out = blocks, blocks.quiet(), index % _HOLD_OUT_EVERY == 0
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


def _with_own_reference(
    model: Model, source: Blocks, quiet: Bool, level: Real
) -> tuple[Model, Bool]:
    """Measure from this noise, not the simulated one, where there are blocks to spare."""
    fit, stage = model.fits.get(model.users), model.base.features
    if fit is None or fit.reference is None or quiet.sum() < _LEAST_FOR_REFERENCE:
        return model, quiet
    spared = np.zeros_like(quiet)
    spared[np.flatnonzero(quiet)[::4][:_MOST_FOR_REFERENCE]] = True
    reports = np.concatenate(
        [fusion.reported(stage, seen) for seen in source.observations(level, spared)]
    )
    fit = dataclasses.replace(fit, reference=stage.reference(reports))
    return dataclasses.replace(model, fits={model.users: fit}), quiet & ~spared


def _calibrated(
    model: Model,
    blocks: Blocks,
    source: Blocks,
    quiet: Bool,
    level: Real,
    ring_limit: Any,
    pfa: float,
) -> tuple[Model, Real]:
    """The model with its threshold, and each block's score: NaN where a receiver dropped out."""

    def scores_of(judge: Model, some: Blocks) -> Real:
        scores = np.full(some.count, np.nan)
        scores[some.live] = judge.follow(some.observations(level, some.live, ring_limit))
        return scores

    def with_quiet(judge: Model) -> tuple[Real, Calibration]:
        scores = scores_of(judge, blocks)
        idle = (scores if source is blocks else scores_of(judge, source))[quiet]
        return scores, Calibration.holding(pfa, idle, idle)

    if model.is_frozen:
        return model, scores_of(model, blocks)
    users, stage = model.users, model.base.features
    model = dataclasses.replace(model, rhythm=None, tracked=None, conditions="")
    if isinstance(stage, Votes):
        sizes = (
            range(stage.least_users, users + 1)
            if isinstance(model.detector, Reputation)
            else [users]
        )
        tallies = {n: stage.score(source.powers[quiet, :n] / level[:n], None) for n in sizes}
        calibrations = {n: Calibration.holding(pfa, idle, idle) for n, idle in tallies.items()}
    else:
        calibrations = {users: Calibration.fixed(0, np.zeros(1))}
    scores, calibration = with_quiet(dataclasses.replace(model, calibrations=calibrations))
    model = dataclasses.replace(model, calibrations=calibrations | {users: calibration})
    if isinstance(model.detector, Tracked):
        deflections = model.deflections(Evidence(scores, [(calibration, blocks.live.nonzero()[0])]))
        model = dataclasses.replace(model, rhythm=markov.fit(deflections[None]))
        scores, calibration = with_quiet(model)
        model = dataclasses.replace(model, tracked=calibration)
    return model, scores
