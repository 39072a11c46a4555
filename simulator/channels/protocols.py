"""What a channel must have, and what may be asked of any."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from numpy.random import Generator

from simulator.core.arrays import Complex, Real
from simulator.core.protocols import declares


@dataclass(frozen=True)
class Timing:
    """When the samples of a batch were taken.

    Args:
        sample_rate_hz: Samples per second.
        start_s: When each window of a run begins, (trials,), or None for independent trials.
    """

    sample_rate_hz: float
    start_s: Real | None = None


@runtime_checkable
class FlatChannel(Protocol):
    """A channel that is one gain for each user and decision.

    The optional `mean_power` states a mean power gain other than 1, which is otherwise refused.
    The optional `of_scatter(scatter)` turns values from CN(0, 1) into gains of the same law as
    `gains`. With it, a moving user's fading changes with the way that it has come.
    """

    def gains(self, rng: Generator, trials: int, users: int) -> Complex:
        """One gain for each decision and user, shape (trials, users)."""


@runtime_checkable
class Channel(Protocol):
    """Any other channel. Besides `mean_power`, these attributes are optional.

    - `memory` is how many leading samples it needs to settle. They are drawn and dropped for it.
    - `memory_s` adds to that a time in seconds, and `lookahead` the samples it needs at the end.
    - With `moves = True` it gets the same generator for every block of a run, so that it can
      continue one process along `timing.start_s`.
    - `coherence_s` is how long such a process takes to forget its state. Without it, intervals
      count a whole run as one draw of the channel.
    """

    def apply(self, rng: Generator, waveform: Complex, users: int, timing: Timing) -> Complex:
        """What each user receives of (trials, samples): shape (trials, users, samples)."""


def moves(channel: object) -> bool:
    """Whether a channel continues from one frame of a run to the next."""
    return getattr(channel, "moves", False)


def is_flat(channel: object) -> bool:
    """Whether one gain for each user and decision says everything."""
    if not hasattr(channel, "apply"):
        return True
    return declares(channel, "gains", instead_of="apply") and not moves(channel)


def follows_motion(channel: object) -> bool:
    """Whether a moving user's gain is a function of where it is."""
    return is_flat(channel) and declares(channel, "of_scatter", instead_of="gains")


def margins(channel: object, sample_rate_hz: float) -> tuple[int, int]:
    """The samples that it needs before and after a window."""
    delay = math.ceil(getattr(channel, "memory_s", 0) * sample_rate_hz)
    return int(getattr(channel, "memory", 0)) + delay, int(getattr(channel, "lookahead", 0))
