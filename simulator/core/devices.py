"""Where torch runs, and on how many threads."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any

CPU = "cpu"
_LIMITED: ContextVar[bool | None] = ContextVar("one thread", default=None)
"""Within `one_thread`: whether that covers torch."""
_SCORING: ContextVar[str] = ContextVar("scoring device", default=CPU)


def check_device(device: Any) -> str:
    """The device's name. One on which torch cannot compute in float64 here is refused."""
    name = str(device)
    if name != CPU:
        import torch

        try:
            torch.zeros(1, dtype=torch.float64, device=name).item()
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(
                f"device: torch cannot compute in float64 on {name!r} here: {cause:.200}"
            ) from None
    return name


@contextmanager
def scoring_on(device: str) -> Iterator[None]:
    """Trained networks run there meanwhile. A model itself belongs to no device."""
    token = _SCORING.set(device)
    try:
        yield
    finally:
        _SCORING.reset(token)


def scoring_device() -> str:
    return _SCORING.get()


def repeatable(device: str) -> AbstractContextManager[Any]:
    """By default, cuDNN sums in an order that varies, and rounds its inputs to 10 bits."""
    if device == CPU:
        return nullcontext()
    from torch.backends import cudnn

    return cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread(torch: bool = False) -> Iterator[None]:
    """Sums round alike on one thread, so that results do not depend on the number of cores.

    It covers torch if that is loaded already, or is asked for.
    """
    has_torch = torch or "torch" in sys.modules
    if _LIMITED.get() in (True, has_torch):  # setting the limits again would take 0.1 ms
        yield
        return
    with ExitStack() as stack:
        stack.callback(_LIMITED.reset, _LIMITED.set(has_torch))
        stack.enter_context(_thread_pools().limit(limits=1))
        if has_torch:
            from torch import get_num_threads, set_num_threads

            stack.callback(set_num_threads, get_num_threads())
            set_num_threads(1)
        yield
