"""Test statistics of a covariance (..., users, users). Each is high when the channel is busy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Complex, Real, power
from simulator.core.eigen import eigenvalues

_ROUNDING = 1e-15


def largest_eigenvalue(r: Complex) -> Real:
    """The largest eigenvalue (MED, Roy's test)."""
    return eigenvalues(r)[..., -1]


def max_over_min(r: Complex) -> Real:
    """The largest eigenvalue over the smallest."""
    values = floored_eigenvalues(r)
    return values[..., -1] / values[..., 0]


def max_minus_min(r: Complex) -> Real:
    """The largest eigenvalue minus the smallest."""
    values = eigenvalues(r)
    return values[..., -1] - values[..., 0]


def max_over_mean(r: Complex) -> Real:
    """The largest eigenvalue over their mean (the GLRT)."""
    return largest_eigenvalue(r) / diagonal(r).mean(axis=-1)


def mean_over_min(r: Complex) -> Real:
    """The mean eigenvalue over the smallest."""
    return diagonal(r).mean(axis=-1) / floored_eigenvalues(r)[..., 0]


def arithmetic_over_geometric(r: Complex) -> Real:
    """The eigenvalues' arithmetic mean over their geometric mean."""
    return diagonal(r).mean(axis=-1) / np.exp(_log_determinant(r) / r.shape[-1])


def absolute_sum_over_trace(r: Complex) -> Real:
    """The sum of all magnitudes over the trace."""
    return np.abs(r).sum(axis=(-2, -1)) / diagonal(r).sum(axis=-1)


def negative_hadamard_ratio(r: Complex) -> Real:
    """The determinant over that of the diagonal, negated."""
    return -np.exp(_log_determinant(r) - np.log(diagonal(r)).sum(axis=-1))


def negative_volume(r: Complex) -> Real:
    """The log-determinant with rows scaled to length 1, negated."""
    return np.log(power(r).sum(axis=-1)).sum(axis=-1) / 2 - _log_determinant(r)


def coherence_norm(r: Complex) -> Real:
    """The squared Frobenius norm of the correlation matrix."""
    inverse = 1 / diagonal(r)
    return np.einsum("...i,...ij,...j->...", inverse, power(r), inverse)


def gini_index(r: Complex) -> Real:
    """The entries' magnitudes over their differences from each other."""
    entries = r.reshape(*r.shape[:-2], -1)
    gaps = (
        np.abs(entries[..., i:] - entries[..., i - 1, None]) for i in range(1, entries.shape[-1])
    )
    return _index(np.abs(entries).sum(axis=-1), 2 * sum(gap.sum(axis=-1) for gap in gaps))


def pietra_ricci_index(r: Complex) -> Real:
    """The entries' magnitudes over their differences from their mean."""
    spread = np.abs(r - r.mean(axis=(-2, -1), keepdims=True))
    return _index(np.abs(r).sum(axis=(-2, -1)), spread.sum(axis=(-2, -1)))


def distance_from_identity(r: Complex, whitener: Complex | None = None) -> Real:
    """The geodesic distance from the identity, after whitening if given."""
    logs = np.log(floored_eigenvalues(r, whitener))
    return np.sqrt(np.einsum("...i,...i->...", logs, logs))


def floored_eigenvalues(r: Complex, whitener: Complex | None = None) -> Real:
    """Ascending eigenvalues, with those that are lost in the largest's rounding raised to it.

    A strong signal that clips gives users the very same samples. That is busy, and no error.
    """
    values = eigenvalues(r, whitener)
    floor = _ROUNDING * r.shape[-1] * values[..., -1:]
    if (values[..., :1] > floor).all():
        return values
    if not (diagonal(r) > 0).all():
        raise ValueError("a covariance is singular, because a user's samples are all zero")
    return np.maximum(values, floor)


def _index(magnitudes: Real, differences: Any) -> Real:
    """Their ratio, which stays finite when all entries are equal."""
    return magnitudes / np.maximum(differences, _ROUNDING * magnitudes)


def diagonal(r: Complex) -> Real:
    """The users' powers."""
    return np.diagonal(r, axis1=-2, axis2=-1).real


def _log_determinant(r: Complex) -> Real:
    return np.log(floored_eigenvalues(r)).sum(axis=-1)


class Entry(NamedTuple):
    """A statistic, and what it needs."""

    function: Callable[[Complex], Real]
    least_users: int = 2
    needs_full_rank: bool = False
    needs_noise_level: bool = False


STATISTICS = {
    "max-eigenvalue": Entry(largest_eigenvalue, least_users=1, needs_noise_level=True),
    "mme": Entry(max_over_min, needs_full_rank=True),
    "dmm": Entry(max_minus_min, needs_noise_level=True),
    "me-ed": Entry(max_over_mean),
    "eme": Entry(mean_over_min, needs_full_rank=True),
    "agm": Entry(arithmetic_over_geometric, needs_full_rank=True),
    "cav": Entry(absolute_sum_over_trace),
    "hadamard": Entry(negative_hadamard_ratio, needs_full_rank=True),
    "volume": Entry(negative_volume, needs_full_rank=True),
    "lmpit": Entry(coherence_norm),
    "gini": Entry(gini_index),
    "pietra-ricci": Entry(pietra_ricci_index),
    "geodesic": Entry(distance_from_identity, 1, needs_full_rank=True, needs_noise_level=True),
}
