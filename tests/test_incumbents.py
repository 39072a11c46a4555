"""Radar, television, microphones and the 3GPP delay lines, each against its law."""

import numpy as np
import pytest
from helpers import SIGNIFICANCE, normal
from scipy import signal, special, stats

import simulator as sim
from simulator import channels, signals
from simulator.core.arrays import runs
from simulator.signals.radar import Burst

# Pulse in µs, chirp in MHz, pulses a second and pulses a burst, after NTIA TM 18-527.
BINS = {
    "P0N1": [(0.5, 2.5), (0, 0), (900, 1100), (15, 40)],
    "P0N2": [(13, 52), (0, 0), (300, 3000), (5, 20)],
    "Q3N1": [(3, 5), (50, 100), (300, 3000), (8, 24)],
    "Q3N2": [(10, 30), (1, 10), (300, 3000), (2, 8)],
    "Q3N3": [(50, 100), (50, 100), (300, 3000), (8, 24)],
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", BINS)
def test_a_bin_s_figures_are_uniform_in_their_spans(name, rng):
    bursts = [signals.Radar(name).burst(rng, 800_000) for _ in range(1000)]
    figures = [
        (1e6 * x.width_s, abs(x.chirp_hz) / 1e6, 1 / np.diff(x.starts_s).mean()) for x in bursts
    ]
    for values, (low, high) in zip(np.transpose(figures), BINS[name], strict=False):
        assert low <= values.min() and values.max() <= high
        assert not high or stats.kstest(values, "uniform", (low, high - low)).pvalue > SIGNIFICANCE
    least, most = BINS[name][3]
    assert {len(x.starts_s) for x in bursts} == set(range(least, most + 1))
    assert all(0 <= x.starts_s[0] < x.starts_s[-1] + x.width_s <= 0.08 for x in bursts)
    assert {np.sign(x.chirp_hz) for x in bursts} == ({-1, 1} if name[0] == "Q" else {0})


@pytest.mark.parametrize(("chirp_hz", "code"), [(0, (1,)), (0, (1, 1, -1, 1)), (6e6, (1,)), (-8e7, (1,))])  # fmt: skip
def test_a_pulse_s_spectrum_is_the_integral_of_its_waveform(chirp_hz, code):
    time_s = ((np.arange(40_000) + 0.5) / 40_000 - 0.5) * 20e-6
    pulse = np.repeat(code, 40_000 // len(code)) * np.exp(
        2j * np.pi * (1e6 * time_s + chirp_hz / 40e-6 * time_s**2)
    )
    frequencies_hz = np.linspace(-5e6, 5e6, 23)
    expected = np.exp(-2j * np.pi * frequencies_hz[:, None] * time_s) @ pulse / 40_000
    burst = Burst(20e-6, chirp_hz, code, 1e6, np.zeros(1))
    assert burst.spectrum(frequencies_hz) / 20e-6 == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["P0N2", "Q3N2"])
def test_the_waveform_has_its_bin_s_pulses(name, rng):
    widths_us, _, rates, counts = BINS[name]
    for waveform in signals.Radar(name, center_hz=0, rate_hz=20e6).samples(rng, 8, 1_600_000):
        envelope = np.convolve(abs(waveform), np.ones(20), "same")
        starts, stops = runs(envelope > envelope.max() / 2).T / 20
        assert counts[0] <= len(starts) <= counts[1]
        assert widths_us[0] - 1 < (stops - starts).mean() < widths_us[1] + 1
        assert np.ptp(np.diff(starts)) < 0.2
        assert rates[0] < 1e6 / np.diff(starts)[0] < rates[1]
        assert np.mean(abs(waveform) ** 2) == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize("name", BINS)
def test_the_peak_snr_is_that_after_a_filter_of_1_mhz(name):
    radar = signals.Radar(name, peak_snr=True, center_hz=1e6)
    scenario = sim.Scenario(users=1, samples=1800, sample_rate_hz=10e6, signal=radar, snr_db=70)
    spectra = np.fft.fftshift(np.fft.fft(sim.sample(scenario, 60)[:, 0]), axes=-1)
    firsts = np.clip(abs(spectra).argmax(axis=1) - 90, 0, 1620)[:, None]
    passed = (np.arange(1800) >= firsts) & (np.arange(1800) < firsts + 180)
    peaks = (abs(np.fft.ifft(spectra * passed)) ** 2).max(axis=1)
    assert np.median(10 * np.log10(peaks / 0.1)) == pytest.approx(70, abs=0.25)


def test_a_data_set_names_each_radar_s_bin():
    scenario = sim.Scenario(users=1, samples=1500, sample_rate_hz=10e6, signal="radar", snr_db=60)
    data = sim.dataset(scenario, trials=600)
    power = abs(data["iq"].values[:, 0]) ** 2
    lengths = (power > power.max(axis=1, keepdims=True) / 4).sum(axis=1)
    by_bin = {name: lengths[data["signal"].values == f"radar {name}"] for name in BINS}
    assert stats.chisquare([len(x) for x in by_bin.values()]).pvalue > SIGNIFICANCE
    assert by_bin["P0N1"].max() < 30 < 110 < by_bin["P0N2"].min()


@pytest.mark.parametrize("rate_hz", [6e6, 10.76e6, 25e6])
def test_atsc_has_its_spectrum_and_its_pilot(rate_hz, rng):
    waveforms = signals.ATSC(rate_hz=rate_hz).samples(rng, 20, 50_000)
    carrier = np.exp(2j * np.pi * (309_440.56 - 3e6) / rate_hz * np.arange(50_000))
    pilots = waveforms @ carrier.conj() / 50_000
    data = waveforms - pilots[:, None] * carrier
    ratio = np.mean(abs(pilots) ** 2) / np.mean(abs(data) ** 2)
    assert 10 * np.log10(ratio) == pytest.approx(-11.3, abs=0.15)
    hz, density = signal.welch(data, rate_hz, nperseg=1024, detrend=False, return_onesided=False)
    density = density.mean(axis=0) * 10_762_237.76 / 2 * (1 + ratio)
    shape = np.cos(np.pi / 2 * np.clip((abs(hz) - 2.381e6) / 0.619e6, 0, 1)) ** 2
    assert density == pytest.approx(shape, abs=0.15)


def test_atsc_demodulates_to_eight_levels_with_a_sync_in_each_segment(rng):
    symbol_hz = 10_762_237.76
    (waveform,) = signals.ATSC(rate_hz=symbol_hz).samples(rng, 1, 2**16)
    baseband = waveform * np.exp(2j * np.pi * np.arange(2**16) / 4)
    baseband *= np.exp(-1j * np.angle(baseband.mean()))
    off = abs(np.fft.fftfreq(2**16) % 1 - 0.25)
    off = np.minimum(off, 1 - off)
    matched = np.cos(np.pi / 2 * np.clip((4 * off - 1 + 0.1152) / 0.2304, 0, 1))
    symbols = np.fft.ifft(np.fft.fft(baseband - baseband.mean()) * matched).real
    symbols *= 21**0.5 / symbols.std()
    assert set(np.rint(symbols)) == set(range(-7, 8, 2))
    segments = symbols[: 78 * 832].reshape(78, 832)
    assert sorted(np.rint(segments[0, segments.std(axis=0) < 0.5])) == [-5, -5, 5, 5]


@pytest.mark.parametrize(
    ("speaker", "tone_khz", "deviation_khz"), [("silent", 32, 5), ("soft", 3.9, 15), ("loud", 13.4, 32.6)]
)  # fmt: skip
def test_a_microphone_has_the_bessel_lines_of_fm(speaker, tone_khz, deviation_khz, rng):
    (waveform,) = signals.Microphone(speaker, rate_hz=1e6).samples(rng, 1, 10_000)
    orders = np.arange(-6, 7)
    lines = abs(np.fft.fft(waveform))[np.rint(10 * tone_khz * orders).astype(int)] / 10_000
    assert lines == pytest.approx(abs(special.jv(orders, deviation_khz / tone_khz)), abs=1e-4)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"signal": "atsc"}, "signal: ATSC needs a sample_rate_hz of at least 6e"),
        ({"signal": signals.Mix(["ofdm", "radar"]), "sample_rate_hz": 5e5}, "Radar needs"),
        ({"signal": signals.Radar(center_hz=6e5)}, "center_hz"),
        ({"signal": signals.Radar(peak_snr=True), "real_samples": True}, "peak_snr"),
        ({"channel": channels.TDL(delay_spread_s=300)}, "delay_spread_s"),
        ({"detector": "atsc-pilot"}, "sample_rate_hz"),
    ],
)
def test_refusals(fields, cause):
    with pytest.raises(ValueError, match=cause):
        sim.Scenario(**fields)


@pytest.mark.parametrize("profile", "ABCDE")
def test_a_delay_line_has_its_delay_spread_and_its_frequency_correlation(profile, rng):
    channel = channels.TDL(profile, delay_spread_s=1e-6)
    delays_s, shares = channel.paths
    spread_s = np.sqrt(np.cov(delays_s, aweights=shares, ddof=0))
    assert spread_s == pytest.approx(0.9937e-6 if profile == "D" else 1e-6, rel=1e-3)
    impulse = np.zeros((4000, 200))
    impulse[:, 0] = 1
    responses = np.fft.fft(channel.apply(rng, impulse, 1, channels.Timing(4e6))[:, 0])
    expected = np.exp(-2j * np.pi * np.arange(60)[:, None] * 20e3 * delays_s) @ shares
    measured = (responses[:, :60] * responses[:, :1].conj()).mean(axis=0)
    assert measured == pytest.approx(expected, abs=4 / 4000**0.5 + 0.02)


@pytest.mark.parametrize(("profile", "k_db"), [("A", -np.inf), ("D", 8.98), ("E", 9.27)])
def test_a_delay_line_fades_by_its_law_and_moves_with_its_doppler(profile, k_db, rng):
    channel = channels.TDL(profile, delay_spread_s=0, doppler_hz=100)
    gains = channel.apply(rng, np.ones((1000, 80)), 1, channels.Timing(1e4))[:, 0]
    k = 10 ** (k_db / 10)
    law = stats.rice(np.sqrt(2 * k), scale=np.sqrt(0.5 / (k + 1)))
    assert stats.kstest(abs(gains[:, 0]), law.cdf).pvalue > SIGNIFICANCE
    angles = 2 * np.pi * np.arange(80) / 100
    expected = (special.j0(angles) + k * np.exp(0.7j * angles)) / (k + 1)
    assert (gains * gains[:, :1].conj()).mean(axis=0) == pytest.approx(expected, abs=4 / 1000**0.5)


def test_a_delay_line_without_spread_delays_nothing(rng):
    waveform = normal(rng, 1, 100)
    ratio = channels.TDL(delay_spread_s=0).apply(rng, waveform, 1, channels.Timing(1e6)) / waveform
    assert ratio == pytest.approx(np.full(ratio.shape, ratio[0, 0, 0]), abs=1e-4)


@pytest.mark.parametrize(("k_db", "common"), [(None, 1), (0, 0.5)])
def test_a_line_of_sight_is_in_phase_at_all_users(k_db, common, rng):
    gains = channels.LineOfSight(k_db).gains(rng, 10_000, 3)
    assert gains.T @ gains.conj() / 10_000 == pytest.approx(
        common + (1 - common) * np.eye(3), abs=0.04
    )
    assert abs(gains.mean()) < 0.04
