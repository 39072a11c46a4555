"""How kernels are compiled.

Kernels are serial, because numba's thread pools do not survive a fork. A kernel calls only
kernels of its own file, because numba's cache does not notice changes in other files.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

# No "nnan" or "ninf": a bad input must come out as NaN.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile `function` on its first call, so that importing the package does not load numba."""

    @cache
    def compiled() -> Any:
        from numba import njit
        from numba.extending import register_jitable

        # Unless helpers are inlined, a fresh kernel and its cached copy round differently.
        for helper in _HELPERS.pop(function.__module__, []):
            register_jitable(forceinline=True, **_OPTIONS)(helper)
        return njit(cache=True, **_OPTIONS)(function)

    @wraps(function)
    def call(*arguments: Any) -> None:
        compiled()(*arguments)

    return call


_HELPERS: dict[str, list[Callable[..., None]]] = {}


def helper(function: Callable[..., None]) -> Callable[..., None]:
    """Let the kernels of the same file call `function`."""
    _HELPERS.setdefault(function.__module__, []).append(function)
    return function
