"""A progress bar for long work, in a terminal or a notebook."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SHOWN = ContextVar("progress is shown", default=True)


def progress[T](items: Iterable[T], total: int, title: str) -> Iterable[T]:
    """`items`, with a bar on standard error once they have taken a second."""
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
