"""Where a band may lie among the frequency cells, and where training finds that it does."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simulator.core.arrays import Int, Real

_SHARPNESS = 3.0
"""About the deflection at which detection succeeds. Pooling with it is the likelihood ratio."""
_ANYWHERE = 0.2
"""The share of the prior that stays even, for bands where training saw none."""
_ROUNDS = 10
_PSEUDO_COUNT = 2


def widths_up_to(most: float) -> tuple[int, ...]:
    """In cells, at most a factor of 2 apart."""
    doubling = [2**step for step in range(int(most).bit_length())]
    between = [3 * width for width in doubling]
    return tuple(sorted(width for width in doubling + between if width <= most))


@dataclass(frozen=True, eq=False)
class Positions:
    """The bands of several widths, one width after the other."""

    bands: Int
    """Rows of (start, stop). A band may run past the last cell into the first ones."""
    firsts: Int
    """The first band of each width."""

    @staticmethod
    @lru_cache(maxsize=16)
    def of(cells: int, widths: tuple[int, ...]) -> Positions:
        """A quarter of their width apart, and such that one is centred on 0 Hz."""
        bands = []
        for width in widths:
            step = max(1, width // 4)
            starts = np.arange((cells - width // 2) % cells % step, cells, step)
            bands.append(np.column_stack([starts, starts + width]))
        return Positions(np.concatenate(bands), np.cumsum([0, *map(len, bands[:-1])]))

    @property
    def widths(self) -> Real:
        """That of each band."""
        return (self.bands[:, 1] - self.bands[:, 0]).astype(np.float32)

    def pooled(self, deflections: Real, prior: Real) -> Real:
        """For each width, a soft maximum over its bands, which are on the last axis."""
        top, ratios = self._ratios(deflections)
        mean = self._sums(ratios * prior) / self._sums(prior)
        return top + np.log(mean, dtype=float) / _SHARPNESS

    def learned_prior(self, deflections: Real) -> Real:
        """From those of busy trials, (trials, bands), by expectation and maximisation."""
        _, ratios = self._ratios(deflections.astype(float))
        even = 1 / self._each(self._sums(np.ones(len(self.bands))))
        prior = even
        for _ in range(_ROUNDS):
            joint = ratios * prior
            counts = (joint / self._each(self._sums(joint))).sum(axis=0) + _PSEUDO_COUNT
            prior = counts / self._each(self._sums(counts))
        return ((1 - _ANYWHERE) * prior + _ANYWHERE * even).astype(np.float32)

    def _ratios(self, deflections: Real) -> tuple[Real, Real]:
        """The best deflection of each width, and each band's likelihood relative to that."""
        top = np.maximum.reduceat(deflections, self.firsts, axis=-1)
        return top, np.exp(np.maximum(_SHARPNESS * (deflections - self._each(top)), -50))

    def _sums(self, values: Real) -> Real:
        return np.add.reduceat(values, self.firsts, axis=-1)

    def _each(self, by_width: Real) -> Real:
        places = self.firsts.searchsorted(np.arange(len(self.bands)), side="right") - 1
        return by_width.take(places, axis=-1)


def soft_maximum(deflections: Real) -> Real:
    """Over the last axis."""
    top = deflections.max(axis=-1)
    ratios = np.exp(np.maximum(_SHARPNESS * (deflections - top[..., None]), -50))
    return top + np.log(ratios.mean(axis=-1)) / _SHARPNESS
