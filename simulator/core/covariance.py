"""Sample covariances: computed from samples, or drawn directly with the same distribution."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from simulator.core import tensors
from simulator.core.arrays import Complex, Int, Real, to_real
from simulator.core.compiled import helper, kernel, lean_kernel, times
from simulator.core.lanes import (
    WIDTH,
    Lanes,
    complex_buffer,
    complexes,
    groups_of,
    load_some,
    rows_of,
    sum_across,
)
from simulator.core.randomness import complex_normal

_TILE = 256
_ROUNDING = 1e-15


def of_windows(iq: Complex, edges: Int) -> Complex:
    """X Xᴴ / n for each window of (trials, users, samples): (trials, windows, users, users).

    Sums run in float64, or a strong signal would drown the smallest eigenvalue in rounding.
    """
    if tensors.is_tensor(iq):
        return tensors.covariances(iq, edges)
    trials, users, _ = iq.shape
    result = np.zeros((trials, len(edges) - 1, users, users), np.complex128)
    tile = complex_buffer((users, _TILE // WIDTH), float)
    _accumulate(rows_of(iq), edges, result, tile)
    return result


class Terms(NamedTuple):
    """The window covariances of noise N and signals S, from which those of N + G·S follow.

    Each is (trials, windows, ...). S has a row for each user, or one row that they share.
    """

    noise: Complex
    cross: Complex
    """S Nᴴ / n."""
    signal: Complex

    @classmethod
    def of(cls, noise: Complex, signal: Complex, edges: Int) -> Terms:
        """From their samples, each (trials, rows, samples)."""
        users = noise.shape[1]
        both = tensors.library_of(noise).concatenate([noise, signal], axis=1)
        joint = of_windows(both, edges)
        blocks = (
            joint[..., :users, :users],
            joint[..., users:, :users],
            joint[..., users:, users:],
        )
        return cls(*map(np.ascontiguousarray, blocks))

    @classmethod
    def draw(
        cls, rng: Generator, signal: Complex, noise_powers: Real, edges: Int, real: bool
    ) -> Terms:
        """For white Gaussian noise of these powers, (trials, users), without drawing its samples.

        Each window must hold as many samples as there are users and rows of the signal.
        """
        trials, users = noise_powers.shape
        rows = signal.shape[-1]
        normals, pivots = covariance_noise(rng, trials, users, rows, edges, real)
        silence = np.zeros((trials, users, rows))
        factors = root(signal)
        noise = covariances_with(silence, factors, noise_powers, normals, pivots, edges)
        deviations = np.sqrt(noise_powers)
        return cls(noise, _cross(factors, normals, deviations, np.diff(edges)), signal)

    def at(self, gains: Complex) -> Complex:
        """The covariances with the signal at these gains, (trials, users)."""
        if not gains.any():
            return self.noise
        result = np.empty_like(self.noise)
        _combine(*self, np.ascontiguousarray(gains, np.complex128), result)
        return result


def root(matrices: Complex) -> Complex:
    """An L with L Lᴴ = A for each A in (..., n, n), which may be singular."""
    size = matrices.shape[-1]
    if size == 1:
        return np.sqrt(matrices.real).astype(np.complex128)
    copies = matrices.astype(np.complex128, order="C")
    return _cholesky(copies.reshape(-1, size, size)).reshape(matrices.shape)


def covariance_noise(
    rng: Generator, trials: int, users: int, signals: int, edges: Int, real: bool
) -> tuple[Complex, Real]:
    """All that a covariance keeps of white noise: the normals and pivots of a Bartlett factor."""
    lengths = np.diff(edges)
    count = users * signals + users * (users - 1) // 2
    normals = complex_normal(rng, (trials, len(lengths), count))
    if real:
        normals = to_real(normals).astype(np.complex64)
    freedom = lengths[:, None] - signals - np.arange(users)
    return normals, np.sqrt(_sum_of_squares(rng, freedom, (trials, *freedom.shape), real))


def covariances_with(
    gains: Complex, roots: Complex, noise_powers: Real, normals: Complex, pivots: Real, edges: Int
) -> Complex:
    """Window covariances of HS + that noise, for K waveforms S with S Sᴴ = L Lᴴ.

    Exactly, X Xᴴ = (HL + W)(HL + W)ᴴ + Wishart(n - K). The `gains` H are (trials, users, K), and
    the `roots` L are (trials, windows, K, K).
    """
    trials, users, signals = gains.shape
    result = np.empty((trials, len(edges) - 1, users, users), np.complex128)
    _bartlett(
        np.ascontiguousarray(gains, np.complex128),
        np.ascontiguousarray(roots, np.complex128),
        np.sqrt(noise_powers, dtype=float, order="C"),
        normals,
        pivots,
        np.diff(edges),
        result,
        np.empty((users, users + signals), np.complex128),
    )
    return result


def power_noise(
    rng: Generator, shape: tuple[int, ...], lengths: Int, real: bool
) -> tuple[Complex, Real]:
    """All that a power keeps of white noise: its part along the signal, and its energy across."""
    along = complex_normal(rng, shape)
    others = lengths - 1 if np.ptp(lengths) else int(lengths[0]) - 1  # one number draws faster
    return to_real(along) if real else along, _sum_of_squares(rng, others, shape, real)


@helper
def energy_with(signal: Any, noise_power: Any, along: Any, across: Any) -> Any:
    """The energy of that noise plus a signal whose own energy is |`signal`|²."""
    deviation = np.sqrt(noise_power)
    real = signal.real + deviation * along.real
    imaginary = signal.imag + deviation * along.imag
    return real**2 + imaginary**2 + noise_power * across


def _sum_of_squares(rng: Generator, terms: Int | int, shape: tuple[int, ...], real: bool) -> Real:
    return rng.chisquare(terms, shape) if real else rng.standard_gamma(terms, shape)


@lean_kernel
def _bartlett(
    gains: Complex,
    roots: Complex,
    deviations: Real,
    normals: Complex,
    pivots: Real,
    lengths: Int,
    result: Complex,
    factor: Complex,
) -> None:
    trials, windows, users = pivots.shape
    signals = gains.shape[2]
    for t in range(trials):
        for w in range(windows):
            drawn, share = 0, 1 / lengths[w]
            for i in range(users):
                for k in range(i + signals):
                    factor[i, k] = times(normals[t, w, drawn + k], deviations[t, i])
                drawn += i + signals
                if signals == 1:  # the usual case, which the loops would slow down
                    factor[i, 0] += times(gains[t, i, 0], roots[t, w, 0, 0])
                else:
                    for m in range(signals):
                        for k in range(signals if gains[t, i, m] else 0):
                            factor[i, k] += times(gains[t, i, m], roots[t, w, m, k])
                factor[i, i + signals] = pivots[t, w, i] * deviations[t, i]
                for j in range(i + 1):
                    x = y = 0.0
                    for k in range(j + signals + 1):
                        a, b = factor[i, k], factor[j, k]
                        x += a.real * b.real + a.imag * b.imag
                        y += a.imag * b.real - a.real * b.imag
                    result[t, w, j, i] = complex(x * share, -y * share)
                    result[t, w, i, j] = complex(x * share, y * share if j < i else 0.0)


@kernel
def _cross(factors: Complex, normals: Complex, deviations: Real, lengths: Int) -> Complex:
    """S Nᴴ / n. The first normals of each user are its noise along the signal's rows."""
    trials, windows, rows, _ = factors.shape
    users = deviations.shape[1]
    cross = np.empty((trials, windows, rows, users), np.complex128)
    for t in range(trials):
        for w in range(windows):
            share = lengths[w] ** -0.5
            for j in range(users):
                first = j * rows + j * (j - 1) // 2
                for i in range(rows):
                    total = 0j
                    for k in range(rows):
                        total += times(factors[t, w, i, k], normals[t, w, first + k].conjugate())
                    cross[t, w, i, j] = times(total, deviations[t, j] * share)
    return cross


@lean_kernel
def _combine(
    noise: Complex, cross: Complex, signal: Complex, gains: Complex, result: Complex
) -> None:
    trials, windows, users, _ = noise.shape
    own = int(signal.shape[2] > 1)
    for t in range(trials):
        for i in range(users):
            p, first = i * own, gains[t, i]
            for j in range(i + 1):
                q, second = j * own, gains[t, j].conjugate()
                both = times(first, second)
                for w in range(windows):
                    total = noise[t, w, i, j] + times(both, signal[t, w, p, q])
                    total += times(first, cross[t, w, p, j])
                    total += times(second, cross[t, w, q, i].conjugate())
                    result[t, w, j, i] = total.conjugate()
                    result[t, w, i, j] = complex(total.real, total.imag if j < i else 0.0)


@kernel
def _cholesky(matrices: Complex) -> Complex:
    """The largest pivot goes first, which keeps it stable. The matrices are used up."""
    count, size, _ = matrices.shape
    factors = np.zeros_like(matrices)
    for index in range(count):
        rest, factor = matrices[index], factors[index]
        rounding = 0.0
        for k in range(size):
            pivot = 0
            for i in range(size):
                if rest[i, i].real > rest[pivot, pivot].real:
                    pivot = i
            largest = rest[pivot, pivot].real
            rounding = max(rounding, _ROUNDING * largest)
            if largest <= rounding:
                break
            for i in range(size):
                factor[i, k] = times(rest[i, pivot], largest**-0.5)
            for i in range(size):
                for j in range(size):
                    rest[i, j] -= times(factor[i, k], factor[j, k].conjugate())
    return factors


@lean_kernel
def _accumulate(iq: Complex, edges: Int, result: Complex, tile: Real) -> None:
    trials, windows, users, _ = result.shape
    rows = complexes(tile)
    for t in range(trials):
        for w in range(windows):
            share = 1 / (edges[w + 1] - edges[w])
            for start in range(edges[w], edges[w + 1], _TILE):
                length = min(_TILE, edges[w + 1] - start)
                steps = groups_of(length)
                for i in range(users):
                    for step in range(steps):
                        first = start + step * WIDTH
                        rows[i, step] = load_some(iq[t, i], first, start + length - first)
                _add_products(rows, steps, share, result[t, w])


@helper
def _add_products(rows: Lanes, steps: int, share: float, matrix: Complex) -> None:
    for i in range(len(rows)):
        for j in range(i + 1):
            real = imaginary = 0.0
            for step in range(steps):
                a, b = rows[i, step], rows[j, step]
                real = real + a.real * b.real + a.imag * b.imag
                imaginary = imaginary + a.imag * b.real - a.real * b.imag
            product = complex(sum_across(real), sum_across(imaginary) if j < i else 0.0)
            total = matrix[i, j] + times(product, share)
            matrix[j, i], matrix[i, j] = total.conjugate(), total
