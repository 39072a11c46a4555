"""Keyed random streams, and the fast draws that the models are built from."""

import hashlib
import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Complex

_CACHED_DRAWS = 16_384


@dataclass(frozen=True)
class Streams:
    """A tree of independent generators. Each depends on the seed and on its own key alone."""

    seed: int
    key: tuple[object, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.seed, bool) or not isinstance(self.seed, Integral) or self.seed < 0:
            raise ValueError(f"seed: must be a whole number from 0 up, not {self.seed!r}")

    def child(self, *key: object) -> "Streams":
        return Streams(self.seed, self.key + key)

    def rng(self, *key: object) -> Generator:
        name = "/".join(map(str, (self.seed, *self.key, *key)))
        entropy = np.frombuffer(hashlib.sha256(name.encode()).digest(), np.uint32)
        return Generator(np.random.SFC64(entropy))


def complex_normal(rng: Generator, shape: tuple[int, ...]) -> Complex:
    """Circular Gaussian values of mean power 1, in complex64.

    Box-Muller on NumPy's vectorised float32 functions is several times faster than
    `standard_normal`. Its 32-bit radius cuts the tail off at a probability of 1e-10.
    """
    values = np.empty(math.prod(shape), np.complex64)
    for start in range(0, len(values), _CACHED_DRAWS):
        part = values[start : start + _CACHED_DRAWS]
        words = rng.integers(2**64, size=len(part), dtype=np.uint64).view(np.uint32)
        radius, angle = words.astype(np.float32).reshape(2, -1)
        radius += 0.5
        radius *= 2.0**-32
        radius = np.sqrt(-np.log(radius))
        angle *= 2 * np.pi * 2.0**-32
        np.multiply(radius, np.cos(angle), out=part.real)
        np.multiply(radius, np.sin(angle), out=part.imag)
    return values.reshape(shape)


def random_phase(rng: Generator, shape: tuple[int, ...]) -> Complex:
    """Points drawn uniformly on the unit circle."""
    return phasor(rng.random(shape))


def phasor(cycles: np.ndarray) -> Complex:
    """exp(2πj·cycles) in complex64. Whole cycles go first, so late times keep their precision."""
    angle = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    values = np.empty(angle.shape, np.complex64)
    values.real, values.imag = np.cos(angle), np.sin(angle)
    return values
