"""What can go wrong between a user and the center: the link, and the user itself."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simulator.core.arrays import Bool, Real, from_db
from simulator.core.models import model
from simulator.core.validation import Decibels, NonNegative, Positive, Share
from simulator.setting import Setting

type ErrorRate = Annotated[Share, Field(le=0.5)]

PER_USER = ("loss", "bit_error_rate", "delay_s", "snr_db")
"""The fields of a link that can have one value for each user."""
_FADING_STATES = 2000


@model(tag="network.Link")
class Link:
    """The control channel, which users share by sending in turn. Faults apply to each hop.

    The first three fields and `snr_db` are each one number, or one for each user. A user's number
    holds for all that it sends, which includes what it relays.

    Args:
        loss: The chance that a report is lost.
        bit_error_rate: The chance that a bit flips. That reverses a vote, and changes a quantised
            report. Any other report carries a checksum, so that one bad bit loses it.
        delay_s: The time that a hop takes, besides sending.
        rate_bps: Bits per second. None makes sending instant.
        deadline_s: How long after sensing the center decides at the latest. None waits for every
            report.
        snr_db: The mean energy of a received bit over the noise density, in place of
            `bit_error_rate`. Bits are BPSK, and flip with Q(√(2γ)) at the SNR γ of the moment.
        fading: With `snr_db`: "rayleigh", which each frame draws anew for each user, or "awgn".

    Example:
        >>> round(Link(loss=0.1, bit_error_rate=0.01).survival(bits=32), 3)
        0.652
        >>> round(Link(snr_db=10).flip(), 4)
        0.0233
    """

    loss: Share | tuple[Share, ...] = 0
    bit_error_rate: ErrorRate | tuple[ErrorRate, ...] = 0
    delay_s: NonNegative | tuple[NonNegative, ...] = 0
    rate_bps: Positive | None = None
    deadline_s: NonNegative | None = None
    snr_db: Decibels | tuple[Decibels, ...] | None = None
    fading: Literal["rayleigh", "awgn"] = "rayleigh"

    def __post_init__(self) -> None:
        if self.snr_db is not None and np.any(self.bit_error_rate):
            raise ValueError("snr_db: it sets the bit errors, so leave out bit_error_rate")
        if self.snr_db is None and self.fading != "rayleigh":
            raise ValueError("fading: it acts only with snr_db")

    def require(self, setting: Setting) -> None:
        for name in PER_USER:
            setting.require_one_each(name, getattr(self, name))

    @property
    def fades(self) -> bool:
        """Whether the rate of bit errors changes from frame to frame."""
        return self.snr_db is not None and self.fading == "rayleigh"

    def error_rate(self, power_gain: Any = 1.0) -> Any:
        """The chance that a bit flips, when the fading has this power gain."""
        if self.snr_db is None:
            return _each(self.bit_error_rate)
        from scipy.special import erfc

        return erfc(np.sqrt(from_db(self.snr_db) * power_gain)) / 2

    def flip(self) -> Any:
        """The chance that a bit flips on one hop, over all fading."""
        if not self.fades:
            return self.error_rate()
        snr = from_db(_each(self.snr_db))
        return _plain((1 - np.sqrt(snr / (1 + snr))) / 2)

    def survival(self, bits: int) -> Any:
        """The chance that a report gets over one hop, if a checksum guards so many of its bits."""
        kept = 1 - _each(self.loss)
        if not (self.fades and bits):
            return kept * (1 - self.error_rate()) ** bits
        gains = -np.log((np.arange(_FADING_STATES) + 0.5) / _FADING_STATES)
        intact = ((1 - self.error_rate(gains[:, None])) ** bits).mean(axis=0)
        return kept * _plain(intact.reshape(np.shape(self.error_rate())))

    def sending_s(self, bits: int) -> float:
        """The time that a user's turn takes."""
        return bits / self.rate_bps if self.rate_bps else 0.0


def _each(value: Any) -> Any:
    return np.array(value) if isinstance(value, tuple) else value


def _plain(values: Real) -> Any:
    return values if values.ndim else float(values)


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
