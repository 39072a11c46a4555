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
def one_thread(torch: bool = False) -> Iterator[None]:
    """Sums round alike on one thread, so that results do not depend on the number of cores.

    It covers torch if that is loaded already, or is asked for.
    """
    with ExitStack() as stack:
        stack.enter_context(_thread_pools().limit(limits=1))
        if torch or "torch" in sys.modules:
            from torch import get_num_threads, set_num_threads

            stack.callback(set_num_threads, get_num_threads())
            set_num_threads(1)
        yield
