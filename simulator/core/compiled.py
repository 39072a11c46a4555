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
# Counting the references to each slice can cost more than the arithmetic on it.
_LEAN = _OPTIONS | {"_nrt": False}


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


def lean_kernel(function: Any) -> Callable[..., Any]:
    """A kernel that neither creates nor returns an array, and in which slices cost nothing."""
    function.options = _LEAN
    return kernel(function)


def helper(function: Any) -> Any:
    """Let kernels call `function`. In a lean kernel it is lean too."""
    function.is_helper = True
    return function


@helper
def times(a: Any, b: Any) -> Any:
    """The product of two single numbers. numba's own looks for infinities, at thrice the cost."""
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


@cache
def _compiled(function: Any) -> Any:
    from numba import njit

    from simulator.core import lane_types, lanes

    # numba's cache notices changes only in the kernel's own file, so its name covers the others.
    used: list[Any] = [lanes, lane_types, *_helpers_of(function)]
    files = sorted({__file__, *map(inspect.getfile, used)})
    checksum = zlib.crc32(b"".join(Path(file).read_bytes() for file in files))
    function.__qualname__ += f"_{checksum:x}"
    options = getattr(function, "options", _OPTIONS)
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # there is no folder that numba may write to
        return njit(**options)(function)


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
