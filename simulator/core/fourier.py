"""Fourier transforms side by side on vector lanes, of which only a quarter of the bins is wanted.

Bin k is the value at z = e^(−2πjk/n) of the polynomial whose coefficients are the samples. Each
split replaces a polynomial, in place, by its remainders after division by factors of zⁿ − 1. The
splits end at cubics, which are evaluated for the wanted bins alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Complex, Int
from simulator.core.compiled import helper
from simulator.core.lanes import Lanes, paired

_CUBIC = 4
_SINE_OF_THIRD = math.sin(2 * math.pi / 3)
_COSINES_OF_FIFTHS = (math.cos(2 * math.pi / 5), math.cos(4 * math.pi / 5))
_SINES_OF_FIFTHS = (math.sin(2 * math.pi / 5), math.sin(4 * math.pi / 5))


class Transform(NamedTuple):
    splits: Int
    """Rows of (start, length of a remainder, how many there are, the place of a root)."""
    roots: Complex
    cubics: Int
    """Where the cubic starts that serves bin k, and also k + n/4, k + n/2 and k + 3n/4."""

    @classmethod
    def of(cls, length: int) -> Transform:
        """For four times a length with no prime factor above 5."""
        radices = _radices(length // _CUBIC)
        splits = np.fromiter(_splits(length, 0, length, 0, radices), (int, 4))
        roots = np.exp(-2j * np.pi * np.arange(length) / length).astype(np.complex64)
        return cls(splits, roots, np.arange(0, length, _CUBIC).reshape(radices).T.ravel())


def _radices(length: int) -> list[int]:
    """The costliest comes first, where no roots are needed."""
    radices = []
    for radix in (5, 3, 4, 2):
        while length % radix == 0:
            radices.append(radix)
            length //= radix
    assert length == 1
    return radices


def _splits(
    whole: int, start: int, length: int, lowest_bin: int, radices: list[int]
) -> Iterator[tuple[int, int, int, int]]:
    """Depth first, so that a remainder is finished while it is still in the cache."""
    radix, *others = radices
    step = length // radix
    yield start, step, radix, lowest_bin * step
    for part in range(radix if others else 0):
        own_bin = lowest_bin + part * (whole // length)
        yield from _splits(whole, start + part * step, step, own_bin, others)


@helper
def split(values: Lanes, plan: Transform) -> None:
    """Turn the samples into what `bin_of` needs."""
    for start, step, radix, place in plan.splits:
        if radix == 4:
            _in_four(values[start:], step, plan.roots, place)
        elif radix == 5:
            _in_five(values[start:], step, plan.roots, place)
        elif radix == 3:
            _in_three(values[start:], step, plan.roots, place)
        else:
            _in_two(values[start:], step, plan.roots, place)


@helper
def bin_of(values: Lanes, plan: Transform, k: int) -> Lanes:
    """`np.fft.fft(samples)[k]`, for k within ±n/4."""
    cubic = values[plan.cubics[k] :]
    roots = plan.roots
    return cubic[0] + cubic[1] * roots[k] + cubic[2] * roots[2 * k] + cubic[3] * roots[3 * k]


@helper
def _in_two(x: Lanes, step: int, roots: Complex, place: int) -> None:
    second = x[step:]
    for n in range(step):
        a, b = x[n], _turned(second[n], roots, place)
        x[n], second[n] = a + b, a - b


@helper
def _in_three(x: Lanes, step: int, roots: Complex, place: int) -> None:
    second, third = x[step:], x[2 * step :]
    for n in range(step):
        a, b, c = x[n], _turned(second[n], roots, place), _turned(third[n], roots, 2 * place)
        even = a - 0.5 * (b + c)
        odd = _over_j(b - c) * _SINE_OF_THIRD
        x[n], second[n], third[n] = a + (b + c), even + odd, even - odd


@helper
def _in_four(x: Lanes, step: int, roots: Complex, place: int) -> None:
    second, third, fourth = x[step:], x[2 * step :], x[3 * step :]
    for n in range(step):
        a, c = x[n], _turned(third[n], roots, 2 * place)
        b, d = _turned(second[n], roots, place), _turned(fourth[n], roots, 3 * place)
        x[n], third[n] = (a + c) + (b + d), (a + c) - (b + d)
        second[n], fourth[n] = (a - c) + _over_j(b - d), (a - c) - _over_j(b - d)


@helper
def _in_five(x: Lanes, step: int, roots: Complex, place: int) -> None:
    near, far = _COSINES_OF_FIFTHS
    high, low = _SINES_OF_FIFTHS
    second, third, fourth, fifth = x[step:], x[2 * step :], x[3 * step :], x[4 * step :]
    for n in range(step):
        a = x[n]
        b, e = _turned(second[n], roots, place), _turned(fifth[n], roots, 4 * place)
        c, d = _turned(third[n], roots, 2 * place), _turned(fourth[n], roots, 3 * place)
        x[n] = a + (b + e) + (c + d)
        even = a + near * (b + e) + far * (c + d)
        odd = _over_j(high * (b - e) + low * (c - d))
        second[n], fifth[n] = even + odd, even - odd
        even = a + far * (b + e) + near * (c + d)
        odd = _over_j(low * (b - e) - high * (c - d))
        third[n], fourth[n] = even + odd, even - odd


@helper
def _over_j(value: Lanes) -> Lanes:
    return paired(value.imag, -value.real)


@helper
def _turned(value: Lanes, roots: Complex, place: int) -> Lanes:
    return value * roots[place] if place else value
