"""Run tasks here, on all cores, or on a Dask cluster. Results always come back in order."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from simulator.core.devices import one_thread
from simulator.core.models import Whole, checked
from simulator.core.progress import showing_progress

T = TypeVar("T")

_RETRIES = 3


def check_jobs(jobs: Any) -> Any:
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
    return Parallel(n_jobs=jobs, return_as="generator", max_nbytes=None)(
        map(delayed(_run_unseen), tasks)
    )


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
