"""Eigenvalues of many small Hermitian matrices at once.

LAPACK spends most of its time on call overhead at these sizes. Here each vector lane has a matrix.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Complex, Real
from simulator.core.compiled import helper, lean_kernel
from simulator.core.lanes import (
    WIDTH,
    Lanes,
    complex_buffer,
    complexes,
    max_across,
    paired,
    real_buffer,
    reals,
    squared,
    where,
)

_LARGEST_FOR_LANES = 128
_MAX_SWEEPS = 60
_CONVERGED = 20
"""A coupling below so many times the square of the precision counts as 0."""
_LAST_STEP = 100
"""After a step of so many times the precision, no more than that is left to go."""


class Room(NamedTuple):
    """The buffers of one group of matrices. A caller fills the lower triangle of `matrix`."""

    matrix: Real
    vectors: Real
    diagonal: Real
    couplings: Real
    """The squared magnitudes beside the diagonal, once the matrix is tridiagonal."""
    tiny: float

    @classmethod
    def of(cls, size: int, precision: Any) -> Room:
        return cls(
            complex_buffer((size, size), precision),
            complex_buffer((2, size), precision),
            real_buffer((size,), precision),
            real_buffer((size,), precision),
            float(np.finfo(precision).eps) ** 2,
        )


def eigenvalues(matrices: Complex, whitener: Complex | None = None) -> Real:
    """Ascending eigenvalues of W A Wᴴ for each A in (..., n, n), with W lower triangular."""
    size = matrices.shape[-1]
    if size > _LARGEST_FOR_LANES:
        if whitener is not None:
            matrices = whitener @ matrices @ whitener.conj().T
        return np.linalg.eigvalsh(matrices)
    flat = np.require(matrices, np.complex128, ["C", "W"]).reshape(-1, size, size)
    factor = np.zeros((0, 0)) if whitener is None else whitener
    values = np.empty((len(flat), size))
    _eigenvalues(flat, np.require(factor, np.complex128, ["C", "W"]), values, Room.of(size, float))
    return values.reshape(matrices.shape[:-1])


@lean_kernel
def _eigenvalues(matrices: Complex, whitener: Complex, values: Real, room: Room) -> None:
    count, size = values.shape
    for start in range(0, count, WIDTH):
        for lane in range(WIDTH):
            index = min(start + lane, count - 1)
            for i in range(size):
                for j in range(i + 1):
                    room.matrix[i, j, 0, lane] = matrices[index, i, j].real
                    room.matrix[i, j, 1, lane] = matrices[index, i, j].imag
        if len(whitener):
            _whiten(complexes(room.matrix), whitener)
        _solve(room)
        for lane in range(min(WIDTH, count - start)):
            for i in range(size):
                values[start + lane, i] = room.diagonal[i, lane]


@helper
def _solve(room: Room) -> None:
    """Use up the lower triangles in `room.matrix`, and leave their ascending eigenvalues."""
    scale = _reduce(room)
    diagonal = reals(room.diagonal)
    _shifted_qr(diagonal, reals(room.couplings), room.tiny)
    for last in range(len(diagonal) - 1, -1, -1):
        for i in range(last):
            a, b = diagonal[i], diagonal[i + 1]
            diagonal[i], diagonal[i + 1] = np.minimum(b, a), np.maximum(a, b)
        diagonal[last] *= scale


@helper
def largest(room: Room) -> Lanes:
    """Only a covariance's largest eigenvalue, by Laguerre's method, which falls to it."""
    scale = _reduce(room)
    diagonal, couplings = reals(room.diagonal), reals(room.couplings)
    size = len(diagonal)
    precision = np.sqrt(room.tiny)
    value = diagonal[0]
    before = 0.0
    for i in range(size):  # Gershgorin's bound
        after = np.sqrt(couplings[i])
        value = np.maximum(value, diagonal[i] + before + after)
        before = after
    for _ in range(_MAX_SWEEPS):
        # Σ 1/(x − λ) and Σ 1/(x − λ)², from the pivots of x·I − T and their derivatives.
        first = second = slope = bend = ratio = 0.0
        least = value
        for i in range(size):
            pivot = value - diagonal[i] - ratio
            least = np.minimum(least, pivot)
            inverse = 1 / pivot
            bend = ratio * (bend - 2 * slope * slope) * inverse
            slope = (1 + ratio * slope) * inverse
            first += slope
            second += slope * slope - bend
            ratio = couplings[i] * inverse
        spread = np.sqrt(np.maximum((size - 1) * (size * second - first * first), 0))
        step = where(least > precision, size / (first + spread), 0)
        value -= step
        if not max_across(step) > _LAST_STEP * precision:
            break
    return value * scale


@helper
def _reduce(room: Room) -> Lanes:
    """To a tridiagonal matrix with the same eigenvalues, but for the factor that is returned."""
    matrix = complexes(room.matrix)
    size = len(matrix)
    scale = abs(matrix[0, 0].real)
    for i in range(size):
        scale = np.maximum(scale, abs(matrix[i, i].real))
    scale = where(scale > 0, scale, 1.0)
    shrink = 1 / scale
    for i in range(size):
        for j in range(i + 1):
            matrix[i, j] *= shrink
    _tridiagonalize(matrix, complexes(room.vectors), reals(room.couplings), room.tiny)
    for i in range(size):
        reals(room.diagonal)[i] = matrix[i, i].real
    return scale


@helper
def _whiten(matrix: Lanes, whitener: Complex) -> None:
    """Overwrite the lower triangle of A with that of W A Wᴴ. The diagonal of W is real."""
    size = len(matrix)
    for i in range(size):
        for j in range(i):
            matrix[j, i] = np.conj(matrix[i, j])
    for i in range(size - 1, -1, -1):
        for j in range(i + 1):
            total = matrix[i, j] * whitener[i, i].real
            for k in range(i):
                total += matrix[k, j] * whitener[i, k]
            matrix[i, j] = total
        for j in range(i, -1, -1):
            total = matrix[i, j] * whitener[j, j].real
            for k in range(j):
                total += matrix[i, k] * np.conj(whitener[j, k])
            matrix[i, j] = total


@helper
def _tridiagonalize(matrix: Lanes, vectors: Lanes, couplings: Lanes, tiny: float) -> None:
    """Householder reflections I − u·uᴴ, with |u|² = 2, on the lower triangle."""
    size = len(matrix)
    u, p = vectors[0], vectors[1]
    for k in range(size - 1):
        couplings[k] = 0.0
        for i in range(k + 1, size):
            couplings[k] += squared(matrix[i, k])
        if k == size - 2:
            break
        first = matrix[k + 1, k]
        first = paired(where(squared(first) < tiny * tiny, tiny, first.real), first.imag)
        head = np.sqrt(squared(first))
        norm = np.sqrt(couplings[k] + (squared(first) - squared(matrix[k + 1, k])))
        matrix[k + 1, k] = first * (1 + norm / head)
        gain = 1 / np.sqrt(norm * (norm + head))
        for i in range(k + 1, size):
            u[i] = matrix[i, k] * gain
            total = matrix[i, i].real * u[i]
            for j in range(k + 1, i):
                total += matrix[i, j] * u[j]
                p[j] += np.conj(matrix[i, j]) * u[i]
            p[i] = total
        overlap = 0.0
        for i in range(k + 1, size):
            overlap += 0.5 * (np.conj(u[i]) * p[i]).real
        for i in range(k + 1, size):
            p[i] -= overlap * u[i]
            for j in range(k + 1, i + 1):
                matrix[i, j] -= u[i] * np.conj(p[j]) + p[i] * np.conj(u[j])


@helper
def _shifted_qr(diagonal: Lanes, couplings: Lanes, tiny: float) -> None:
    """Root-free QR sweeps (Pal, Walker and Kahan) with Wilkinson's shift."""
    for last in range(len(diagonal) - 1, 0, -1):
        couplings[last] = 0.0
        for _ in range(_MAX_SWEEPS):
            if not max_across(np.maximum(couplings[last - 1], 0)) > _CONVERGED * tiny:
                break
            half = 0.5 * (diagonal[last - 1] - diagonal[last])
            coupling = couplings[last - 1] + tiny
            root = np.sqrt(half * half + coupling)
            shift = diagonal[last] - coupling / (half + where(half > 0, root, -root))
            gamma = diagonal[0] - shift
            pivot = gamma * gamma
            cosine = 1.0
            for i in range(last):
                coupling = couplings[i] + tiny
                inverse = 1 / (pivot + coupling)
                c, s = pivot * inverse, coupling * inverse
                below = diagonal[i + 1]
                following = c * (below - shift) - s * gamma
                secant = (pivot + coupling) / pivot  # 1/c, without waiting for c
                pivot = where(secant < np.inf, following * following * secant, cosine * coupling)
                diagonal[i] = gamma + below - following
                couplings[i] = s * (pivot + couplings[i + 1])
                gamma, cosine = following, c
            diagonal[last] = shift + gamma
