"""What can go wrong between a user and the center: the link, and the user itself."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Bool
from simulator.core.models import model
from simulator.core.validation import NonNegative, Positive, Share


@model(tag="network.Link")
class Link:
    """The control channel, which users share by sending in turn. Faults apply to each hop.

    Args:
        loss: The chance that a report is lost.
        bit_error_rate: The chance that a bit flips. That reverses a vote. Any longer report
            carries a checksum, so that one bad bit loses it.
        delay_s: The time that a hop takes, besides sending.
        rate_bps: Bits per second. None makes sending instant.
        deadline_s: How long after sensing the center decides at the latest. None waits for every
            report.

    Example:
        >>> round(Link(loss=0.1, bit_error_rate=0.01).survival(bits=32), 3)
        0.652
    """

    loss: Share = 0
    bit_error_rate: Annotated[Share, Field(le=0.5)] = 0
    delay_s: NonNegative = 0
    rate_bps: Positive | None = None
    deadline_s: NonNegative | None = None

    def survival(self, bits: int) -> float:
        """The chance that a report of so many bits gets over one hop."""
        intact = 1.0 if bits == 1 else (1 - self.bit_error_rate) ** bits
        return (1 - self.loss) * intact

    def sending_s(self, bits: int) -> float:
        """The time that a user's turn takes."""
        return bits / self.rate_bps if self.rate_bps else 0.0


@model(tag="network.Failures")
class Failures:
    """Each user goes down and comes back on its own, after exponential times.

    Args:
        mean_up_s: The mean time from coming back to failing, in seconds.
        mean_down_s: The mean length of a failure.

    Example:
        >>> Failures(mean_up_s=30, mean_down_s=10).availability
        0.75
    """

    mean_up_s: Positive = 60
    mean_down_s: Positive = 10

    @property
    def availability(self) -> float:
        """The share of time in which a user is up."""
        return self.mean_up_s / (self.mean_up_s + self.mean_down_s)

    @property
    def coherence_s(self) -> float:
        """The time that counts as one independent look at who is up."""
        return 2 / (1 / self.mean_up_s + 1 / self.mean_down_s)

    def draw(
        self, rng: Generator, frames: int, users: int, frame_s: float, before: Bool | None
    ) -> Bool:
        """Who is up, (frames, users), in frames `frame_s` apart that follow the state `before`."""
        fresh = rng.random((frames + 1, users)) < self.availability
        if before is not None:
            fresh[0] = before
        # A two-state chain is one that redraws its state at the sum of its two rates.
        redrawn = rng.random((frames, users)) < -np.expm1(-2 * frame_s / self.coherence_s)
        latest = np.maximum.accumulate(redrawn * np.arange(1, frames + 1)[:, None])
        return np.take_along_axis(fresh, latest, axis=0)
