"""A seed must fix every number, so a model may draw only from the generator that it is given."""

from __future__ import annotations

from collections.abc import Callable

from numpy.random import Generator

from simulator.core.identity import fingerprint
from simulator.core.randomness import Streams


def repeatable[T](name: str, draw: Callable[[Generator], T]) -> T:
    """What `draw` gives with a fixed generator, once it has given the same twice."""
    first = draw(Streams(0).rng("probe"))
    expected = fingerprint(first)
    if fingerprint(draw(Streams(0).rng("probe"))) != expected:
        raise ValueError(
            f"{name}: the same inputs gave other values the second time, so no seed could fix the "
            "results. Draw only from the `rng` that is passed in, and keep nothing between calls"
        )
    return first
