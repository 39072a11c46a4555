"""Array types and the small conversions that every layer uses."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Real = NDArray[Any]
type Complex = NDArray[Any]
type Bool = NDArray[np.bool_]
type Int = NDArray[np.integer[Any]]
type Weights = dict[str, Array]
"""What fitting produces: plain arrays, so that it saves without pickle."""

# Once glibc has freed a block this large, it keeps smaller ones for reuse instead of mapping
# them anew for every batch. That saves 10 to 30 % on the fast paths, and touches no memory.
np.empty(30 * 2**20, np.uint8)


def under(prefix: str, weights: Weights) -> Weights:
    """The weights by names with a prefix, so that several sets fit in one."""
    return {f"{prefix}/{name}": array for name, array in weights.items()}


def part_of(weights: Weights, prefix: str) -> Weights:
    """The set that `under` gave this prefix."""
    start = f"{prefix}/"
    return {name[len(start) :]: x for name, x in weights.items() if name.startswith(start)}


def from_db(decibels: ArrayLike) -> Any:
    """A power ratio from decibels."""
    return 10 ** (np.asarray(decibels, dtype=float) / 10)


def to_db(ratio: ArrayLike) -> Any:
    """Decibels from a power ratio."""
    return 10 * np.log10(ratio)


def power(values: Complex) -> Real:
    """The squared magnitude of each value."""
    return values.real**2 + values.imag**2 if np.iscomplexobj(values) else values**2


def mean_power(values: Complex) -> Real:
    """The mean squared magnitude along the last axis."""
    return np.vecdot(values, values).real.astype(float) / values.shape[-1]


def at_unit_power(values: Complex) -> Complex:
    """Scaled to a mean power of 1 along the last axis."""
    level = np.sqrt(mean_power(values), dtype=np.float32)[..., None]
    return values * (1 / level)  # several times as fast as a complex division


def to_real(values: Complex) -> Real:
    """A real waveform of the same mean power, whether `values` is circular or already real."""
    return values.real + values.imag if np.iscomplexobj(values) else values


def window_edges(samples: int, windows: int) -> Int:
    """Bounds that cut `samples` into nearly equal windows and leave none out."""
    return np.arange(windows + 1) * samples // windows


def ratio(count: Any, total: Any) -> float:
    """A rate, which is NaN when there was nothing to count."""
    return float(count / total) if total else float("nan")


def runs(mask: Bool) -> Int:
    """The (start, stop) of each run of True, shape (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def returned(method: str, values: Any, shape: tuple[int, ...], kinds: str = "iufc") -> Array:
    """What a model's method returned, once it is known to be finite numbers of that shape."""
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.asarray(values, object)
    if array.shape != shape:
        raise ValueError(f"{method} must return shape {shape}, not {array.shape}")
    if array.dtype.kind not in kinds:
        wanted = "True or False" if kinds == "b" else "numbers" if "c" in kinds else "real numbers"
        raise ValueError(f"{method} must return {wanted}, not {array.dtype}")
    parts = array.view(array.real.dtype) if array.flags.c_contiguous else array
    if not np.isfinite(parts).all():
        raise ValueError(f"{method} returned NaN or infinity")
    return array


def count_true(mask: Array) -> int:
    return int(np.count_nonzero(mask))
