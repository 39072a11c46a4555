import numpy as np
import pytest
from helpers import normal
from hypothesis import given
from hypothesis import strategies as st

from simulator import manifold
from simulator.core.eigen import eigenvalues


def points(seed, *shape, real=False):
    x = normal(np.random.default_rng(seed), *shape, 2 * shape[-1] + 2)
    x = x.real if real else x
    return x @ x.conj().swapaxes(-1, -2)


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize("size", [1, 2, 5, 16, 40, 130])
def test_agrees_with_pyriemann(size, real):
    from pyriemann.geometry.distance import distance_riemann
    from pyriemann.geometry.mean import mean_riemann

    a, b = points(1, 12, size, real=real), points(2, 12, size, real=real)
    assert manifold.distance(a, b) == pytest.approx(distance_riemann(a, b), rel=1e-9)
    assert manifold.distance(a, b[0]) == pytest.approx(distance_riemann(a, b[0]), rel=1e-9)
    assert np.allclose(manifold.mean(a), mean_riemann(a, tol=1e-11, maxiter=300), atol=1e-6)
    assert np.iscomplexobj(manifold.mean(a)) != real


def test_known_means():
    pair = [np.diag([np.e**2, 1]), np.eye(2)]
    assert np.allclose(manifold.mean(pair), np.diag([np.e, 1]))
    assert np.allclose(manifold.midpoint(*pair), np.diag([np.e, 1]))
    batch = points(3, 4, 2, 3)
    assert np.allclose(manifold.mean(batch), manifold.midpoint(batch[:, 0], batch[:, 1]))


@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(-200, 200))
def test_is_invariant_at_any_scale(seed, size, exponent):
    a, b, mixing = points(seed, 3, size)
    scale, expected = 10.0**exponent, manifold.distance(a, b)
    assert manifold.distance(scale * b, scale * a) == pytest.approx(expected)
    assert manifold.distance(mixing @ a @ mixing, mixing @ b @ mixing) == pytest.approx(expected)
    assert manifold.distance(a, scale * a) == pytest.approx(
        abs(np.log(scale)) * size**0.5, abs=1e-9
    )
    assert np.allclose(manifold.mean([scale * a, scale * b]) / scale, manifold.midpoint(a, b))


def test_mean_of_widely_spread_points_is_stationary():
    from scipy.linalg import inv, logm, sqrtm

    rotations = np.linalg.qr(np.random.default_rng(0).standard_normal((6, 3, 3)))[0]
    spread = rotations @ np.diag([1e-4, 1, 1e4]) @ rotations.swapaxes(1, 2)
    whitening = inv(sqrtm(manifold.mean(spread)))
    assert abs(sum(logm(whitening @ point @ whitening) for point in spread)).max() < 1e-5


@given(
    st.integers(0, 10**6),
    st.lists(st.sampled_from([-3, 0, 1e-9, 1, 1, 1 + 1e-9, 7]), min_size=1, max_size=20),
)
def test_eigenvalues_with_clusters_and_zeros(seed, spectrum):
    basis = np.linalg.qr(normal(np.random.default_rng(seed), 100, len(spectrum), len(spectrum)))[0]
    basis[0] = np.eye(len(spectrum))
    found = eigenvalues((basis * spectrum) @ basis.conj().swapaxes(1, 2))
    assert abs(found - sorted(spectrum)).max() < 1e-12


def test_refuses_what_is_not_on_the_manifold():
    x = normal(np.random.default_rng(0), 8, 4)
    for pair in [(x @ x.conj().T, np.eye(8)), (np.eye(8), x @ x.conj().T)]:
        with pytest.raises(ValueError, match="singular"):
            manifold.distance(*pair)
    with pytest.raises(ValueError, match="NaN"):
        manifold.mean(np.full((2, 2, 2), np.nan))
    with pytest.raises(ValueError, match="Hermitian"):
        manifold.distance([[2, 1], [0, 2]], np.eye(2))
