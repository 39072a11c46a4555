"""Keyed random streams, and the fast draws that the models are built from."""

from __future__ import annotations

import hashlib
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Complex, Int, Real
from simulator.core.compiled import kernel
from simulator.core.devices import CPU
from simulator.core.models import tagged
from simulator.core.phasors import box_muller, phasor

_GENERATORS = 256
_GLOBAL_GENERATORS = threading.RLock()
"""NumPy and torch each have one global generator, which a Dask worker's threads share."""


@tagged("core.Streams")
@dataclass(frozen=True)
class Streams:
    """A tree of independent generators. Each depends on the seed and on its own key alone."""

    seed: int
    key: tuple[object, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.seed, bool) or not isinstance(self.seed, Integral) or self.seed < 0:
            raise ValueError(f"seed: must be a whole number from 0 up, not {self.seed!r}")
        object.__setattr__(self, "seed", int(self.seed))

    def child(self, *key: object) -> Streams:
        return Streams(self.seed, self.key + key)

    def rng(self, *key: object) -> Generator:
        name = "/".join(map(str, (self.seed, *self.key, *key)))
        entropy = np.frombuffer(hashlib.sha256(name.encode()).digest(), np.uint32)
        return Generator(np.random.SFC64(entropy))


def seed_from(rng: Generator) -> int:
    """A seed for a library that takes no generator."""
    return int(rng.integers(2**31))


@contextmanager
def seeded_numpy(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator for code that draws from it, and restore it afterwards."""
    with _GLOBAL_GENERATORS:
        before = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(before)  # noqa: NPY002


@contextmanager
def seeded_torch(seed: int, device: str = CPU) -> Iterator[None]:
    """The same for torch's generators on the CPU and on `device`. No other device is touched."""
    import torch

    place = torch.device(device)
    others = [] if place.type == CPU else [place]
    with _GLOBAL_GENERATORS, torch.random.fork_rng(others, device_type=place.type):
        torch.default_generator.manual_seed(seed)
        for other in others:
            state = torch.Generator(other).manual_seed(seed).get_state()
            torch.get_device_module(other).set_rng_state(state, other)
        yield


def complex_normal(rng: Generator, shape: tuple[int, ...]) -> Complex:
    """Circular Gaussian values of mean power 1, in complex64.

    Box-Muller in single precision is several times faster than `standard_normal`. Its 32-bit
    radius cuts the tail off at a probability of 1e-10.
    """
    values = np.empty(math.prod(shape), np.complex64)
    states = rng.integers(2**64, size=(3, min(len(values), _GENERATORS)), dtype=np.uint64)
    _fill(states, values.view(np.float32))
    return values.reshape(shape)


@kernel
def _fill(states: Int, pairs: Real) -> None:
    """From NumPy's SFC64, of which many side by side give their bits several times as fast."""
    a, b, c = states[0], states[1], states[2]
    words = np.empty_like(a)
    halves = words.view(np.uint32)
    for counter, start in enumerate(range(0, len(pairs), max(1, len(halves)))):
        for i in range(len(words)):
            words[i] = a[i] + b[i] + np.uint64(counter)
            a[i] = b[i] ^ (b[i] >> np.uint64(11))
            b[i] = c[i] + (c[i] << np.uint64(3))
            c[i] = ((c[i] << np.uint64(24)) | (c[i] >> np.uint64(40))) + words[i]
        box_muller(halves, pairs[start : start + len(halves)])


def random_phase(rng: Generator, shape: tuple[int, ...]) -> Complex:
    """Points drawn uniformly on the unit circle."""
    return phasor(rng.random(shape))
