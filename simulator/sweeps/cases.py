"""The units of a sweep, and running them through the store and the workers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from simulator.core.identity import Fingerprints
from simulator.core.progress import progress
from simulator.detectors import Model
from simulator.scenario import Scenario
from simulator.store import Store
from simulator.workers import run_all


@dataclass(frozen=True)
class Case:
    """One point of the grid, in one repeat and one drop."""

    scenario: Scenario
    model: Model
    seed: int
    drop: int


@dataclass(frozen=True)
class Job:
    """Work that gives one JSON value for each key."""

    keys: list[str]
    compute: Callable[[list[int]], list[Any]]
    """Gets the places in `keys` that the store does not have."""
    deliver: Callable[[int, Any], None]


@dataclass(frozen=True)
class Workplace:
    jobs: Any
    store: Store
    device: str
    identify: Fingerprints

    def finish(self, work: Iterable[Job], total: int) -> None:
        """Deliver every job's values, from the store or computed and then stored."""
        pending: deque[tuple[Job, list[int], list[Any]]] = deque()

        def tasks() -> Iterator[Callable[[], list[Any]]]:
            # joblib pulls this from another thread, so delivering is left to the loop below.
            for job in work:
                stored = [self.store.get(key) for key in job.keys]
                missing = [place for place, value in enumerate(stored) if value is None]
                pending.append((job, missing, stored))
                yield partial(job.compute, missing) if missing else list

        for computed in progress(run_all(tasks(), self.jobs), total, "Sweeping"):
            job, missing, values = pending.popleft()
            for place, value in zip(missing, computed, strict=True):
                values[place] = value
                self.store.put(job.keys[place], value)
            for place, value in enumerate(values):
                job.deliver(place, value)
