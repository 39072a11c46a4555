"""Where torch runs, and on how many threads."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

CPU = "cpu"


def check_device(device: str) -> str:
    """Refuse a device that torch cannot use here."""
    if device != CPU:
        import torch

        try:
            torch.zeros(1, device=device)
        except (RuntimeError, AssertionError, TypeError) as error:
            raise ValueError(f"device: torch cannot use {device!r} here: {error}") from None
    return device


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums round alike on one thread, so that results do not depend on the number of cores."""
    with ExitStack() as stack:
        stack.enter_context(_thread_pools().limit(limits=1))
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield
