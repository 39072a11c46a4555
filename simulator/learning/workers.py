"""Where work is done, and how none is done twice."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

from simulator.checks import checking_keys
from simulator.core.devices import CPU, scoring_on
from simulator.core.identity import Fingerprints
from simulator.core.parallel import run_all
from simulator.core.progress import progress
from simulator.detectors import Model
from simulator.detectors.fitted import snapshot
from simulator.learning.store import Store

RECENT_MODELS: OrderedDict[str, Model] = OrderedDict()
"""The last models that this process trained, by key, so that a second call need not wait."""
_MOST_RECENT = 128


class ModelTask(Protocol):
    """A frozen spec of all that one stage of training depends on. Its key is its fingerprint."""

    @property
    def model(self) -> Model:
        """What the stage starts from."""

    def __call__(self) -> Model: ...


@dataclass(frozen=True)
class Job:
    """Work that gives one JSON value for each key."""

    keys: list[str]
    compute: Callable[[list[int]], list[Any]]
    """Gets the places in `keys` that the store does not have."""
    deliver: Callable[[int, Any], None]
    """Gets each place, with its value."""


@dataclass(frozen=True)
class Workers:
    """The processes, the device and the store of one call."""

    jobs: Any = 1
    store: Store = field(default_factory=Store)
    device: str = CPU
    keys: Fingerprints = field(default_factory=checking_keys)

    def models(self, tasks: Sequence[ModelTask | None], title: str) -> list[Model | None]:
        """Each task's result: remembered, stored, or else computed. None stays None."""
        keys = [self.keys(task) if task else "" for task in tasks]
        distinct = {key: task for key, task in zip(keys, tasks, strict=True) if task}
        found = {key: self._known(key, task) for key, task in distinct.items()}
        missing = [key for key, model in found.items() if model is None]
        made = self._compute([distinct[key] for key in missing])
        for model, key in zip(progress(made, len(missing), title), missing, strict=True):
            found[key] = model
            self.store.put_model(key, model)
            _remember(key, model)
        return [found.get(key) for key in keys]

    def _compute(self, tasks: list[ModelTask]) -> Iterator[Model]:
        if self.jobs == 1 or len(tasks) < 2:
            return self._run(tasks, 1)
        arrays = self._run([partial(_without_code, task) for task in tasks], self.jobs)
        return (_with_code(model, task) for model, task in zip(arrays, tasks, strict=True))

    def _run[T](self, tasks: Iterable[Callable[[], T]], jobs: Any) -> Iterator[T]:
        return run_all((partial(_on_device, task, self.device) for task in tasks), jobs)

    def _known(self, key: str, task: ModelTask) -> Model | None:
        stored = self.store.get_model(key, task.model.detector)
        if stored or key not in RECENT_MODELS:
            return stored
        RECENT_MODELS.move_to_end(key)
        self.store.put_model(key, RECENT_MODELS[key])
        return RECENT_MODELS[key]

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

        for computed in progress(self._run(tasks(), self.jobs), total, "Sweeping"):
            job, missing, values = pending.popleft()
            for place, value in zip(missing, computed, strict=True):
                values[place] = value
                self.store.put(job.keys[place], value)
            for place, value in enumerate(values):
                job.deliver(place, value)


def _on_device[T](task: Callable[[], T], device: str) -> T:
    with scoring_on(device):
        return task()


def _without_code(task: ModelTask) -> Model:
    """What a worker sends back. Its copies of the user's classes must not replace the originals."""
    model = task()
    nothing: Any = None
    fits = {count: replace(fit, detector=nothing) for count, fit in model.fits.items()}
    return replace(model, detector=nothing, fits={} if task.model.fits else fits)


def _with_code(model: Model, task: ModelTask) -> Model:
    detector = snapshot(task.model.base)
    fits = {count: replace(fit, detector=detector) for count, fit in model.fits.items()}
    for fit in fits.values():
        fit.build_scorer()
    return replace(model, detector=task.model.detector, fits=task.model.fits or fits)


def _remember(key: str, model: Model) -> None:
    RECENT_MODELS[key] = model
    if len(RECENT_MODELS) > _MOST_RECENT:
        RECENT_MODELS.popitem(last=False)
