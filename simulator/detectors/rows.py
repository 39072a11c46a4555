"""The one rule for the user's own scoring code: each trial is scored on its own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from simulator.core.arrays import Array, Real

_ROUNDING = 1e-4


def require_independent_rows(name: str, score: Callable[[Array], Real], batch: Array) -> Real:
    """`score(batch)`, once a part of the batch, in another order, has given the same values.

    A batch of a sweep is all busy or all idle, so its other rows would give the truth away.
    """
    together = score(batch)
    for rows in (np.arange(len(batch))[::-2], np.arange(len(batch) // 3)):
        if not len(rows):
            continue
        tolerance = _ROUNDING * (np.abs(together[rows]) + np.median(np.abs(together), axis=0))
        if (np.abs(score(batch[rows]) - together[rows]) > tolerance + 1e-12).any():
            raise ValueError(
                f"{name}: a row's score must not depend on other rows of the batch, on earlier "
                "calls or on chance, and this one does. To remember earlier frames, write a "
                "detectors.Memory"
            )
    return together
