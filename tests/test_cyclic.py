import numpy as np
import pytest
from helpers import normal
from hypothesis import given
from hypothesis import strategies as st

from simulator import cyclic, signals


def strongest(alpha, magnitude, low, high):
    inside = (alpha > low) & (alpha < high)
    return alpha[inside][magnitude[inside].argmax()]


def test_bpsk_peaks_at_its_symbol_rate_and_every_sample_counts():
    iq = signals.SingleCarrier("bpsk", 7).samples(np.random.default_rng(0), 1, 12_000)[0]
    alpha, magnitude = cyclic.profile(iq)
    assert strongest(alpha, magnitude, 0.05, 1) == pytest.approx(1 / 7, abs=alpha[1])
    for end in (0, -1):
        changed = iq.copy()
        changed[end] += 100
        assert not np.allclose(cyclic.profile(changed)[1], magnitude)


def test_ofdm_has_a_line_at_its_symbol_rate():
    iq = signals.OFDM(oversampling=2).samples(np.random.default_rng(0), 1, 64_000)[0]
    alpha, magnitude = cyclic.profile(iq, fft_size=512)
    assert strongest(alpha, magnitude, 0.003, 0.009) == pytest.approx(1 / 160, abs=alpha[1])


@pytest.mark.parametrize(("low", "high"), [(0.125, 0.25), (-0.375, 0.375), (-0.3125, -0.185)])
def test_two_tones_correlate_at_their_mean_frequency_and_their_difference(low, high):
    time = np.arange(3001)
    frequency, alpha, magnitude = cyclic.fam(
        np.exp(2j * np.pi * low * time) + np.exp(2j * np.pi * high * time), 32
    )
    row, column = np.unravel_index((magnitude * (alpha > 0.05)).argmax(), magnitude.shape)
    assert alpha[column] == pytest.approx(high - low, abs=alpha[1])
    assert frequency[row] == pytest.approx((low + high) / 2, abs=1 / 64)


def test_density_matches_welch():
    from scipy.signal import get_window, welch

    iq = signals.OFDM().samples(np.random.default_rng(1), 1, 40_000)[0] + normal(
        np.random.default_rng(2), 40_000
    )
    taper = get_window("hamming", 16, fftbins=False)
    expected = welch(iq, window=taper, noverlap=12, detrend=False, return_onesided=False)[1]
    assert cyclic.profile_and_density(iq, 16)[2] == pytest.approx(
        np.fft.fftshift(expected), rel=2e-3
    )


@given(st.integers(16, 700), st.sampled_from([4, 8, 12, 16]), st.integers(-12, 12))
def test_profile_is_the_plane_s_maximum_at_any_length_and_scale(samples, size, exponent):
    iq = normal(np.random.default_rng(samples), 2, 3, samples)
    alpha, magnitude = cyclic.profile(iq * 10.0**exponent, size)
    plane = cyclic.fam(iq[1, 2], size)
    assert np.array_equal(alpha, plane.alpha)
    assert np.allclose(
        magnitude[1, 2] / 100.0**exponent, plane.magnitude.max(axis=0), rtol=1e-3, atol=1e-5
    )


@pytest.mark.parametrize(
    ("iq", "size", "cause"),
    [(np.ones(8), 64, "at least"), (np.ones(99), 6, "multiple"), (np.full(99, np.nan), 8, "NaN")],
)
def test_refusals(iq, size, cause):
    with pytest.raises(ValueError, match=cause):
        cyclic.profile(iq, size)
