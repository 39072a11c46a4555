"""How kernels are compiled.

Kernels are serial, because numba's thread pools do not survive a fork.
"""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

# No "nnan" or "ninf": a bad input must come out as NaN.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on its first call, so that importing the package does not load numba."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        compiled = _compiled(function)
        try:
            return compiled(*arguments)
        except OSError:  # it has compiled, and only its cache could not be written
            return compiled(*arguments)

    return call


def helper(function: Any) -> Any:
    """Let kernels call `function`."""
    function.is_helper = True
    return function


@cache
def _compiled(function: Any) -> Any:
    from numba import njit

    # numba's cache notices changes only in the kernel's own file, so its name covers the others.
    files = sorted({inspect.getfile(one) for one in _helpers_of(function)})
    checksum = zlib.crc32(b"".join(Path(file).read_bytes() for file in files))
    function.__qualname__ += f"_{checksum:x}"
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # there is no folder that numba may write to
        return njit(**_OPTIONS)(function)


def _helpers_of(function: Any) -> list[Any]:
    """Those that it calls, directly or not, each made known to numba."""
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    called = [_registered(one) for one in named if getattr(one, "is_helper", False)]
    return called + [further for one in called for further in _helpers_of(one)]


@cache
def _registered(function: Any) -> Any:
    from numba.extending import register_jitable

    # Unless helpers are inlined, a fresh kernel and its cached copy round differently.
    return register_jitable(forceinline=True, **_OPTIONS)(function)
