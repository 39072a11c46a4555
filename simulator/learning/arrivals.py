"""Reports to learn from, for each count of them that can arrive."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from simulator.core.arrays import Array, Int
from simulator.core.identity import fingerprint
from simulator.core.models import is_built_in
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Detector, Model
from simulator.detectors.observation import Observation
from simulator.detectors.quantizers import Sender
from simulator.detectors.reception import Reporting
from simulator.sampling.sampler import Sampler

type Batches = Iterable[tuple[Observation, Streams]]
"""Independent trials, simulated or recorded, each batch with streams for its other draws."""
_SMALL_BYTES = 2**15


def simulated(sampler: Sampler, trials: int) -> Batches:
    title = "Training" if sampler.purpose == "fit" else "Calibrating"
    batches: Batches = sampler.trials(trials)
    is_idle = not (sampler.world.propagation or sampler.world.primary)
    if sampler.need == "samples" and is_idle and is_built_in(sampler.world):
        batches = _remembering(batches, fingerprint(sampler))
    return progress(batches, -(-trials // sampler.chunk), title)


def _remembering(batches: Batches, key: str) -> Batches:
    """Many trainings have the same idle trials, whose reports can cost far more than they do."""
    for chunk, (observation, streams) in enumerate(batches):
        shelf = _shelf(key, chunk, len(observation))
        yield observation.sharing(shelf), streams
        shelf.update(observation.small_results(_SMALL_BYTES))


@lru_cache(maxsize=1024)
def _shelf(*key: Hashable) -> dict[Hashable, Array]:
    return {}


@dataclass(frozen=True)
class Arrivals:
    """Every trial serves every count, with the reports of so many of its users."""

    detector: Detector
    sender: Sender
    reporting: Reporting
    counts: list[int]

    @classmethod
    def at(cls, model: Model, reporting: Reporting, counts: list[int]) -> Arrivals:
        """Of what this model's users send."""
        return cls(model.base, model.scorer.sender, reporting, counts)

    def of(self, batches: Batches, local_threshold: float = 0.0) -> Iterator[tuple[int, Any]]:
        """(count, reports) for each batch and count."""
        features = self.detector.features
        reporting = self.reporting.fresh()
        for observation, streams in batches:
            reception = reporting.of_trials(observation, streams)
            # One threshold must hold over all losses. One for each count needs none drawn.
            if not self.detector.has_one_threshold(reporting.faults):
                reception = replace(reception, delivery=replace(reception.delivery, arrived=None))
            received = self.sender.receive(reception, local_threshold)
            for count, senders in self._senders(streams, len(observation)):
                if senders is not None:
                    yield count, self.sender.report.select(received.values, senders)
                else:
                    yield from ((count, group.arrived) for group in features.groups(received))

    def _senders(self, streams: Streams, trials: int) -> Iterator[tuple[int, Int | None]]:
        """For each count, who sends in each trial, in the users' order. None is everybody."""
        users = self.reporting.faults.users
        if self.counts == [users]:
            yield users, None
            return
        rng = streams.rng("senders")
        shuffled = rng.permuted(np.tile(np.arange(users, dtype=np.int16), (trials, 1)), axis=1)
        for count in self.counts:
            if count == users:
                yield count, None
            elif self._usual_senders:
                yield count, rng.choice(self._usual_senders[count], trials)
            else:
                yield count, np.sort(shuffled[:, :count])

    @cached_property
    def _usual_senders(self) -> dict[int, Int]:
        if not self.reporting.faults.favours_some:
            return {}
        return self.reporting.faults.usual_senders(Streams(0).child("usual senders"), self.counts)
