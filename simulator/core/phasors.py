"""Sines, cosines and logarithms as polynomials, which the compiler puts on the vector lanes.

NumPy's own are fast in single precision only with AVX-512. These are right to about 2·10⁻⁷.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from simulator.core.arrays import Complex, Int, Real
from simulator.core.compiled import helper, kernel

_SINE = tuple(
    np.float32((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1)) for k in range(6)
)
_COSINE = tuple(
    np.float32((-1) ** k * math.pi ** (2 * k) / math.factorial(2 * k)) for k in range(7)
)
_ATANH = tuple(np.float32(2 / (2 * k + 1)) for k in range(5))
_LOG_2 = np.float32(math.log(2))
_WORD = np.float32(2.0**-32)
_ROOT_HALF_BITS = 0x3F3504F3
_MANTISSA = 2**23


def phasor(cycles: Real) -> Complex:
    """exp(2πj·cycles) in complex64. Whole cycles go first, so late times keep their precision."""
    flat = np.require(cycles, float, ["C", "W"]).ravel()
    values = np.empty(len(flat), np.complex64)
    _phasors(flat, values.view(np.float32))
    return values.reshape(np.shape(cycles))


@kernel
def _phasors(cycles: Real, pairs: Real) -> None:
    for index in range(len(cycles)):
        pairs[2 * index], pairs[2 * index + 1] = turned(cycles[index])


@helper
def box_muller(words: Int, pairs: Real) -> None:
    """Circular Gaussian values of power 1. The first half of the 32-bit words gives the radii."""
    radii, angles = words[: len(words) // 2], words[len(words) // 2 :]
    for index in range(len(pairs) // 2):
        uniform = (np.float32(radii[index]) + np.float32(0.5)) * _WORD
        radius = np.sqrt(abs(_log(uniform)))
        cosine, sine = _on_the_circle(np.float32(np.int32(angles[index])) * _WORD)
        pairs[2 * index] = radius * cosine
        pairs[2 * index + 1] = radius * sine


@helper
def turned(cycles: float) -> tuple[Any, Any]:
    """The cosine and sine of so many cycles."""
    return _on_the_circle(np.float32(cycles - np.rint(cycles)))


@helper
def _on_the_circle(cycles: Any) -> tuple[Any, Any]:
    """For up to half a cycle either way, from the series of half the angle."""
    square = cycles * cycles
    sine = cycles * _series(square, _SINE)
    cosine = _series(square, _COSINE)
    return (cosine - sine) * (cosine + sine), (sine + sine) * cosine


@helper
def _log(value: Any) -> Any:
    """Of value = m·2ᵉ with m between √½ and √2, where ln m = 2·atanh((m − 1)/(m + 1))."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - exponent * _MANTISSA).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    return np.float32(exponent) * _LOG_2 + ratio * _series(ratio * ratio, _ATANH)


@helper
def _series(x: Any, coefficients: Any) -> Any:
    total = coefficients[-1]
    for index in range(len(coefficients) - 2, -1, -1):
        total = total * x + coefficients[index]
    return total
