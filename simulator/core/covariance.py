"""Sample covariances: computed from samples, or drawn directly with the same distribution."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Complex, Int, Real, to_real
from simulator.core.compiled import kernel
from simulator.core.randomness import complex_normal

_TILE = 512


def of_windows(iq: Complex, edges: Int) -> Complex:
    """X Xᴴ / n for each window of (trials, users, samples): (trials, windows, users, users).

    Sums run in float64, or a strong signal would drown the smallest eigenvalue in rounding.
    """
    trials, users, _ = iq.shape
    result = np.zeros((trials, len(edges) - 1, users, users), np.complex128)
    _accumulate(
        np.require(iq, np.complex64, ["C", "W"]), edges, result, np.empty((2, users, _TILE))
    )
    return result


def draw(
    rng: Generator, gains: Complex, energies: Real, noise_powers: Real, edges: Int, real: bool
) -> Complex:
    """Window covariances of h·s + white Gaussian noise, without drawing the samples.

    Exactly, for any waveform s, X Xᴴ = (h‖s‖ + w)(h‖s‖ + w)ᴴ + Wishart(n - 1). `gains` and
    `noise_powers` are (trials, users), and `energies` is ‖s‖², (trials, windows).
    Each window must hold more samples than there are users.
    """
    (trials, users), lengths = gains.shape, np.diff(edges)
    normals = complex_normal(rng, (trials, len(lengths), users * (users + 1) // 2))
    if real:
        normals = to_real(normals).astype(np.complex64)
    freedom = lengths[:, None] - 1 - np.arange(users)
    squares = _sum_of_squares(rng, freedom, (trials, *freedom.shape), real)
    result = np.empty((trials, len(lengths), users, users), np.complex128)
    _bartlett(
        np.ascontiguousarray(gains, np.complex128),
        np.sqrt(energies, dtype=float),
        np.sqrt(noise_powers, dtype=float),
        normals,
        np.sqrt(squares),
        lengths,
        result,
        np.empty((users, users + 1), np.complex128),
    )
    return result


def draw_powers(
    rng: Generator, gains: Complex, energies: Real, noise_powers: Real, samples: int, real: bool
) -> Real:
    """The diagonal of `draw` for one window, at a cost linear in the number of users."""
    along = complex_normal(rng, gains.shape)
    along = gains * np.sqrt(energies) + np.sqrt(noise_powers) * (to_real(along) if real else along)
    across = noise_powers * _sum_of_squares(rng, samples - 1, gains.shape, real)
    return (along.real**2 + along.imag**2 + across) / samples


def _sum_of_squares(rng: Generator, terms: Int | int, shape: tuple[int, ...], real: bool) -> Real:
    return rng.chisquare(terms, shape) if real else rng.standard_gamma(terms, shape)


@kernel
def _bartlett(
    gains: Complex,
    norms: Real,
    deviations: Real,
    normals: Complex,
    pivots: Real,
    lengths: Int,
    result: Complex,
    factor: Complex,
) -> None:
    trials, windows, users = pivots.shape
    for t in range(trials):
        for w in range(windows):
            drawn, share = 0, 1 / lengths[w]
            for i in range(users):
                for k in range(i + 1):
                    factor[i, k] = normals[t, w, drawn + k] * deviations[t, i]
                drawn += i + 1
                factor[i, 0] += gains[t, i] * norms[t, w]
                factor[i, i + 1] = pivots[t, w, i] * deviations[t, i]
                for j in range(i + 1):
                    x = y = 0.0
                    for k in range(j + 2):
                        a, b = factor[i, k], factor[j, k]
                        x += a.real * b.real + a.imag * b.imag
                        y += a.imag * b.real - a.real * b.imag
                    result[t, w, j, i] = complex(x * share, -y * share)
                    result[t, w, i, j] = complex(x * share, y * share if j < i else 0.0)


@kernel
def _accumulate(iq: Complex, edges: Int, result: Complex, tile: Real) -> None:
    trials, windows, users, _ = result.shape
    re, im = tile[0], tile[1]
    for t in range(trials):
        for w in range(windows):
            share = 1 / (edges[w + 1] - edges[w])
            for start in range(edges[w], edges[w + 1], _TILE):
                length = min(_TILE, edges[w + 1] - start)
                for i in range(users):
                    row = iq[t, i, start:]
                    for n in range(length):
                        re[i, n], im[i, n] = row[n].real, row[n].imag
                    for j in range(i + 1):
                        x = y = 0.0
                        for n in range(length):
                            x += re[i, n] * re[j, n] + im[i, n] * im[j, n]
                            y += im[i, n] * re[j, n] - re[i, n] * im[j, n]
                        total = result[t, w, i, j] + complex(x * share, y * share if j < i else 0.0)
                        result[t, w, j, i], result[t, w, i, j] = total.conjugate(), total
