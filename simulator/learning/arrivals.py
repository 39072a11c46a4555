"""Reports to learn from, for each count of them that can arrive."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from simulator.core.arrays import Array, Int
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Detector
from simulator.detectors.observation import Observation
from simulator.detectors.reception import Reception, Reporting
from simulator.detectors.scoring import receive
from simulator.network.faults import Faults
from simulator.sampling.sampler import Sampler

Batches: TypeAlias = Iterable[tuple[Observation, Streams]]
"""Independent trials, simulated or recorded, each batch with streams for its other draws."""


def simulated(sampler: Sampler, trials: int) -> Batches:
    title = "Training" if sampler.purpose == "fit" else "Calibrating"
    return progress(sampler.trials(trials), -(-trials // sampler.chunk), title)


@dataclass(frozen=True)
class Arrivals:
    """Every trial serves every count, with the reports of so many of its users."""

    detector: Detector
    faults: Faults
    counts: list[int]

    def of(self, batches: Batches, local_threshold: float = 0.0) -> Iterator[tuple[int, Array]]:
        """(count, reports) for each batch and count."""
        features = self.detector.features
        for observation, streams in batches:
            received = receive(features, self._reception(observation, streams), local_threshold)
            for count, senders in self._senders(streams, len(observation)):
                if senders is not None:
                    yield count, features.report.select(received.values, senders)
                else:
                    yield from ((count, group.arrived) for group in features.groups(received))

    def _reception(self, observation: Observation, streams: Streams) -> Reception:
        """One threshold must hold over all losses. One for each count needs none drawn."""
        if self.detector.has_one_threshold(self.faults):
            return Reporting(self.faults).of_trials(observation, streams)
        return Reception(observation)

    def _senders(self, streams: Streams, trials: int) -> Iterator[tuple[int, Int | None]]:
        """For each count, who sends in each trial, in the users' order. None is everybody."""
        users = self.faults.users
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
        if not self.faults.favours_some:
            return {}
        return self.faults.usual_senders(Streams(0).child("usual senders"), self.counts)
