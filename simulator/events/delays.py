"""Packet delays as a histogram, whose size does not grow with the run. Its bins are 0.2 % wide."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Int, Real

_BINS_PER_E_FOLD = 500
BINS = 44 * _BINS_PER_E_FOLD


def bins_of(ticks: Real) -> Int:
    return np.rint(np.log(np.maximum(ticks, 1)) * _BINS_PER_E_FOLD).astype(int)


class Delays(NamedTuple):
    """The bins that hold any packets, for each batch of a run."""

    batches: Int
    bins: Int
    counts: Int

    @classmethod
    def of(cls, histogram: Int) -> Delays:
        """From the counts on (batches, bins)."""
        places = histogram.nonzero()
        return cls(places[0], places[1], histogram[places])

    def quantile(self, share: float) -> float:
        """In ticks."""
        below = np.bincount(self.bins.astype(int), self.counts).cumsum()
        place = below.searchsorted(np.clip(share * below[-1], 1, below[-1]))
        return float(np.exp(place / _BINS_PER_E_FOLD))

    def beyond(self, ticks: float, batches: int) -> Real:
        """In each batch, the packets that took longer. Half of those in the same bin count."""
        weights = self.counts * np.heaviside(self.bins - bins_of(np.array(ticks)), 0.5)
        return np.bincount(self.batches.astype(int), weights, batches)
