"""A detector's verdict on each block, with a threshold that is set on the real noise."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Bool, Real
from simulator.core.devices import one_thread
from simulator.core.randomness import Streams
from simulator.detectors import Memory, Model
from simulator.detectors.calibration import Calibration
from simulator.detectors.memory import AnyDetector, weights_from
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Evidence
from simulator.learning.thresholds import scores_by_count
from simulator.learning.workers import Workers
from simulator.scanning.blocks import LEAST_QUIET, Blocks, Levels
from simulator.scanning.learning import all_arrive, fitted, with_own_levels, with_own_reference

_HOLD_OUT_EVERY = 4


@dataclass(frozen=True, eq=False)
class Verdicts:
    """One for each block. Without a `model`, the emissions decided."""

    decision: Bool
    decided: Bool
    score: Real
    held_out: Bool
    """The blocks that could not have set the threshold."""
    model: Model | None = None
    quiet_blocks: int = 0
    supported_pfa: float = np.nan

    @classmethod
    def of_emissions(cls, busy: Bool, decided: Bool) -> Verdicts:
        unscored = np.broadcast_to(np.nan, len(busy))
        return cls(busy & decided, decided, unscored, np.ones(len(busy), bool))

    @property
    def threshold(self) -> float:
        return self.model.threshold if self.model else np.nan


class Quiet(NamedTuple):
    """Where to calibrate, on which blocks, and which of the scanned ones may measure Pfa."""

    source: Blocks
    chosen: Bool
    held_out: Bool


def own_quiet(blocks: Blocks, idle: Bool, has_strong_line: bool) -> Quiet | None:
    """Among the blocks without an emission, or None if those are too few."""
    # Held out by position, not by level, or the false alarms would all be among them.
    held_out = np.zeros(blocks.count, bool)
    held_out[::_HOLD_OUT_EVERY] = True
    # A strong line's fading is part of the floor, so its lowest level is not the only quiet one.
    quiet = idle & blocks.live if has_strong_line else blocks.quiet(idle & blocks.live)
    if (quiet & ~held_out).sum() < LEAST_QUIET:
        held_out[:] = False
    return Quiet(blocks, quiet & ~held_out, held_out) if quiet.sum() >= LEAST_QUIET else None


def named_quiet(source: Blocks, unlabelled: Bool, held_out: Bool) -> Quiet:
    """The blocks of a recording that the user knows to be quiet."""
    quiet = source.live & unlabelled
    require_quiet(int(quiet.sum()), source.samples)
    levels = source.powers[quiet].sum(axis=1)
    if (loud := np.mean(levels > 10 * np.quantile(levels, 0.1))) > 0.02:
        message = f"noise: {loud:.0%} of its blocks stand 10 dB above the rest. Is it really quiet?"
        warnings.warn(message, stacklevel=6)
    return Quiet(source, quiet, held_out)


def require_quiet(count: int, samples: int) -> None:
    if count < LEAST_QUIET:
        raise ValueError(
            f"noise: {count} quiet blocks of {samples:,} samples cannot set a threshold; it "
            f"takes {LEAST_QUIET}. Name a longer quiet stretch, or use shorter blocks"
        )


def detect(
    blocks: Blocks, quiet: Quiet, detector: AnyDetector | Model, pfa: float, seed: int
) -> Verdicts:
    source, chosen, held_out = quiet
    if detector.base.features.needs_full_rank:
        source.require_distinct_channels(chosen)
    levels = source.levels(chosen)
    with one_thread():
        model = fitted(detector, blocks, pfa, Streams(seed), Workers())
        if model.is_frozen:
            scores = _scores(model, blocks, levels)
        else:
            model = with_own_levels(model, source.observations(levels, chosen), pfa)
            model, chosen = with_own_reference(model, source, chosen, levels)
            model, scores = _calibrated(model, blocks, source, chosen, levels, pfa)
    decision = Evidence.of(scores, model.final_calibration).verdicts(Streams(seed).rng).nominal
    count = int(chosen.sum())
    supported = np.nan if model.is_frozen or _is_fixed(model) else max(pfa, 1 / (count + 1))
    return Verdicts(decision, ~np.isnan(scores), scores, held_out, model, count, supported)


def _is_fixed(model: Model) -> bool:
    """Whether a given local threshold decides, whatever the noise."""
    return model.scorer.sender.quantizer.fixed_threshold is not None and not model.detector.memory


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
