"""The kernels on vector lanes, against the plain NumPy that they stand for."""

import numpy as np
import pytest
from helpers import normal
from hypothesis import given
from hypothesis import strategies as st

from simulator import Receivers
from simulator.core import covariance
from simulator.core.arrays import window_edges
from simulator.core.filtering import detuned, echoed
from simulator.detectors.band_search import powers_and_eigenvalues
from simulator.detectors.blanking import blank_impulses


@given(st.integers(1, 7), st.integers(3, 600), st.integers(1, 3), st.integers(0, 17))
def test_covariances_of_any_length_read_nothing_beyond_their_window(users, samples, windows, gap):
    iq = np.full((2, users, samples + gap), np.nan, np.complex64)[..., :samples]
    iq[:] = normal(np.random.default_rng(samples), *iq.shape)
    edges = window_edges(samples, windows)
    parts = np.split(iq.astype(complex), edges[1:-1], axis=-1)
    expected = np.stack([x @ x.conj().mT / x.shape[-1] for x in parts], axis=1)
    assert covariance.of_windows(iq, edges) == pytest.approx(expected, abs=1e-12)


@given(
    st.integers(1, 200), st.lists(st.integers(0, 250), min_size=1, max_size=4), st.integers(1, 70)
)
def test_echoes_with_moving_gains(samples, delays, step):
    rng = np.random.default_rng(samples)
    waveform = normal(rng, 2, samples)
    knots = normal(rng, 2, 3, samples // step + 2, len(delays))
    echoes = np.stack([np.roll(waveform, delay, axis=1) for delay in delays], axis=-1)[:, None]
    before, ramp = np.divmod(np.arange(samples), step)
    gains = knots[:, :, before] + np.diff(knots, axis=2)[:, :, before] * ramp[:, None] / step
    found = echoed(waveform, np.array(delays), knots, step)
    assert found == pytest.approx((gains * echoes).sum(axis=-1), abs=1e-4)
    found = echoed(waveform, np.array(delays), knots[:, :, :1])
    assert found == pytest.approx((knots[:, :, :1] * echoes).sum(axis=-1), abs=1e-4)


@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 3, 47), (1, 1, 100_000)])
def test_detuning(shape):
    signal = normal(np.random.default_rng(0), *shape)
    frequencies = np.array([[0.0], [-0.4], [1e-5]])
    expected = signal * np.exp(2j * np.pi * frequencies * np.arange(shape[-1]))
    assert np.allclose(detuned(signal, frequencies), expected, atol=1e-5)


@pytest.mark.parametrize("users", [1, 2, 5, 24])
@pytest.mark.parametrize("kind", ["noise", "strong", "identity", "twins", "silent"])
def test_each_band_s_largest_eigenvalue(users, kind):
    rng = np.random.default_rng(users)
    iq = normal(rng, 2, 40, users, 30)
    if kind == "strong":
        iq[:, 7] += 1e4 * normal(rng, 2, users, 1) * normal(rng, 2, 1, 30)
    cells = iq @ iq.conj().mT * (kind != "silent")
    if kind in ("identity", "twins"):
        basis = np.linalg.qr(normal(rng, users, users))[0]
        cells[:] = (basis * (1 + (kind == "twins") * (np.arange(users) < 2))) @ basis.conj().T
    gains = np.ones((2, users)) + (kind == "noise") * rng.random((2, users))
    bands = np.array([(x, x + width) for width in (1, 3, 20) for x in range(0, 40, 1 + width // 4)])
    sums = np.stack([cells.take(range(*band), axis=1, mode="wrap").sum(1) for band in bands], 1)
    values = np.linalg.eigvalsh(sums * (gains[:, :, None] * gains[:, None])[:, None])
    powers, largest = powers_and_eigenvalues(cells, gains, bands)
    assert powers == pytest.approx(values.sum(axis=-1), rel=1e-5)
    assert largest == pytest.approx(values[..., -1], rel=1e-4)


@pytest.mark.parametrize("real", [False, True])
def test_lone_impulses_are_blanked_and_bursts_stay(real):
    iq = np.ones((2, 2, 1000), np.float32 if real else np.complex64)
    lone = [0, 255, 256, 600, 999]
    iq[0, 1, lone] = iq[1, 0, 250:270] = 30
    expected = iq.copy()
    expected[0, 1, lone] = 0
    assert np.array_equal(blank_impulses(iq), expected)
    assert iq[0, 1, 0] == 30


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.complex64, np.complex128])
def test_a_converter_takes_any_precision(kind):
    digitized = Receivers(bits=2, headroom_db=0).digitize(None, np.array([[[-9, 0.1]]], kind))
    step = 0.5**1.5 if np.iscomplexobj(digitized) else 0.5
    assert digitized.real.ravel() == pytest.approx([-1.5 * step, 0.5 * step])
