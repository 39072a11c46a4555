"""What becomes of a batch of reports on their way, and what the center then has."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simulator.core.arrays import Array, Bool, Int, Real


@dataclass(frozen=True)
class Reports:
    """What the center has of a batch of decisions. Column i is always user i.

    Args:
        values: The reports, (trials, users). A vote rule gets 1 for busy, 0 for idle, and NaN
            where nothing arrived.
        arrived: Which of them arrived, (trials, users).
    """

    values: Array
    arrived: Bool


@dataclass(frozen=True)
class Delivery:
    """The fate of each report in a batch, (trials, users). None stands for no fault."""

    arrived: Bool | None = None
    flipped: Bool | None = None
    weights: Real | None = None
    """Under consensus, each user's share in the deciding user's estimate."""
    lost: Int | int = 0
    """How many reports, or exchanges, were lost in each trial."""

    def carry(self, sent: Array, users: int) -> Reports:
        """The reports as they reach whoever decides."""
        shape = (len(sent), users)
        arrived = np.ones(shape, bool) if self.arrived is None else self.arrived
        if self.weights is None:
            return Reports(sent, arrived)
        # The deciding user takes its estimate for everybody's report.
        estimate = np.einsum("tu,tu...->t...", self.weights, sent)[:, None]
        anyone_is_up = arrived.any(axis=1, keepdims=True)
        return Reports(np.broadcast_to(estimate, sent.shape), np.broadcast_to(anyone_is_up, shape))


IDEAL = Delivery()
