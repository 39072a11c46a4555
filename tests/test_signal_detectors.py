"""The detectors that use a signal's spectrum, prefix, pilot or pulses."""

import numpy as np
import pytest
from helpers import DIRECT, SAMPLED, SIGNIFICANCE, SMALL, agrees, normal
from scipy import stats

import simulator as sim
from simulator import detectors as D
from simulator import noise, signals
from simulator.core.cells import Cells
from simulator.core.randomness import Streams
from simulator.detectors.observation import Observation
from simulator.detectors.pulse_search import search
from simulator.network import Link
from simulator.sampling.sampler import Sampler

UNCERTAIN = noise.Gaussian(uncertainty_db=1)
FULL_BAND = signals.OFDM(used=64, oversampling=1)
TELEVISION = SMALL.replace(signal="atsc", sample_rate_hz=6e6, detector="atsc-pilot", snr_db=-8)
RADAR = SMALL.replace(
    signal=signals.Radar(peak_snr=True), detector="pulses", snr_db=14, samples=1500
)


@pytest.mark.parametrize(
    "world",
    [{}, {"real_samples": True}, {"channel": "multipath"}, {"noise": "coloured"}, {"signal": "gaussian"}],
    ids=str,
)  # fmt: skip
def test_cell_powers_without_samples_have_the_law_of_those_from_samples(world):
    scenario = SMALL.replace(**{"signal": "ofdm", "samples": 50, "snr_db": 0} | world)
    sampler = Sampler(scenario.world, Cells(8), Streams(1), is_paired=True)
    direct = np.concatenate([seen.data for seen, _ in sampler.trials(3000)])
    sampled = Cells(8).powers(sim.sample(scenario, 3000))
    for statistic in (lambda p: p[:, 0, 0], lambda p: p[:, 1, 4], lambda p: p[:, :, 1].sum(axis=1)):
        assert stats.ks_2samp(statistic(direct), statistic(sampled)).pvalue > SIGNIFICANCE / 3


@pytest.mark.parametrize(
    ("world", "snr_db"),
    [({}, -20.7), ({"receivers": sim.Receivers(2000, 20)}, -20.7), ({"noise": UNCERTAIN}, -20.2)],
    ids=["plain", "unsynchronised", "uncertain"],
)
def test_128_bits_reach_their_targets(world, snr_db):
    scenario = sim.Scenario(detector="spectrum", snr_db=snr_db, **world)
    result = sim.sweep(scenario, trials=4000)
    assert scenario.control.bits == 128
    assert agrees(result, "pfa", 0.1)
    assert result["pd"] > 0.9


def test_a_spectrum_s_report_has_no_more_values_than_its_bits_allow():
    from simulator.detectors.reception import Reception

    model = sim.train(SMALL, detector=D.Spectrum(cells=8, bits=2))
    iq = normal(np.random.default_rng(0), 3000, 3, 400) * np.geomspace(0.1, 10, 3000)[:, None, None]
    values = model.scorer.sender.send(Reception(Observation.of(iq))).values
    assert len(np.unique(values[..., :-1])) == 4
    assert 200 < len(np.unique(values[..., -1])) <= 256


@pytest.mark.parametrize("noise_model", ["gaussian", noise.Coloured(0.7)], ids=str)
@pytest.mark.parametrize("detector", [D.Spectrum(16), D.Subband(16)], ids=lambda x: x.label)
def test_training_learns_where_the_band_lies(detector, noise_model):
    here, there = (signals.Shifted("ofdm", shift) for shift in (0.3, -0.3))
    scenario = SMALL.replace(samples=128, snr_db=-10, signal=here, noise=noise_model)
    model = sim.train(scenario, detector=detector)
    result = sim.sweep(scenario, detector=model, signal=[here, there], snr_db=[-15, 0], trials=2000)
    assert result["pd_low"][0, 0] > result["pd_high"][1, 0]
    assert result["pd"][1, 1] > 0.99


@pytest.mark.slow
def test_subband_is_ahead_of_gini_where_users_are_in_phase():
    scenario = sim.Scenario(signal="gaussian", channel="line-of-sight")
    result = sim.sweep(scenario, detector=["subband", "gini"], snr_db=range(-22, -18), trials=3000)
    subband_db, gini_db = sim.snr_for_pd(result).values
    assert gini_db == pytest.approx(-20.4, abs=0.3)
    assert subband_db < gini_db


@pytest.mark.parametrize("offset_hz", [0, 400e3])
@pytest.mark.parametrize(
    "detector", [D.CyclicPrefix(), D.CyclicPrefix(64, 16)], ids=["found", "given"]
)
def test_the_prefix_is_found_at_any_carrier_offset(detector, offset_hz):
    world = {"signal": FULL_BAND, "noise": UNCERTAIN, "receivers": sim.Receivers(offset_hz)}
    result = sim.sweep(sim.Scenario(users=1, snr_db=-9.3, detector=detector, **world), trials=4000)
    assert agrees(result, "pfa", 0.1, SAMPLED)
    assert result["pd"] > 0.9


@pytest.mark.parametrize(
    ("ofdm", "lengths"),
    [(signals.OFDM(), [256, 64]), (signals.OFDM("16qam", 128, 100, 9, 1), [128, 9])],
)
def test_training_finds_the_lengths_and_saves_them(ofdm, lengths, tmp_path):
    scenario = sim.Scenario(users=1, samples=1000, signal=ofdm, pfa=0.3)
    sim.train(scenario, detector="cyclic-prefix").save(tmp_path / "model.npz")
    model = sim.load(tmp_path / "model.npz")
    assert model.sender_weights["local/reference/findings"][:2].tolist() == lengths


def test_the_prefix_s_statistic_is_its_definition():
    iq = normal(np.random.default_rng(0), 1, 1, 53)
    products = iq[0, 0, :-8] * iq[0, 0, 8:].conj() / np.mean(abs(iq) ** 2)
    timings = [(np.arange(45) - first) % 11 < 3 for first in range(11)]
    expected = max(abs(products[inside].sum()) ** 2 / inside.sum() for inside in timings)
    found = D.CyclicPrefix(8, 3).report(Observation.of(iq))
    assert found.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("scenario", [TELEVISION, RADAR], ids=["atsc-pilot", "pulses"])
@pytest.mark.parametrize("link", [Link(), Link(0.2, 1e-4)], ids=["ideal", "faulty"])
def test_a_blind_detector_holds_its_pfa_at_any_noise_level(scenario, link, tmp_path):
    sim.train(scenario, link=link).save(tmp_path / "model.npz")
    model = sim.load(tmp_path / "model.npz").frozen()
    result = sim.sweep(scenario, detector=model, link=link, noise=noise.Gaussian(3), trials=2000)
    assert agrees(result, "pfa", 0.1, SAMPLED)
    assert result["pd"] > 0.7
    assert sim.sweep(scenario, detector=model, snr_db=90, trials=100)["pd"] == 1


def test_a_run_with_cell_powers_agrees_with_one_on_samples():
    primaries = [sim.Primary(), sim.Primary(signal="tone")]
    scenario = SMALL.replace(signal="ofdm", snr_db=-14, detector=D.Spectrum(8), primaries=primaries)
    scenario = scenario.replace(detector=sim.train(scenario).frozen())
    direct, sampled = (
        sim.simulate(scenario.replace(receivers=sim.Receivers(dc_offset_db=dc_db)), 200)
        for dc_db in (None, -200)
    )
    assert agrees(direct.metrics, "pfa", 0.1, DIRECT)
    assert stats.ks_2samp(direct.trace["score"], sampled.trace["score"]).pvalue > SIGNIFICANCE


def test_regular_spacing_shows_pulses_that_are_lost_one_by_one():
    rng = np.random.default_rng(0)
    iq = normal(rng, 3, 20, 100_000).astype(np.complex64)
    regular = np.rint(1234.5 + 3001.3 * np.arange(30)).astype(int)
    for windows, starts in zip(iq, (regular, rng.integers(99_000, size=30)), strict=False):
        windows[:, (starts[:, None] + np.arange(10)).ravel()] += 0.9
    train, scattered, idle = (search(windows, 16, (300, 40_000))[:, 2] for windows in iq)
    assert train.min() > 1.2 * max(scattered.max(), idle.max())


def test_a_signal_without_a_prefix_is_warned_of():
    with pytest.warns(UserWarning, match="no clear cyclic prefix"):
        sim.train(SMALL, detector="cyclic-prefix")


def test_a_scan_gives_the_pilot_its_rate_and_asks_for_a_prefix_s_lengths():
    rng = np.random.default_rng(0)
    iq = normal(rng, 600_000)
    iq[150_000:300_000] += signals.ATSC(rate_hz=8e6).samples(rng, 1, 150_000)[0]
    recording = sim.recordings.from_array(iq, 8e6)
    for detector in ("atsc-pilot", D.Vote(local="atsc-pilot")):
        assert sim.scan(recording, detector=detector).occupancy == pytest.approx(0.26, abs=0.03)
    with pytest.raises(ValueError, match="give its lengths"):
        sim.scan(recording, detector="cyclic-prefix")


@pytest.mark.parametrize("detector", ["atsc-pilot", "pulses", "cyclic-prefix"])
def test_liars_are_refused_where_they_could_not_lie(detector):
    scenario = TELEVISION.replace(attack=sim.attacks.Liars(1), detector=D.Vote(local=detector))
    with pytest.raises(ValueError, match="liars claim a power"):
        scenario.replace(detector=detector)
