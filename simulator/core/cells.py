"""A window's spectrum, cut into cells.

The transform is orthonormal, so white noise has the same law in a cell as in so many samples.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simulator.core import tensors
from simulator.core.arrays import Array, Complex, Int, Real, power, window_edges
from simulator.core.models import tagged


def spectrum(iq: Complex) -> Complex:
    """From 0 Hz up, along the last axis. That of real samples is real: their cosine transform."""
    from scipy import fft

    return (fft.fft if np.iscomplexobj(iq) else fft.dct)(iq, norm="ortho")


@tagged("core.Cells")
@dataclass(frozen=True)
class Cells:
    """What a detector needs if each user's mean power in so many frequency cells is enough."""

    count: int

    def edges(self, samples: int) -> Int:
        return window_edges(samples, self.count)

    def means(self, bins: Array) -> Array:
        """Over each cell, on the last axis."""
        edges = self.edges(bins.shape[-1])
        return np.add.reduceat(bins, edges[:-1], axis=-1) / np.diff(edges)

    def powers(self, iq: Complex) -> Real:
        if tensors.is_tensor(iq) and tensors.is_complex(iq):  # torch has no cosine transform
            bins = tensors.transforms_of(iq).fft(iq, norm="ortho")
            return tensors.mean_powers(bins, self.edges(iq.shape[-1]))
        return self.means(power(spectrum(tensors.to_host(iq))))
