"""The manifold of positive definite matrices, with the affine-invariant (Fisher) metric.

Every function takes real symmetric or complex Hermitian matrices on the last two axes.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from simulator.core.arrays import Array, Real
from simulator.core.eigen import eigenvalues

_SINGULAR = (
    "a covariance is singular or not positive definite: it needs at least as many samples as "
    "users, and no user that is silent or a copy of another"
)
_MAX_STEPS = 500


def distance(a: ArrayLike, b: ArrayLike) -> Real:
    """The geodesic distance √Σ ln²λ, over the eigenvalues λ of b⁻¹a.

    Args:
        a: Points, (..., n, n).
        b: Other points, whose leading axes broadcast against those of `a`.

    Example:
        >>> float(distance(np.diag([np.e**2, 1]), np.eye(2)).round(9))
        2.0
    """
    a = _points(a, "a")
    b = _points(b, "b")
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"a and b differ in size: {a.shape} and {b.shape}")
    if a.ndim < b.ndim:
        a, b = b, a
    (a, log_a) = _unit_scale(a)
    (b, log_b) = _unit_scale(b)
    factor = whitener(b)
    values = eigenvalues(a, factor) if b.ndim == 2 else eigenvalues(factor @ a @ _adjoint(factor))
    logs = np.log(_positive(values)) + (log_a - log_b)[..., None]
    return np.sqrt(np.vecdot(logs, logs))


def midpoint(a: ArrayLike, b: ArrayLike) -> Array:
    """The mean of two points in closed form: a^½ (a^-½ b a^-½)^½ a^½.

    Args:
        a: Points, (..., n, n).
        b: Other points, whose leading axes broadcast against those of `a`.

    Example:
        >>> midpoint(np.diag([9, 1]), np.eye(2)).round(9)
        array([[3., 0.],
               [0., 1.]])
    """
    (a, log_a) = _unit_scale(_points(a, "a"))
    (b, log_b) = _unit_scale(_points(b, "b"))
    root, inverse_root = _roots(a)
    middle = root @ _apply(lambda x: np.sqrt(_positive(x)), inverse_root @ b @ inverse_root) @ root
    return middle * np.exp((log_a + log_b) / 2)[..., None, None]


def mean(points: ArrayLike, tolerance: float = 1e-9) -> Array:
    """The Riemann mean: the point of least summed squared distance, shape (..., n, n).

    Args:
        points: Shape (..., count, n, n). The mean is over `count`.
        tolerance: The gradient's size at which the iteration stops.

    Example:
        >>> mean([np.diag([9, 1]), np.eye(2)]).round(6)
        array([[3., 0.],
               [0., 1.]])
    """
    points = _points(points, "points")
    if points.ndim < 3 or not points.shape[-3]:
        raise ValueError(f"points: must have shape (..., count, n, n), not {points.shape}")
    points, log_scales = _unit_scale(points)
    center = points.mean(axis=-3)
    for _ in range(_MAX_STEPS):
        root, inverse_root = _roots(center)
        whitening = inverse_root[..., None, :, :]
        values, vectors = np.linalg.eigh(whitening @ points @ whitening)
        logs = np.log(_positive(values))
        gradient = _compose(logs, vectors).mean(axis=-3)
        # The curvature along a geodesic lies between 1 and x·coth(x), which sets a safe step.
        half_spread = np.maximum((logs[..., -1] - logs[..., 0]) / 2, 1e-9)
        step = 2 / (1 + (half_spread / np.tanh(half_spread)).mean(axis=-1))
        center = root @ _apply(np.exp, step[..., None, None] * gradient) @ root
        rounding = np.finfo(float).eps * np.exp(2 * half_spread.max())
        if np.abs(gradient).max() < tolerance + rounding:
            break
    else:
        raise ValueError("points: their mean did not converge; some are nearly singular")
    return (center + _adjoint(center)) / 2 * np.exp(log_scales.mean(axis=-1))[..., None, None]


def whitener(center: Array) -> Array:
    """The lower triangular W with W · center · Wᴴ = I.

    Args:
        center: Points, (..., n, n).
    """
    try:
        _positive(np.linalg.eigvalsh(center / _diagonal_scale(center)))
        return np.tril(np.linalg.inv(np.linalg.cholesky(center)))
    except np.linalg.LinAlgError:
        raise ValueError(_SINGULAR) from None


def _positive(ascending: Real) -> Real:
    """Pass eigenvalues on, or refuse them if the smallest is lost in the largest's rounding."""
    if not (ascending[..., 0] > 1e-15 * ascending.shape[-1] * ascending[..., -1]).all():
        raise ValueError(_SINGULAR)
    return ascending


def _diagonal_scale(points: Array) -> Real:
    root = np.sqrt(np.abs(np.diagonal(points, axis1=-2, axis2=-1))) + 1e-300
    return root[..., :, None] * root[..., None, :] + 1e-300


def _points(value: ArrayLike, name: str) -> Array:
    points = np.asarray(value)
    points = points.astype(np.result_type(points, float))
    if points.ndim < 2 or points.shape[-1] != points.shape[-2]:
        raise ValueError(f"{name}: must be square on its last two axes, not {points.shape}")
    if not np.isfinite(points).all():
        raise ValueError(f"{name}: holds NaN or infinity")
    if (np.abs(points - _adjoint(points)) > 1e-4 * _diagonal_scale(points)).any():
        raise ValueError(f"{name}: must be symmetric or Hermitian")
    return points


def _unit_scale(points: Array) -> tuple[Array, Real]:
    """Split off each point's size, so that no product overflows."""
    scale = np.diagonal(points, axis1=-2, axis2=-1).real.max(axis=-1)
    if not (scale > 0).all():
        raise ValueError(_SINGULAR)
    return points / scale[..., None, None], np.log(scale)


def _adjoint(matrices: Array) -> Array:
    return matrices.conj().swapaxes(-1, -2)


def _compose(values: Real, vectors: Array) -> Array:
    return (vectors * values[..., None, :]) @ _adjoint(vectors)


def _apply(function: Callable[[Real], Real], matrices: Array) -> Array:
    values, vectors = np.linalg.eigh(matrices)
    return _compose(function(values), vectors)


def _roots(points: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(points)
    root = np.sqrt(_positive(values))
    return _compose(root, vectors), _compose(1 / root, vectors)
