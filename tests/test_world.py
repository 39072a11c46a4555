"""Signals, channels, noise, receivers, places and traffic against their laws."""

import itertools

import numpy as np
import pytest
from helpers import SIGNIFICANCE, SMALL, tolerance
from scipy import special, stats

import simulator as sim
from simulator import channels, noise, signals, traffic
from simulator.core.randomness import complex_normal


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def test_normals_are_independent_and_gaussian(rng):
    values = complex_normal(rng, (400_001,)).astype(complex) * np.sqrt(2)
    assert stats.kstest(values.real, "norm").pvalue > SIGNIFICANCE
    assert stats.kstest(values.imag, "norm").pvalue > SIGNIFICANCE
    assert stats.kstest(abs(values) ** 2 / 2, "expon").pvalue > SIGNIFICANCE
    for products in (values**2, values[1:] * values[:-1].conj()):
        assert abs(products.mean()) < 4 * products.std() / np.sqrt(len(products))


SIGNALS = [
    *signals.CATALOG,
    *(signals.OFDM(name) for name in ("BPSK", "16-QAM", "qam64")),
    signals.OFDM(used=64, oversampling=1),
    signals.Shifted("am", sim.Uniform(-0.3, 0.3)),
    signals.Mix(["tone", "am", "ofdm"]),
    signals.ExactPower("gaussian"),
]


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("signal", SIGNALS, ids=str)
def test_at_0_db_a_signal_has_the_power_of_the_noise(signal, real):
    sizes = {"samples": 2000, "real_samples": real, "sample_rate_hz": 12e6}
    iq = sim.sample(SMALL.replace(signal=signal, snr_db=0, **sizes), 300, seed=1)
    powers = (abs(iq) ** 2).mean(axis=(1, 2))
    assert np.iscomplexobj(iq) != real
    assert powers.mean() == pytest.approx(2, abs=4 * powers.std() / np.sqrt(300))


def test_ofdm_fills_its_band_and_repeats_its_prefix(rng):
    ofdm = signals.OFDM()
    waveforms = ofdm.samples(rng, 200, 3200)
    spectrum, frequency = (abs(np.fft.fft(waveforms)) ** 2).mean(axis=0), np.fft.fftfreq(3200)
    assert spectrum[abs(frequency) < ofdm.band[1]].sum() > 0.98 * spectrum.sum()
    repeated = np.isclose(waveforms[:, :320], waveforms[:, 256:576], atol=1e-6)
    assert np.median(repeated.sum(axis=1)) == 64
    assert repeated.mean(axis=0).max() < 0.2 + tolerance(0.2, 200)


@pytest.mark.parametrize(
    ("channel", "law"),
    [
        (channels.Rayleigh(), stats.rayleigh(scale=0.5**0.5)),
        (channels.Rician(k_db=10), stats.rice(20**0.5, scale=22**-0.5)),
        (channels.Nakagami(3), stats.nakagami(3)),
    ],
)
def test_fading_matches_its_law(rng, channel, law):
    gains = channel.gains(rng, 20_000, 2).ravel()
    assert stats.kstest(abs(gains), law.cdf).pvalue > SIGNIFICANCE
    assert stats.kstest(np.angle(gains), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > SIGNIFICANCE


def test_moving_fading_is_rayleigh_with_jakes_s_autocorrelation(rng):
    gains = (
        channels.Rayleigh(100)
        .apply(rng, np.ones((2000, 200)), 2, channels.Timing(1e4))
        .reshape(4000, 200)
    )
    assert stats.kstest(abs(gains[:, 77]), stats.rayleigh(scale=0.5**0.5).cdf).pvalue > SIGNIFICANCE
    correlation = (gains * gains[:, :1].conj()).mean(axis=0)
    assert abs(correlation - special.j0(2 * np.pi * np.arange(200) / 100)).max() < 4 / np.sqrt(4000)


def test_moving_fading_continues_across_the_blocks_of_a_run():
    always = traffic.Replay([(0, 1)], 1)
    scenario = SMALL.replace(
        users=1, signal="tone", samples=20_000, snr_db=30, frame_s=0.02, traffic=always
    )
    power = (
        sim.simulate(scenario.replace(channel=channels.Rayleigh(0.2)), 20, seed=1)
        .trace["score"]
        .values
    )
    assert abs(np.diff(np.sqrt(power / 1000))).max() < 0.1
    assert power.max() > 5 * power.min()


def test_multipath_has_its_delay_profile(rng):
    impulse = np.tile(np.eye(8)[0], (20_000, 1))
    response = channels.Multipath((0, 3), (0, -10)).apply(rng, impulse, 1, channels.Timing(1))
    assert (abs(response) ** 2).mean(axis=(0, 1)) == pytest.approx(
        np.array([10, 0, 0, 1, 0, 0, 0, 0]) / 11, rel=4 / 20_000**0.5
    )


def test_noise_laws(rng):
    levels = 10 * np.log10(noise.Gaussian(2).powers(rng, 5000, 2))
    assert stats.kstest(levels.ravel(), stats.uniform(-2, 4).cdf).pvalue > SIGNIFICANCE
    assert np.ptp(noise.Gaussian(2, common=True).powers(rng, 9, 4), axis=1).max() == 0
    powers = abs(noise.Impulsive(0.1, 20).samples(rng, 10, 2, 5000).ravel()) ** 2
    assert (
        stats.kstest(powers, lambda x: 1 - 0.9 * np.exp(-x) - 0.1 * np.exp(-x / 100)).pvalue
        > SIGNIFICANCE
    )
    x = noise.Coloured(0.6).samples(rng, 100, 2, 1000)
    lags = [(x[..., lag:] * x[..., : 1000 - lag].conj()).mean() for lag in range(3)]
    assert lags == pytest.approx([1, 0.6, 0.36], abs=4 * (2.2 / x.size) ** 0.5)


def clean(**receivers):
    scenario = SMALL.replace(users=2, snr_db=80, samples=1000, receivers=sim.Receivers(**receivers))
    return sim.sample(scenario, 1)[0] / 1e4


def test_offsets_are_in_the_samples():
    first, second = clean(frequency_offset_hz=(0, 5000))
    assert abs(np.fft.fft(second * first.conj())).argmax() == 5
    first, second = clean(timing_offset_samples=(-3, 4))
    assert np.allclose(abs(second[7:]), abs(first[:-7]), atol=1e-2)


def test_dc_and_quantisation():
    iq = sim.sample(
        SMALL.replace(samples=10_000, receivers=sim.Receivers(dc_offset_db=6)), 2, busy=False
    )
    assert abs(iq.mean(axis=-1)) == pytest.approx(np.full((2, 3), 10**0.3), abs=4 / 100)
    assert len(np.unique(sim.sample(SMALL.replace(receivers=sim.Receivers(bits=2)), 5).real)) == 4


def test_offsets_cost_mme_but_not_energy():
    radios = [
        sim.Receivers(),
        sim.Receivers(frequency_offset_hz=1e5),
        sim.Receivers(timing_offset_samples=50),
    ]
    pd = sim.sweep(SMALL, receivers=radios, detector=["mme", "energy"], trials=2000)["pd"].values
    assert pd[0, 0] > 0.9
    assert (pd[1:, 0] < 0.3).all()
    assert (pd[:, 1] > 0.97).all()


def test_path_loss_and_correlated_shadowing(rng):
    places = sim.Places(users_m=[(1000, 0), (1000, 100), (2000, 0)], primary_m=(0, 0))
    gains_db = np.array([places.drop(rng, 3).gain_db for _ in range(4000)])
    assert gains_db.mean(axis=0) == pytest.approx([0, -0.065, -9.03], abs=4 * 6 / 4000**0.5)
    assert gains_db.std(axis=0) == pytest.approx([6] * 3, abs=4 * 6 / 8000**0.5)
    assert np.corrcoef(gains_db.T)[0, 1:] == pytest.approx([np.exp(-1), 0], abs=4 / 4000**0.5)
    scenario = SMALL.replace(places=places, snr_db=20, signal="tone")
    received = (abs(sim.sample(scenario, 50, seed=3)) ** 2).mean(axis=(0, 2)) - 1
    assert 10 * np.log10(received) == pytest.approx(
        20 + sim.simulate(scenario, 1, seed=3).drop.gain_db, abs=0.1
    )


@pytest.mark.parametrize(
    ("model", "laws"),
    [
        (traffic.OnOff(2, 3), (stats.expon(scale=3), stats.expon(scale=2))),
        (traffic.Renewal(stats.gamma(3), stats.lognorm(1)), (stats.lognorm(1), stats.gamma(3))),
    ],
)
def test_holding_times(rng, model, laws):
    periods = np.array(list(itertools.islice(model.periods(rng), 6000)))
    for busy, law in enumerate(laws):
        assert stats.kstest(periods[periods[:, 0] == busy, 1], law.cdf).pvalue > SIGNIFICANCE
