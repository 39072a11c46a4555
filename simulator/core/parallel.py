"""Run tasks here, on all cores, or on a Dask cluster. Results always come back in order."""

from __future__ import annotations

import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from simulator.core.devices import one_thread
from simulator.core.progress import showing_progress
from simulator.core.validation import Whole, checked

T = TypeVar("T")

_RETRIES = 3
_WATCH_EVERY_S = 0.2


def check_jobs(jobs: Any) -> Any:
    """A count of processes, or a Dask client."""
    if hasattr(jobs, "submit") and hasattr(jobs, "nthreads"):
        return jobs
    if not checked("jobs", jobs, Whole):
        raise ValueError("jobs: must be a count of processes, -1 for all cores, or a Dask client")
    return int(jobs)


def run_all(tasks: Iterable[Callable[[], T]], jobs: Any) -> Iterator[T]:
    """Only a few tasks are in flight at a time, so memory does not grow with their number."""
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
    return pool(map(delayed(_run_unseen), tasks))


def _stop_with(parent: int) -> None:
    """A worker must not outlive its parent, which cannot tell it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_EVERY_S)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


def _run(task: Callable[[], T]) -> T:
    with one_thread():
        return task()


def _run_unseen(task: Callable[[], T]) -> T:
    with showing_progress(False):
        return _run(task)


def _run_pickled(pickled: bytes) -> Any:
    """Both ways through cloudpickle, which also carries classes that a notebook defined."""
    import cloudpickle

    return cloudpickle.dumps(_run_unseen(cloudpickle.loads(pickled)))


def _on_cluster(tasks: Iterable[Callable[[], T]], client: Any) -> Iterator[T]:
    import cloudpickle

    submit = partial(client.submit, _run_pickled, pure=False, retries=_RETRIES)
    waiting: deque[Any] = deque()
    depth = 4 * max(1, sum(client.nthreads().values()))
    for task in tasks:
        waiting.append(submit(cloudpickle.dumps(task)))
        if len(waiting) >= depth:
            yield cloudpickle.loads(waiting.popleft().result())
    while waiting:
        yield cloudpickle.loads(waiting.popleft().result())
