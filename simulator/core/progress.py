"""A progress bar for long work, in a terminal or a notebook."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TypeVar

T = TypeVar("T")

_QUIET_S = 1.0
_REFRESH_S = 0.2


def progress(items: Iterable[T], total: int, title: str, show: bool = True) -> Iterator[T]:
    """Yield `items`. A bar appears on standard error once they have taken a second."""
    due, bar = time.monotonic() + _QUIET_S, None
    with ExitStack() as stack:
        for done, item in enumerate(items, 1):
            yield item
            if not show or time.monotonic() < due:
                continue
            due = time.monotonic() + _REFRESH_S
            if bar is None:
                from rich.console import Console
                from rich.progress import Progress

                console = Console(stderr=True)
                show = console.is_terminal or console.is_jupyter
                bar = Progress(
                    console=console,
                    transient=True,
                    auto_refresh=False,
                    redirect_stdout=False,
                    disable=not show,
                )
                task = bar.add_task(title, total=total)
                if show:
                    stack.enter_context(bar)
            bar.update(task, completed=done, refresh=True)
