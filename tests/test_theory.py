"""Closed forms against published values, and the simulation against the closed forms."""

import numpy as np
import pytest
from helpers import DIRECT, SMALL, agrees, tolerance

import simulator as sim
from simulator import detectors, network, noise, theory, traffic


@pytest.mark.parametrize(
    ("fields", "options", "expected"),
    [
        ({}, {}, 0.38038),
        ({"real_samples": True}, {"real_samples": True}, 0.28107),
        (
            {"samples": 5, "snr_db": 5 - 10 * np.log10(5), "signal": "tone", "channel": "rayleigh"},
            {"signal": "constant", "channel": "rayleigh"},
            0.418693,
        ),
    ],
)
def test_energy_detection(fields, options, expected):
    scenario = SMALL.replace(**{"users": 1, "samples": 100, "snr_db": -10, **fields})
    assert theory.energy_pd(scenario.snr_db, scenario.samples, 0.1, **options) == pytest.approx(
        expected, abs=1e-5
    )
    assert agrees(sim.sweep(scenario, trials=100_000, seed=1), "pd", expected)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("channel", ["awgn", "rayleigh"])
def test_energy_detection_with_several_users(channel, real):
    result = sim.sweep(
        SMALL, channel=channel, real_samples=real, snr_db=[-14, -10, -4], trials=50_000, seed=2
    )
    assert agrees(
        result,
        "pd",
        theory.energy_pd(result["snr_db"], 400, 0.1, users=3, channel=channel, real_samples=real),
    )


@pytest.mark.parametrize("burst_s", [(0, 50e-6), (25e-6, 75e-6)])
@pytest.mark.parametrize(
    "detector", [detectors.Energy(), detectors.Custom(lambda iq: (abs(iq) ** 2).mean(axis=(1, 2)))]
)
def test_a_primary_that_is_on_for_half_of_each_window(burst_s, detector):
    assert theory.energy_pd(-10, 100, 0.1, on_share=0.5) == pytest.approx(0.21867, abs=1e-5)
    scenario = SMALL.replace(users=1, samples=100, snr_db=-10, frame_s=1e-3, detector=detector)
    run = sim.simulate(scenario.replace(traffic=traffic.Replay([burst_s], 1e-3)), 20, seed=3)
    assert run.metrics.switching_frames == 20_000
    assert np.isnan(run.metrics.pd)
    assert float(run.trace["decision"].mean()) == pytest.approx(
        0.21867, abs=tolerance(0.22, 20_000, 4000)
    )


def test_voting_with_bit_errors():
    assert theory.vote([0.1, 0.9], 5, 3, 0.05) == pytest.approx([0.0220003, 0.9779997], abs=1e-7)
    from scipy.optimize import brentq

    snr_db = brentq(lambda snr: theory.energy_pd(snr, 400, 0.1, signal="constant") - 0.9, -20, 0)
    scenario = SMALL.replace(
        users=5, snr_db=snr_db, signal="tone", pfa=0.0220003, detector=detectors.Vote(3)
    )
    result = sim.sweep(scenario, link=network.Link(bit_error_rate=0.05), trials=200_000, seed=4)
    assert agrees(result, "pfa", 0.0220003, held=0.022)
    assert agrees(result, "pd", 0.9779997, held=0.022)
    assert np.isnan(result["auc"])


def test_the_snr_wall():
    assert [theory.snr_wall_db(1), theory.snr_wall_db(0.1)] == pytest.approx(
        [-3.329, -13.367], abs=1e-3
    )
    scenario = SMALL.replace(users=1, samples=10**7, frame_s=20)
    pd = sim.sweep(
        scenario, noise=[noise.WorstCase(1), noise.Gaussian(1)], snr_db=[-3.4, -3.25], trials=2000
    )["pd"]
    assert pd[0].values.tolist() == [0, 1]
    assert pd[1, 0] > 0.95


def test_the_best_sensing_time():
    radio = {"sample_rate_hz": 6e6, "frame_s": 0.1}
    best = [theory.best_sensing_time_s(snr, **radio) for snr in (-20, -15)]
    assert best == pytest.approx([14.16e-3, 2.57e-3], abs=5e-6)
    scenario = SMALL.replace(users=1, snr_db=-20, signal="pilot", pd=0.9, **radio)
    samples = np.array([0.6, 1, 1.5]) * best[0] * 6e6 // 1
    result = sim.sweep(scenario, samples=samples.astype(int), trials=100_000, seed=5)
    used = (1 - result["pfa"]) * (1 - samples / 6e5)
    assert used.values.argmax() == 1
    assert agrees(result, "pd", 0.9)
    assert agrees(
        result,
        "pfa",
        1 - theory.sensing_throughput(samples / 6e6, -20, **radio) / (1 - samples / 6e5),
    )


def test_no_detector_beats_the_neyman_pearson_bound():
    result = sim.sweep(
        SMALL, detector=["energy", "max-eigenvalue", "covariance-cnn"], snr_db=-13, trials=20_000
    )
    bound = theory.neyman_pearson_pd(-13, 400, 0.1, users=3)
    assert (result["pd_high"] < bound).all()
    assert result["pd"].max() > bound - 0.2
    assert theory.neyman_pearson_pd(-10, 100, 0.1) == pytest.approx(0.38038, abs=1e-5)


def test_utilization_and_interference_match_the_markov_chain():
    scenario = SMALL.replace(snr_db=-12, frame_s=0.1, traffic=traffic.OnOff(0.4, 0.6))
    metrics = sim.simulate(scenario, 20_000, seed=6).metrics.as_dict()
    timing = {"mean_busy_s": 0.4, "mean_idle_s": 0.6, "frame_s": 0.1, "sensing_s": 4e-4}
    utilization, interference = theory.on_off_access(
        theory.energy_pd(-12, 400, 0.1, users=3), 0.1, **timing
    )
    assert metrics["hole_utilization"] == pytest.approx(
        utilization, abs=tolerance(0.2, 120_000, DIRECT)
    )
    assert metrics["interference"] == pytest.approx(
        interference, abs=tolerance(interference, 80_000, DIRECT / 2)
    )
    # The idle share rests on one independent look in every 0.48 s.
    assert metrics["throughput"] == pytest.approx(
        0.6 * utilization, abs=tolerance(0.5, 20_000 / 0.48)
    )
    perfect = [metrics["hole_utilization_perfect"], metrics["interference_perfect"]]
    assert perfect == pytest.approx(
        theory.on_off_access(1, 0, **timing), abs=tolerance(0.12, 80_000)
    )
