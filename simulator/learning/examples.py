"""Train on labelled trials that are given, not simulated."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from simulator.core.arrays import Array, Bool, Int
from simulator.core.devices import one_thread, scoring_on
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.calibration import Calibration, Target
from simulator.detectors.memory import weights_from
from simulator.detectors.observation import Observation
from simulator.detectors.reception import Reception, Reporting
from simulator.learning import fitting, senders, sequences
from simulator.learning.arrivals import Arrivals, Batches
from simulator.learning.memories import independent_scores
from simulator.learning.thresholds import Calibrator
from simulator.learning.training import warn_of_doubts
from simulator.learning.workers import Workers

_PIECE_VALUES = 2**19
_LEAST_TO_FIT = 20
_LEAST_EVENTS = 5
_CALIBRATION_SHARE = 0.4


def train_on_trials(
    model: Model,
    reporting: Reporting,
    target: Target,
    trials: Callable[[str, bool], Batches],
    streams: Streams,
    workers: Workers,
) -> Model:
    """Fit on `trials("fit", busy)`, and set thresholds on `trials("calibrate", busy)`."""
    detector = model.base
    counts = detector.counts(reporting.faults)
    to_fit = partial(trials, "fit")
    workers.keys(model)  # checks the user's own stages
    with one_thread(), scoring_on(workers.device):
        if detector.untrained_local:
            local = senders.learn_local(detector.untrained_local, to_fit, streams, workers.device)
            model = replace(model, sender_weights=local)
        design = (reporting.faults, senders.design_pfa(target), to_fit, streams)
        codebook = senders.learn_codebook(model, *design)
        model = replace(model, sender_weights=model.sender_weights | codebook)
        workers.keys(model)
        arrivals = Arrivals.at(
            model, reporting, [model.users] if detector.takes_any_users else counts
        )
        references = fitting.learn_references(arrivals, fitting.first_few(to_fit(False)))
        fits = fitting.learn_classifiers(arrivals, references, to_fit, streams, workers.device)
        model = replace(model, fits=fits)
        warn_of_doubts([model])
        return Calibrator(
            model, reporting, counts, target, partial(trials, "calibrate")
        ).calibrated()


@dataclass(frozen=True)
class Examples:
    """The user's own windows, (trials, users, samples), and whether each is busy."""

    iq: Array
    busy: Bool
    streams: Streams

    @classmethod
    def of(cls, data: Any, model: Model, streams: Streams) -> Examples:
        """From a pair of arrays or a data set, once they are known to suit the model."""
        try:
            iq, busy = (data["iq"], data["busy"]) if hasattr(data, "keys") else data
            iq = np.asarray(iq)
            busy = np.asarray(busy)
        except KeyError, TypeError, ValueError:
            raise ValueError("must be a pair (iq, busy), or a data set in memory") from None
        if iq.shape[1:] != (model.users, model.samples):
            raise ValueError(
                f"iq must have shape (trials, {model.users}, {model.samples}), as the scenario's "
                f"users and samples say, not {iq.shape}"
            )
        if iq.dtype.kind not in "iufc" or np.iscomplexobj(iq) == model.real_samples:
            kind = "real" if model.real_samples else "complex"
            raise ValueError(
                f"iq must be {kind}, as the scenario's real_samples says, not {iq.dtype}"
            )
        if busy.shape != iq.shape[:1] or not np.isin(busy, (0, 1)).all():
            raise ValueError(f"busy must be True or False for each of the {len(iq)} trials")
        return cls(iq, busy.astype(bool), streams)

    def train(self, model: Model, reporting: Reporting, target: Target, workers: Workers) -> Model:
        """A detector with a memory takes the rows as consecutive frames of one channel."""
        memory = model.detector.memory
        needs_runs = bool(memory and not memory.calibrates_itself)
        calibrates = self._split(model, target, in_time=needs_runs)

        def trials(purpose: str, busy: bool) -> Batches:
            rows = (self.busy == busy) & (calibrates == (purpose == "calibrate"))
            return self._batches(np.flatnonzero(rows), purpose, busy)

        single_frame = replace(model, detector=model.base) if needs_runs else model
        trained = train_on_trials(single_frame, reporting, target, trials, self.streams, workers)
        if not needs_runs:
            return trained
        with one_thread(), scoring_on(workers.device):
            trained = replace(trained, detector=model.detector)
            return self._with_memory(trained, reporting, target, calibrates, workers.device)

    def _split(self, model: Model, target: Target, in_time: bool) -> Bool:
        """Which rows set the threshold. No fit sees them."""
        learns = model.base.has_fit or not model.is_sender_ready or in_time
        share = _CALIBRATION_SHARE if learns else 1
        if in_time:
            calibrates = np.arange(len(self.busy)) >= (1 - share) * len(self.busy)
        else:
            calibrates = np.zeros(len(self.busy), bool)
            for busy in {False, target.is_busy}:
                rows = self.streams.rng("split", busy).permutation(
                    np.flatnonzero(self.busy == busy)
                )
                calibrates[rows[: round(share * len(rows))]] = True
        held = np.count_nonzero(calibrates & (self.busy == target.is_busy))
        if held * target.rarer < _LEAST_EVENTS:
            state = "busy" if target.is_busy else "idle"
            raise ValueError(
                f"data: {held} {state} trials are left to set a threshold, but {target.name}="
                f"{target.rate:g} takes {np.ceil(_LEAST_EVENTS / target.rarer):,.0f}. Give more"
            )
        to_fit = [np.count_nonzero(~calibrates & (self.busy == busy)) for busy in (True, False)]
        needs_busy = model.base.classifier or not model.is_sender_ready
        if learns and min(to_fit if needs_busy else to_fit[1:]) < _LEAST_TO_FIT:
            raise ValueError(
                f"data: {to_fit[0]} busy and {to_fit[1]} idle trials are left to fit on, but that "
                f"takes {_LEAST_TO_FIT} of each"
            )
        return calibrates

    def _batches(self, rows: Int, *key: object) -> Iterator[tuple[Observation, Streams]]:
        step = max(1, _PIECE_VALUES // self.iq[0].size)
        kind = np.complex64 if np.iscomplexobj(self.iq) else np.float32
        for start in range(0, len(rows), step):
            piece = self.iq[rows[start : start + step]].astype(kind)
            if not np.isfinite(piece).all():
                raise ValueError("data: iq holds NaN or infinity")
            yield Observation.of(piece), self.streams.child(*key, start)

    def _frames(self, reporting: Reporting, chosen: Bool, name: str) -> Iterator[Reception]:
        reporting = reporting.fresh()
        for observation, streams in self._batches(np.flatnonzero(chosen), name):
            yield reporting.of_trials(observation, streams)

    def _with_memory(
        self, model: Model, reporting: Reporting, target: Target, calibrates: Bool, device: str
    ) -> Model:
        memory: Any = model.detector.memory
        frames = self._frames(reporting, ~calibrates, "memory")
        if memory.supervised:
            inputs = np.concatenate([model.scorer.inputs(reception) for reception in frames])
            busy = self.busy[~calibrates]
            part = sequences.cut(inputs, busy, np.ones(len(busy), bool), memory.frames)
            weights = sequences.learn_sequences(memory, [part], self.streams, device, "data")
        else:
            weights = weights_from(memory, model.scorer, target.rate, (), frames)
        model = replace(model, memory_weights=weights)
        if memory.supervised:
            warn_of_doubts([model])
        scores = model.follow_receptions(self._frames(reporting, calibrates, "threshold"))
        held = scores[(self.busy[calibrates] == target.is_busy) & ~np.isnan(scores)]
        independent = independent_scores(held, target.rate)
        calibration = Calibration.holding(target.rate, held, held, independent)
        return replace(model, memory_calibration=calibration)
