"""Eigenvalues of many small Hermitian matrices at once.

LAPACK spends most of its time on call overhead at these sizes. Here each innermost loop runs
over a group of matrices, so that the compiler puts one matrix on each vector lane.
"""

from __future__ import annotations

import numpy as np

from simulator.core.arrays import Complex, Real
from simulator.core.compiled import helper, kernel

_LARGEST_FOR_LANES = 128
_TINY = 1e-100
_CONVERGED = 1e-30
_MAX_SWEEPS = 60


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
    # Not a power of two, whose rows would collide in the cache.
    lanes = min(160 if size <= 32 else 40, 8 * (1 + len(flat) // 8))
    _solve(
        flat,
        np.require(factor, np.complex128, ["C", "W"]),
        values,
        np.zeros((2, size, size, lanes)),
        np.zeros((6, size, lanes)),
        np.zeros((5, lanes)),
    )
    return values.reshape(matrices.shape[:-1])


@kernel
def _solve(
    matrices: Complex, whitener: Complex, values: Real, parts: Real, vectors: Real, scalars: Real
) -> None:
    re, im, diagonal, off_squared, scale = parts[0], parts[1], vectors[4], vectors[5], scalars[4]
    size, lanes = re.shape[1:]
    for start in range(0, len(matrices), lanes):
        used = min(lanes, len(matrices) - start)
        for t in range(lanes):
            matrix = matrices[start + min(t, used - 1)]
            largest = 1e-300
            for i in range(size):
                largest = max(largest, abs(matrix[i, i].real))
            scale[t], shrink = largest, 1 / largest
            for i in range(size):
                for j in range(size):
                    re[i, j, t] = matrix[i, j].real * shrink
                    im[i, j, t] = matrix[i, j].imag * shrink
        if len(whitener):
            _whiten(re, im, whitener)
        _tridiagonalize(re, im, vectors, scalars)
        _shifted_qr(diagonal, off_squared, scalars)
        for last in range(size - 1, 0, -1):
            for i in range(last):
                for t in range(lanes):
                    a, b = diagonal[i, t], diagonal[i + 1, t]
                    diagonal[i, t], diagonal[i + 1, t] = (b, a) if b < a else (a, b)
        for t in range(used):
            for i in range(size):
                values[start + t, i] = diagonal[i, t] * scale[t]


@helper
def _whiten(re: Real, im: Real, whitener: Complex) -> None:
    """Overwrite the lower triangle of A with that of W A Wᴴ. The diagonal of W is real."""
    size, lanes = re.shape[1:]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1):
            gain = whitener[i, i].real
            for t in range(lanes):
                re[i, j, t] *= gain
                im[i, j, t] *= gain
            for k in range(i):
                a, b = whitener[i, k].real, whitener[i, k].imag
                for t in range(lanes):
                    x, y = re[k, j, t], im[k, j, t]
                    re[i, j, t] += a * x - b * y
                    im[i, j, t] += a * y + b * x
        for j in range(i, -1, -1):
            gain = whitener[j, j].real
            for t in range(lanes):
                re[i, j, t] *= gain
                im[i, j, t] *= gain
            for k in range(j):
                a, b = whitener[j, k].real, whitener[j, k].imag
                for t in range(lanes):
                    x, y = re[i, k, t], im[i, k, t]
                    re[i, j, t] += a * x + b * y
                    im[i, j, t] += a * y - b * x


@helper
def _tridiagonalize(re: Real, im: Real, vectors: Real, scalars: Real) -> None:
    """Householder reflections on the lower triangle. Leaves the result in `vectors[4:]`."""
    size, lanes = re.shape[1:]
    u_re, u_im, p_re, p_im = vectors[0], vectors[1], vectors[2], vectors[3]
    diagonal, off_squared, gain, overlap = vectors[4], vectors[5], scalars[0], scalars[1]
    for k in range(size - 1):
        for t in range(lanes):
            off_squared[k, t] = 0.0
        for i in range(k + 1, size):
            for t in range(lanes):
                off_squared[k, t] += re[i, k, t] ** 2 + im[i, k, t] ** 2
        if k == size - 2:
            break
        # The reflection is I - u uᴴ, with |u|² = 2.
        for t in range(lanes):
            x, y = re[k + 1, k, t], im[k + 1, k, t]
            if x * x + y * y < _TINY**2:
                x, y = _TINY, 0.0
            head, norm = np.sqrt(x * x + y * y), np.sqrt(off_squared[k, t] + _TINY**2)
            re[k + 1, k, t], im[k + 1, k, t] = x * (1 + norm / head), y * (1 + norm / head)
            gain[t], overlap[t] = 1 / np.sqrt(norm * (norm + head)), 0.0
        for i in range(k + 1, size):
            for t in range(lanes):
                x, y = re[i, k, t] * gain[t], im[i, k, t] * gain[t]
                u_re[i, t], u_im[i, t] = x, y
                p_re[i, t], p_im[i, t] = re[i, i, t] * x, re[i, i, t] * y
            for j in range(k + 1, i):
                for t in range(lanes):
                    p_re[i, t] += re[i, j, t] * u_re[j, t] - im[i, j, t] * u_im[j, t]
                    p_im[i, t] += re[i, j, t] * u_im[j, t] + im[i, j, t] * u_re[j, t]
                for t in range(lanes):
                    p_re[j, t] += re[i, j, t] * u_re[i, t] + im[i, j, t] * u_im[i, t]
                    p_im[j, t] += re[i, j, t] * u_im[i, t] - im[i, j, t] * u_re[i, t]
        for i in range(k + 1, size):
            for t in range(lanes):
                overlap[t] += 0.5 * (u_re[i, t] * p_re[i, t] + u_im[i, t] * p_im[i, t])
        for i in range(k + 1, size):
            for t in range(lanes):
                p_re[i, t] -= overlap[t] * u_re[i, t]
                p_im[i, t] -= overlap[t] * u_im[i, t]
            for j in range(k + 1, i + 1):
                for t in range(lanes):
                    a, b, c, d = u_re[i, t], u_im[i, t], p_re[i, t], p_im[i, t]
                    e, f, g, h = u_re[j, t], u_im[j, t], p_re[j, t], p_im[j, t]
                    re[i, j, t] -= a * g + b * h + c * e + d * f
                    im[i, j, t] -= b * g - a * h + d * e - c * f
    for i in range(size):
        for t in range(lanes):
            diagonal[i, t] = re[i, i, t]


@helper
def _shifted_qr(diagonal: Real, off_squared: Real, scalars: Real) -> None:
    """Root-free QR sweeps (Pal, Walker and Kahan) with Wilkinson's shift, in all lanes at once."""
    size, lanes = diagonal.shape
    shift, gamma, cosine, pivot = scalars[0], scalars[1], scalars[2], scalars[3]
    for last in range(size - 1, 0, -1):
        for _ in range(_MAX_SWEEPS):
            unfinished = 0
            for t in range(lanes):
                unfinished += off_squared[last - 1, t] > _CONVERGED
            if not unfinished:
                break
            for t in range(lanes):
                half = 0.5 * (diagonal[last - 1, t] - diagonal[last, t])
                coupling = off_squared[last - 1, t] + _TINY
                root = np.sqrt(half * half + coupling)
                shift[t] = diagonal[last, t] - coupling / (half + (root if half > 0 else -root))
                gamma[t], cosine[t] = diagonal[0, t] - shift[t], 1.0
                pivot[t] = gamma[t] ** 2
            for i in range(last):
                more = 1.0 if i + 1 < last else 0.0
                for t in range(lanes):
                    coupling = off_squared[i, t] + _TINY
                    inverse = 1 / (pivot[t] + coupling)
                    c, s = pivot[t] * inverse, coupling * inverse
                    below = diagonal[i + 1, t]
                    g = c * (below - shift[t]) - s * gamma[t]
                    p = g * g / c if c > 0 else cosine[t] * coupling
                    diagonal[i, t] = gamma[t] + below - g
                    off_squared[i, t] = s * (p + more * off_squared[i + 1, t])
                    gamma[t], cosine[t], pivot[t] = g, c, p
            for t in range(lanes):
                diagonal[last, t] = shift[t] + gamma[t]
