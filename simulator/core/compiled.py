"""How kernels are compiled.

Kernels are serial, because numba's thread pools do not survive a fork. A kernel calls only
helpers of its own file, because numba's cache does not notice changes in other files.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, wraps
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
    """Let the kernel of the same file call `function`."""
    function.is_helper = True
    return function


@cache
def _compiled(function: Any) -> Any:
    from numba import njit
    from numba.extending import register_jitable

    for neighbour in list(function.__globals__.values()):
        if getattr(neighbour, "is_helper", False):
            # Unless helpers are inlined, a fresh kernel and its cached copy round differently.
            register_jitable(forceinline=True, **_OPTIONS)(neighbour)
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # there is no folder that numba may write to
        return njit(**_OPTIONS)(function)
