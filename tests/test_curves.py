"""The shortcuts that make a curve fast, against the samples that they stand for."""

import numpy as np
import pytest
from helpers import SIGNIFICANCE, SMALL, normal
from scipy import stats

import simulator as sim
from simulator import channels, noise
from simulator.core import covariance
from simulator.core.phasors import phasor
from simulator.core.randomness import Streams, complex_normal
from simulator.sampling.sampler import Sampler

WAYS = {
    "multipath": {"channel": "multipath"},
    "doppler": {"channel": channels.Rayleigh(doppler_hz=20_000)},
    "offsets": {"receivers": sim.Receivers(30_000, 1.5)},
    "real": {"channel": "multipath", "real_samples": True},
    "one path": {"channel": channels.Multipath((0,), (0,)), "snr_db": (30, 0, -10)},
}


def observations(scenario, need, trials, **settings):
    sampler = Sampler(scenario.world.when(True), need, Streams(1), **settings)
    return sampler, [seen for seen, _ in sampler.trials(trials)]


@pytest.mark.parametrize("way", WAYS)
def test_white_noise_is_drawn_directly_under_any_signal(way):
    scenario = SMALL.replace(**{"samples": 40, "snr_db": 0, "signal": "ofdm", **WAYS[way]})
    sampler, seen = observations(scenario, 2, 3000)
    assert sampler.representation == 2
    direct = np.concatenate([one.covariances(2) for one in seen])
    iq = sim.sample(scenario, 3000, seed=2)
    sampled = covariance.of_windows(iq, np.array([0, 20, 40]))
    for statistic in (
        lambda r: np.linalg.eigvalsh(r[:, 0])[:, 0],
        lambda r: np.linalg.eigvalsh(r.sum(axis=1))[:, 1],
        lambda r: r[:, 1, 2, 1].real + r[:, 1, 2, 1].imag,
        lambda r: (r[:, 0, 0, 0] - r[:, 1, 0, 0]).real,
    ):
        assert stats.ks_2samp(statistic(direct), statistic(sampled)).pvalue > SIGNIFICANCE / 4
    powers = np.concatenate([one.powers for one in observations(scenario, "powers", 3000)[1]])
    assert stats.ks_2samp(powers[:, 0], (abs(iq[:, 0]) ** 2).mean(axis=1)).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("snr_db", [-10, (20, 0, -5), sim.Uniform(-5, 5)], ids=str)
@pytest.mark.parametrize(
    "world",
    [{}, WAYS["doppler"], WAYS["real"], {"receivers": sim.Receivers(bits=3)}],
    ids=["flat", "doppler", "real", "converter"],
)
def test_the_shared_terms_give_the_covariances_of_the_very_samples(world, snr_db):
    scenario = SMALL.replace(noise="impulsive", snr_db=snr_db, **world)
    (iq,), (covariances,), (powers,) = (
        observations(scenario, need, 30, is_paired=True)[1] for need in ("samples", 4, "powers")
    )
    assert covariances.representation == 4
    assert covariances.data == pytest.approx(iq.covariances(4), rel=1e-5, abs=1e-4)
    assert powers.data == pytest.approx(iq.powers, rel=1e-5)


@pytest.mark.parametrize(
    "world",
    [{}, {"noise": "coloured"}, {"channel": "multipath"}, {"link": sim.network.Link(loss=0.3)}],
    ids=str,
)
def test_a_point_depends_on_neither_the_other_points_nor_the_store(world, tmp_path):
    study = {"detector": ["energy", "mme"], "trials": 1500, "store": tmp_path}
    scenario = SMALL.replace(**world)
    alone = sim.sweep(scenario, snr_db=[-12], detector=["mme"], trials=1500)
    sim.sweep(scenario, snr_db=[-13], **study)
    curve = sim.sweep(scenario, snr_db=[-13, -12, -11.99], **study)
    assert curve["roc_pd"].sel(snr_db=[-12], detector=["mme"]).equals(alone["roc_pd"])
    # With draws of their own, two such close points would differ by about 25 detections.
    assert (abs(curve["detections"].diff("snr_db")[-1]) <= 6).all()


def test_samples_at_other_snrs_are_not_paired():
    first, second = (sim.sample(SMALL.replace(snr_db=snr_db)) for snr_db in (-30, -31))
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.1


def test_the_smallest_eigenvalue_survives_a_strong_signal_of_low_rank():
    scenario = SMALL.replace(users=5, snr_db=100, channel="multipath")
    (seen,) = observations(scenario, 1, 100)[1]
    assert np.linalg.eigvalsh(seen.data)[..., :2] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("rank", [0, 1, 3, 6])
def test_the_root_of_a_singular_matrix(rank):
    columns = normal(np.random.default_rng(rank), 50, 6, rank) * 10.0 ** -np.arange(rank)
    matrices = columns @ columns.conj().mT
    factors = covariance.root(matrices)
    assert factors @ factors.conj().mT == pytest.approx(matrices, abs=1e-12)


def test_the_polynomials_agree_with_numpy():
    cycles = np.linspace(-1e6, 1e6, 100_003)
    assert phasor(cycles) == pytest.approx(np.exp(2j * np.pi * (cycles % 1)), abs=5e-7)


@pytest.mark.parametrize("count", [0, 7, 256, 10_000])
def test_normals_are_box_muller_on_the_bits_of_numpy_s_generator(count):
    states = np.random.default_rng(0).integers(2**64, size=(3, min(count, 256)), dtype=np.uint64)
    generator = np.random.SFC64()
    words = np.empty((states.shape[1], 40), np.uint64)
    for row, state in zip(words, states.T, strict=True):
        generator.state = generator.state | {"state": {"state": np.append(state, np.uint64(0))}}
        row[:] = generator.random_raw(40)
    radii, angles = np.split(words.T.copy().view(np.uint32) / 2**32, 2, axis=1)
    exact = np.sqrt(-np.log(radii + 2**-33)) * np.exp(2j * np.pi * angles)
    drawn = complex_normal(np.random.default_rng(0), (count,))
    assert drawn == pytest.approx(exact.ravel()[:count], abs=2e-5)


@pytest.mark.parametrize(("correlation", "samples"), [(0.5, 16), (-0.9, 7), (0.999, 50), (0, 1)])
def test_coloured_noise_has_its_spectrum(correlation, samples):
    drawn = noise.Coloured(correlation).samples(np.random.default_rng(0), 1000, 7, samples)
    density = abs(1 - correlation * np.exp(2j * np.pi * np.arange(samples) / samples)) ** -2
    measured = (abs(np.fft.fft(drawn, norm="ortho")) ** 2).mean(axis=(0, 1))
    assert measured == pytest.approx(density / density.mean(), rel=4 / np.sqrt(7000))


def test_a_told_snr_does_not_depend_on_the_waveform_around_the_window():
    fields = {"signal": "am", "samples": 33, "snr_db": 0, "detector": sim.detectors.Informed("mrc")}
    echo = channels.Multipath((0, 90), (0, -100))
    (seen,) = observations(SMALL.replace(channel=echo, **fields), "powers", 1000)[1]
    assert stats.kstest(seen.snr.ravel(), "expon").pvalue > SIGNIFICANCE


class WhiteBySamples:
    def samples(self, rng, trials, users, samples):
        return complex_normal(rng, (trials, users, samples))


@pytest.mark.parametrize("detector", ["energy", "max-eigenvalue"])
@pytest.mark.parametrize(
    "way",
    [
        *WAYS.values(),
        {"channel": "multipath", "primaries": [sim.Primary(), sim.Primary(snr_db=-6)]},
        {"channel": "multipath", "users": 7, "cooperation": sim.network.Clusters(2)},
        {"channel": "rayleigh", "mobility": sim.mobility.RandomWaypoint(speed_mps=3000)},
    ],
    ids=[*WAYS, "two primaries", "clusters", "fast users"],
)
def test_a_run_draws_white_noise_directly_under_any_signal(way, detector):
    fields = {"samples": 40, "snr_db": -3, "signal": "ofdm", "detector": detector}
    if way.keys() & {"cooperation", "mobility"}:
        fields["places"] = sim.Places()
    scenario = SMALL.replace(**fields | way)
    direct, sampled = (
        sim.simulate(one, 2000 * one.frame_s, seed=3).trace
        for one in (scenario, scenario.replace(noise=WhiteBySamples()))
    )
    for busy in (False, True):
        scores = (x["score"].values[x["busy"].values == busy] for x in (direct, sampled))
        assert stats.ks_2samp(*scores).pvalue > SIGNIFICANCE / 2
