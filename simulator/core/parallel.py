"""Run tasks here, on all cores, or on a Dask cluster. Results always come back in order."""

from __future__ import annotations

import inspect
import io
import os
import pickle
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from simulator.core.devices import one_thread
from simulator.core.progress import showing_progress
from simulator.core.source import is_installed
from simulator.core.validation import Whole, checked

_RETRIES = 3
_WATCH_EVERY_S = 0.2


def check_jobs(jobs: Any) -> Any:
    """A count of processes, or a Dask client."""
    if hasattr(jobs, "submit") and hasattr(jobs, "nthreads"):
        return jobs
    if not checked("jobs", jobs, Whole):
        raise ValueError("jobs: must be a count of processes, -1 for all cores, or a Dask client")
    return int(jobs)


def run_all[T](tasks: Iterable[Callable[[], T]], jobs: Any) -> Iterator[T]:
    """Only a few tasks are in flight at a time, so memory does not grow with their number.

    A result must hold none of the user's own code.
    """
    if not isinstance(jobs, int):
        return _on_cluster(tasks, jobs)
    if jobs == 1:
        return map(_run, tasks)
    from joblib import Parallel, delayed

    # Importing torch looks like a leak to joblib, which restarts the worker and loses nothing.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    pool = Parallel(
        n_jobs=jobs,
        return_as="generator",
        max_nbytes=None,
        initializer=_stop_with,
        initargs=(os.getpid(),),
    )
    return pool(map(delayed(_run_pickled), map(_pickled, tasks)))


def _stop_with(parent: int) -> None:
    """A worker must not outlive its parent, which cannot tell it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_EVERY_S)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


def _run[T](task: Callable[[], T]) -> T:
    with one_thread():
        return task()


def _run_pickled(pickled: bytes) -> Any:
    with showing_progress(False):
        return _run(pickle.loads(pickled))


def _pickled(task: Callable[[], Any]) -> bytes:
    """A task with the user's own modules as they are now. A worker's import may be out of date."""
    import cloudpickle

    by_value = []

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            module = _own_module(value)
            if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                by_value.append(module)
            return super().reducer_override(value)

    content = io.BytesIO()
    try:
        with suppress(TypeError, pickle.PicklingError):  # such a module can only be imported
            Pickler(content).dump(task)
            return content.getvalue()
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return cloudpickle.dumps(task)


def _own_module(value: Any) -> Any:
    """The user's module that `value` is, or that defines it."""
    if inspect.isclass(value) or inspect.isfunction(value):
        value = sys.modules.get(value.__module__)
    is_imported = inspect.ismodule(value) and value.__name__ in sys.modules
    return value if is_imported and not is_installed(value.__name__) else None


def _on_cluster[T](tasks: Iterable[Callable[[], T]], client: Any) -> Iterator[T]:
    submit = partial(client.submit, _run_pickled, pure=False, retries=_RETRIES)
    waiting: deque[Any] = deque()
    depth = 4 * max(1, sum(client.nthreads().values()))
    for task in tasks:
        waiting.append(submit(_pickled(task)))
        if len(waiting) >= depth:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
