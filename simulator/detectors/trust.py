"""How far each user is to be trusted, from how its reports have agreed with the others'."""

from __future__ import annotations

import numpy as np

from simulator.core.arrays import Bool, Real

_UPDATE_FRAMES = 20


class Record:
    """How each user's opinions, from 0 for idle to 1 for busy, have correlated with the others'."""

    def __init__(self, users: int, memory_frames: int) -> None:
        self.trust = np.ones(users)
        self._fading = np.exp(-_UPDATE_FRAMES / memory_frames)
        self._sums = np.zeros((6, users))
        self._recent: list[tuple[Real, Bool]] = []

    def note(self, opinions: Real, arrived: Bool) -> bool:
        """Add one frame, (users,). Returns whether the trust has been worked out anew."""
        self._recent.append((opinions, arrived))
        if len(self._recent) < _UPDATE_FRAMES:
            return False
        self._update(*map(np.array, zip(*self._recent, strict=True)))
        self._recent.clear()
        return True

    def _update(self, opinions: Real, arrived: Bool) -> None:
        counted = (opinions - 0.5) * arrived * self.trust
        # Leaving a user's own opinion out keeps it from vouching for itself.
        others = counted.sum(axis=1, keepdims=True) - counted
        terms = np.array([arrived, opinions, opinions**2, others, others**2, opinions * others])
        self._sums = self._fading * self._sums + (terms * arrived).sum(axis=1)
        frames = self._sums[0] + 1
        own_mean, own_square, others_mean, others_square, product = self._sums[1:] / frames
        variances = (own_square - own_mean**2) * (others_square - others_mean**2)
        correlation = (product - own_mean * others_mean) / np.sqrt(np.maximum(variances, 1e-6))
        chance = 2.5 / np.sqrt(frames)
        typical = np.median(correlation)
        shortfall = (typical - correlation - chance) / np.maximum(typical, chance)
        self.trust = np.clip(1.5 - 3 * shortfall, 0, 1)
