"""A progress bar for long work, in a terminal or a notebook."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SHOWN = ContextVar("progress is shown", default=True)


type Watcher = Callable[[str, int, int], None]
"""Gets the title of some work, the steps that are done, and how many there are."""
_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def progress[T](items: Iterable[T], total: int, title: str) -> Iterable[T]:
    """`items`, with a bar on standard error once they have taken a second."""
    if watcher := _WATCHER.get():
        return _watched(items, total, title, watcher)
    if total < 2 or not (_SHOWN.get() and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        return items
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}, {remaining} left"
    return tqdm(items, title, total, leave=False, delay=1, bar_format=layout)


@contextmanager
def showing_progress(shown: bool) -> Iterator[None]:
    token = _SHOWN.set(shown and _SHOWN.get())
    try:
        yield
    finally:
        _SHOWN.reset(token)


@contextmanager
def watching_progress(watcher: Watcher) -> Iterator[None]:
    """The watcher hears of each step, in place of a bar."""
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def _watched[T](items: Iterable[T], total: int, title: str, watcher: Watcher) -> Iterator[T]:
    for done, item in enumerate(items):
        watcher(title, done, total)
        yield item
