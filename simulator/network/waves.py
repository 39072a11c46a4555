"""Random fields over the plane, as sums of plane waves. The same place has the same value."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Real
from simulator.core.compiled import helper

_WAVES = 64
_F = np.float32


def shadowing(rng: Generator, decorrelation_m: float) -> Real:
    """A standard normal field with correlation exp(−distance / `decorrelation_m`)."""
    tail = (np.arange(_WAVES) + 1 - rng.random(_WAVES)) / _WAVES
    cycles_per_m = np.sqrt(1 / tail**2 - 1) / (2 * np.pi * decorrelation_m)
    amplitudes = np.sqrt(2 * rng.standard_exponential(_WAVES) / _WAVES)
    # Such long waves keep their phase in single precision, which is twice as fast.
    return _table(rng, cycles_per_m, rng.random(_WAVES), amplitudes).astype(_F)


def scatter(rng: Generator, wavelength_m: float) -> Real:
    """Clarke's field, of mean power 1 and with correlation J₀(2π·distance / `wavelength_m`)."""
    directions = (np.arange(_WAVES) + rng.random(_WAVES)) / _WAVES
    return _table(rng, 1 / wavelength_m, directions, np.full(_WAVES, _WAVES**-0.5))


def _table(rng: Generator, cycles_per_m: Real | float, directions: Real, amplitudes: Real) -> Real:
    """Rows of cycles per metre east and north, of phases in cycles, and of amplitudes."""
    heading = cycles_per_m * np.exp(2j * np.pi * directions)
    return np.array([heading.real, heading.imag, rng.random(_WAVES), amplitudes])


@helper
def value_at(tables: Real, field: int, east_m: float, north_m: float, phase: float) -> float:
    """The real part of one of the fields. With a `phase` of −1/4 it is the imaginary part."""
    total = _F(0)
    east = tables.dtype.type(east_m)
    north = tables.dtype.type(north_m)
    for wave in range(_WAVES):
        cycles = tables[field, 0, wave] * east + tables[field, 1, wave] * north
        cycles += tables[field, 2, wave] + _F(phase)
        total += _F(tables[field, 3, wave]) * _cosine(_F(cycles - np.rint(cycles)))
    return float(total)


@helper
def _cosine(cycles: np.float32) -> np.float32:
    """cos 2πx within 4e-6 for |x| ≤ 1/2. Unlike the library's, this series runs on vector lanes."""
    x = _F(2 * np.pi) * (_F(0.25) - abs(cycles))
    y = x * x
    return x + x * y * (_F(-1 / 6) + y * (_F(1 / 120) + y * (_F(-1 / 5040) + y * _F(1 / 362_880))))
