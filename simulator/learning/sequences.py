"""Train a classifier of several frames on labelled stretches of a run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simulator.core.arrays import Bool, Int, Real, Weights
from simulator.core.models import is_built_in, tagged
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.fitted import checked_scorer, some_rows, trained_weights
from simulator.detectors.reception import Reception
from simulator.detectors.rows import require_independent_rows
from simulator.events.clock import Timetable
from simulator.events.log import Log
from simulator.events.perfect import perfect_engine
from simulator.events.setup import Setup
from simulator.learning import fitting
from simulator.sampling.sampler import Sampler

_SEQUENCES_IN_A_STRETCH = 20
_LEAST_OF_EACH = 20
_USUAL_VALUES = 2**25
_USUAL_TRIALS = 10_000


def cut(inputs: Real, busy: Bool, counts: Bool, frames: int) -> tuple[Real, Bool]:
    """One channel's decided frames as sequences that do not overlap, with each last frame's state.

    A sequence is kept if its last frame `counts`.
    """
    decided = np.flatnonzero(~np.isnan(inputs.reshape(len(inputs), -1)[:, 0]))
    places = decided[: len(decided) // frames * frames].reshape(-1, frames)
    places = places[counts[places[:, -1]]]
    return inputs[places], busy[places[:, -1]]


def learn_sequences(
    memory: Any, parts: Iterable[tuple[Real, Bool]], streams: Streams, device: str, source: str
) -> Weights:
    """The weights of the memory's classifier. `source` names where the sequences come from."""
    sequences, busy = map(np.concatenate, zip(*parts, strict=True))
    if min(busy.sum(), (~busy).sum()) < _LEAST_OF_EACH:
        raise ValueError(
            f"{source}: {busy.sum()} sequences of {memory.frames} frames end busy and "
            f"{(~busy).sum()} idle, but training takes {_LEAST_OF_EACH} of each"
        )
    classifier = memory.supervised
    weights = trained_weights(classifier, sequences, busy, streams.rng("classifier"), device)
    if not is_built_in(classifier):
        score = checked_scorer(classifier, weights)
        require_independent_rows("classifier", score, some_rows(sequences))
    return weights


@tagged("learning.SequenceTask")
@dataclass(frozen=True, eq=False)
class SequenceTask:
    """Each stretch has one SNR from the training span. The policy is told the truth."""

    model: Model
    setup: Setup
    """At any level."""
    span_db: tuple[float, float] | None
    streams: Streams
    device: str

    def __call__(self) -> Model:
        memory = self.model.detector.memory
        streams = self.streams.child("sequences")
        weights = learn_sequences(memory, self._parts(streams), streams, self.device, "traffic")
        return replace(self.model, memory_weights=weights)

    @property
    def _memory(self) -> Any:
        return self.model.detector.memory

    def _parts(self, streams: Streams) -> Iterator[tuple[Real, Bool]]:
        schedule = self.setup.schedule
        stretch = _SEQUENCES_IN_A_STRETCH * self._memory.frames * schedule.channels
        count = math.ceil(self._sequences() * self._memory.frames / stretch)
        timetables, sensed, busy = self._perfect_run(count * stretch, streams)
        levels_db = streams.rng("snr").uniform(*self._span_db(), count).tolist()
        for index, snr_db in enumerate(progress(levels_db, count, "Training")):
            frames = np.arange(index * stretch, (index + 1) * stretch)
            for channel, timetable in enumerate(timetables):
                here = frames[sensed[frames] == channel]
                if len(here):
                    own = streams.child(index, channel)
                    inputs, is_whole = self._observe(timetable, here, snr_db, own)
                    yield cut(inputs, busy[here], is_whole, self._memory.frames)

    def _perfect_run(self, frames: int, streams: Streams) -> tuple[list[Timetable], Int, Bool]:
        """Each channel's timetable, and each frame's channel with its state when sensing ends."""
        setup = replace(self.setup, world=fitting.spanning(self.setup.world, (0, 0)))
        engine = perfect_engine(setup, frames, streams)
        log = Log(setup, frames, has_users=False)
        engine.run([log])
        return engine.air.by_channel, log.groups["channel"][:, 0], log.groups["busy"][:, 0]

    def _observe(
        self, timetable: Timetable, frames: Int, snr_db: float, streams: Streams
    ) -> tuple[Real, Bool]:
        """The inputs of those frames, and whether each had no switch in its window."""
        world = fitting.spanning(self.setup.world, (snr_db, snr_db))
        sampler = Sampler(world, self.model.base.needs, streams, "fit", self.device)
        schedule = self.setup.schedule
        reporting = self.setup.reporting.fresh()
        inputs = []
        is_whole = np.ones(len(frames), bool)
        for first in range(0, len(frames), sampler.chunk):
            starts = frames[first : first + sampler.chunk] * schedule.frame_ticks
            activity = timetable.activity(starts, schedule.sensing_s, self.model.samples)
            is_whole[first + activity.switching] = False
            own = streams.child(first)
            delivery = reporting.faults.draw_independent(own, len(starts))
            seen = sampler.observe(first, activity)
            reception = Reception(seen, delivery, reporting.falsifiers, own, activity.start_s)
            inputs.append(self.model.scorer.inputs(reception))
        return np.concatenate(inputs), is_whole

    def _span_db(self) -> tuple[float, float]:
        if self.span_db:
            return self.span_db
        return fitting.default_span_db(self.setup.world, self.model.base)

    def _sequences(self) -> int:
        memory = self._memory
        shape = (1, memory.frames, *self.model.fits[self.model.users].scaling["shape"])
        is_cheap = self.setup.world.has_shortcut(self.model.base.needs)
        affordable = min(_USUAL_TRIALS if is_cheap else 1000, _USUAL_VALUES // math.prod(shape))
        trials = memory.trials or min(max(affordable, 100), memory.supervised.most_trials)
        fitting.require_room(np.broadcast_to(0, shape), 2 * trials)
        return 2 * trials
