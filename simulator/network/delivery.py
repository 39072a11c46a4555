"""What becomes of a batch of reports on their way, and what the center then has."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simulator.core.arrays import Array, Bool, Int, Real, Weights


@dataclass(frozen=True)
class Reports:
    """What the center has of a batch of decisions. Column i is always user i.

    Args:
        values: The reports, (trials, users). A rule gets NaN where nothing arrived. A vote is 1 for
            busy and 0 for idle.
        arrived: Which of them arrived, (trials, users).
        codebook: What the users and the center have agreed on, such as a quantizer's "levels".
        snr: For an informed detector alone: each user's SNR as a power ratio, (trials, users).
    """

    values: Array
    arrived: Bool
    codebook: Weights = field(default_factory=dict)
    snr: Real | None = None

    @classmethod
    def all_of(cls, values: Array, users: int) -> Reports:
        """Every user's report."""
        return cls(values, np.ones((len(values), users), bool))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Reports:
        snr = None if self.snr is None else self.snr[rows]
        return Reports(self.values[rows], self.arrived[rows], self.codebook, snr)

    def copy(self) -> Reports:
        """The same in arrays of its own."""
        return deepcopy(self)

    def filled(self, value: Any) -> Reports:
        """The same with `value` wherever nothing arrived. Each report must be one number."""
        return replace(self, values=np.where(self.arrived, self.values, value))


@dataclass(frozen=True)
class Delivery:
    """The fate of each report in a batch, (trials, users). None stands for no fault."""

    arrived: Bool | None = None
    flipped: Array | None = None
    """The bits of each report that arrive reversed, as a mask. For a vote that is a bool."""
    weights: Real | None = None
    """Under consensus, each user's share in the deciding user's estimate."""
    lost: Int | int = 0
    """How many reports, or exchanges, were lost in each trial."""

    def rows(self, rows: Int) -> Delivery:
        """That of those trials alone."""
        if self is IDEAL:
            return self
        return Delivery(*(part[rows] if np.ndim(part) else part for part in vars(self).values()))

    def carry(self, sent: Reports) -> Reports:
        """The reports as they reach whoever decides."""
        arrived = sent.arrived if self.arrived is None else sent.arrived & self.arrived
        if self.weights is None:
            return replace(sent, arrived=arrived)
        # The deciding user takes its estimate for everybody's report.
        estimate = np.einsum("tu,tu...->t...", self.weights, sent.values)[:, None]
        anyone_is_up = arrived.any(axis=1, keepdims=True)
        values = np.broadcast_to(estimate, sent.values.shape)
        return Reports(values, np.broadcast_to(anyone_is_up, arrived.shape))


IDEAL = Delivery()
