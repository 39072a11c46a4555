"""Sixteen numbers that a kernel treats as one, so that small problems are solved side by side.

Such a value has the usual arithmetic, `abs`, `np.sqrt`, `np.maximum`, `np.minimum`, comparisons,
`real`, `imag` and `np.conj`. A plain number takes its precision. The functions without a body
exist only in kernels, where `lane_types` gives them their meaning.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from simulator.core.arrays import Complex, Real

type Lanes = Any
WIDTH = 16
_CACHE_LINE = 64


def real_buffer(shape: tuple[int, ...], precision: Any) -> Real:
    """Zeros of shape (..., WIDTH), placed so that no value straddles two cache lines."""
    size = math.prod(shape) * WIDTH * np.dtype(precision).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    first = -memory.ctypes.data % _CACHE_LINE
    return memory[first : first + size].view(precision).reshape(*shape, WIDTH)


def complex_buffer(shape: tuple[int, ...], precision: Any) -> Real:
    """The same of shape (..., 2, WIDTH): the real parts, and then the imaginary ones."""
    return real_buffer((*shape, 2), precision)


def rows_of(values: Complex) -> Complex:
    """In complex64, and such that `load` can read the last axis. It is copied only if need be."""
    is_ready = values.dtype == np.complex64 and values.strides[-1] == values.itemsize
    return np.require(values, np.complex64, ["W"] if is_ready else ["C", "W"])


def groups_of(count: int) -> int:
    """How many values of lanes hold so many numbers."""
    return -(-count // WIDTH)


def squared(lanes: Lanes) -> Lanes:
    """|lanes|², of complex lanes or of a plain number."""
    return lanes.real * lanes.real + lanes.imag * lanes.imag


def reals(buffer: Real) -> Lanes:
    """A `real_buffer` as an array of lanes, in the same memory."""


def complexes(buffer: Real) -> Lanes:
    """A `complex_buffer` as an array of lanes, in the same memory."""


def load(values: Complex, first: int) -> Lanes:
    """The numbers of a contiguous array from a flat index on. Bounds are not checked."""


def load_some(values: Complex, first: int, count: int) -> Lanes:
    """The same, with zeros after `count` numbers. Nothing beyond those is read."""


def store(values: Complex, first: int, lanes: Lanes) -> Any:
    """The reverse of `load`."""


def paired(real: Lanes, imaginary: Lanes) -> Lanes:
    """The complex lanes with these parts."""


def where(mask: Lanes, chosen: Lanes, other: Lanes) -> Lanes:
    """As `np.where`."""


def sum_across(lanes: Lanes) -> Any:
    """The sum of real lanes, as one number."""


def max_across(lanes: Lanes) -> Any:
    """The largest of real lanes, as one number."""
