import numpy as np
import pytest
from helpers import SAMPLED, agrees, normal
from hypothesis import given
from hypothesis import strategies as st

import simulator as sim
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


@pytest.mark.parametrize("size", [4, 12, 16, 20, 28, 32, 44, 64])
@pytest.mark.parametrize("samples", [64, 333, 1440, 5000])
def test_the_kernel_gives_the_profile_that_torch_does(size, samples):
    iq = normal(np.random.default_rng(size), 2, samples) + np.exp(0.7j * np.arange(samples))
    kernel, torch = (cyclic.profile_and_density(iq, size, device) for device in ("cpu", "cpu:0"))
    for found, expected in zip(kernel, torch, strict=True):
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_the_strip_analyzer_is_its_definition():
    iq, size = normal(np.random.default_rng(0), 96), 8
    lags, time = np.arange(-4, 4), np.arange(96)
    taper = 0.54 + 0.46 * np.cos(2 * np.pi * lags / size)
    frequency, alpha, plane = sim.cyclic.ssca(iq, size)
    for row, column in [(8, 0), (9, 12), (4, 24), (7, 36)]:
        channel = frequency[row] + alpha[column] / 2
        shifted = np.pad(iq, 4)[time[:, None] + lags + 4]
        demodulate = shifted @ (taper * np.exp(-2j * np.pi * channel * lags))
        expected = abs(np.mean(demodulate * iq.conj() * np.exp(-2j * np.pi * alpha[column] * time)))
        assert plane[row, column] == pytest.approx(expected, rel=1e-4)


def test_the_strip_analyzer_agrees_with_fam():
    rng = np.random.default_rng(0)
    iq = sim.signals.SingleCarrier("bpsk", 8).samples(rng, 1, 16_384)[0] + normal(rng, 16_384) / 2
    found = []
    for method in ("fam", "ssca"):
        alpha, profile, density = sim.cyclic.profile_and_density(iq, 64, method=method)
        line = (profile * (alpha > 0.05)).argmax()
        found.append([alpha[line], profile[line], density.mean(), density.max()])
    assert found[0][0] == found[1][0] == 1 / 8
    assert found[1] == pytest.approx(found[0], rel=0.05)


@pytest.mark.parametrize("delay", [0, 16])
def test_the_fresh_filter_is_the_least_squares_one(delay):
    scenario = sim.Scenario(users=1, samples=100, snr_db=0, pfa=0.3)
    model = sim.train(scenario, detector=sim.detectors.FRESH(0.05, [0.2], taps=3, delay=delay))
    iq = sim.sample(scenario)
    x, n = iq[0, 0], np.arange(delay + 1, 100 - (delay == 0))
    branches = [(x, 0.05), (x, -0.05), (x.conj(), 0.2)]
    inputs = np.array(
        [y[n - delay - lag] * np.exp(2j * np.pi * a * n) for y, a in branches for lag in (-1, 0, 1)]
    )
    residual = np.linalg.lstsq(inputs.T, x[n])[1][0]
    assert model.score(iq) == pytest.approx(1 - residual / np.sum(abs(x[n]) ** 2), rel=1e-3)


def test_emd_keeps_a_slow_signal_and_takes_out_most_of_the_noise():
    from simulator.detectors.observation import Observation

    report = sim.detectors.IGEMD(windows=1, modes=2).local
    noise = normal(np.random.default_rng(0), 10, 2, 1000)
    tone = np.exp(2j * np.pi * 0.01 * np.arange(1000))
    idle, busy = (
        report(Observation.of(iq))[:, 0].real.mean(axis=0) for iq in (noise, noise + tone)
    )
    assert idle[0, 0] < 0.3
    assert busy[0, 1] == pytest.approx(1, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("loss", [0, 0.2])
def test_emd_holds_its_pfa_and_helps_with_a_slow_signal(loss):
    link = sim.network.Link(loss, bit_error_rate=loss / 20_000)
    scenario = sim.Scenario(
        users=2, samples=256, signal=sim.signals.Tone(0.01), snr_db=-10, link=link
    )
    result = sim.sweep(
        scenario, detector=[sim.detectors.IGEMD(2), sim.detectors.IGDNN(2)], trials=2000
    )
    assert agrees(result, "pfa", 0.1, SAMPLED)
    assert result["pd"][0] > result["pd"][1] + 0.05


@pytest.mark.parametrize(
    "link", [sim.network.Link(), sim.network.Link(0.2, 1e-4)], ids=["ideal", "faulty"]
)
def test_a_detector_on_strips_holds_its_pfa(link):
    detector = sim.detectors.CyclicSVM(8, method="ssca")
    result = sim.sweep(
        sim.Scenario(users=2, samples=64, snr_db=-3), detector=detector, link=link, trials=2000
    )
    assert agrees(result, "pfa", 0.1, SAMPLED)
    assert result["pd"] > 0.8
