"""Fusion that is told the SNRs, against plain NumPy and a general optimizer."""

import itertools

import numpy as np
import pytest
from helpers import SAMPLED, SMALL, agree, agrees
from scipy import optimize, stats

import simulator as sim
from simulator import detectors as D
from simulator.network import Link

UNEQUAL_DB = np.array([-10.0, -14, -20])


def pd_of(idle, busy):
    return np.mean(busy > np.quantile(idle, 0.9))


@pytest.mark.parametrize("channel", ["awgn", "rayleigh"])
def test_maximal_ratio_matches_numpy(channel):
    rng, shape = np.random.default_rng(0), (400_000, 3)
    snr = 10 ** (UNEQUAL_DB / 10) * (rng.exponential(size=shape) if channel == "rayleigh" else 1)
    weights = snr / np.linalg.norm(snr, axis=-1, keepdims=True)
    # A tone's energy is noncentral chi-square.
    idle, busy = (rng.noncentral_chisquare(800, 800 * x, shape) / 800 - 1 for x in (0, snr))
    expected = pd_of((idle * weights).sum(axis=1), (busy * weights).sum(axis=1))
    scenario = SMALL.replace(snr_db=UNEQUAL_DB, channel=channel, signal="tone")
    result = sim.sweep(scenario, detector=["mrc", "energy"], trials=50_000)
    assert agrees(result, "pfa", 0.1)
    assert agrees(result.isel(detector=0), "pd", expected)
    assert result["pd"][0] > result["pd"][1] + 0.05


@pytest.mark.parametrize("pfa", [0.1, 0.001])
@pytest.mark.parametrize("snr_db", [(3, -3, -10), (-2, -6, -6), (8, 2, 0)])
def test_the_linear_weights_are_those_that_maximise_pd(snr_db, pfa):
    model = sim.train(SMALL, detector="linear", samples=10, pfa=pfa)
    snr, deviation = 10 ** (np.array(snr_db) / 10), model.codebook["idle_deviation"]

    def shortfall(weights):
        margin = stats.norm.isf(pfa) * np.linalg.norm(weights) - weights @ snr / deviation
        return margin / np.sqrt(weights**2 @ (1 + 2 * snr))

    best = optimize.minimize(shortfall, np.ones(3), method="Nelder-Mead", tol=1e-9).x
    probes = np.sqrt(1 + np.vstack([np.zeros(3), np.eye(3)]))[..., None] * np.ones(10, complex)
    scores = model.score(probes, snr_db)
    assert scores[1:] - scores[0] == pytest.approx(best / np.linalg.norm(best), abs=2e-3)


@pytest.mark.parametrize("error_rate", [0, 0.1])
def test_chair_varshney_is_the_best_test_on_the_votes(error_rate):
    detector = D.Informed("chair-varshney", local_pfa=0.15)
    scenario = SMALL.replace(snr_db=UNEQUAL_DB, detector=detector, link=Link(0, (error_rate, 0, 0)))
    edge = sim.train(scenario).codebook["edges"][0]
    powers = 1 + np.array([[0] * 3, 10 ** (UNEQUAL_DB / 10)])
    local = stats.gamma.sf(edge, 400, scale=powers / 400)
    assert local[0] == pytest.approx(0.15, abs=0.005)
    local[:, 0] += error_rate * (1 - 2 * local[:, 0])
    votes = np.array(list(itertools.product([0, 1], repeat=3)))[:, None]
    chances = np.where(votes, local, 1 - local).prod(axis=2)
    curve = np.cumsum([(0, 0), *chances[np.argsort(chances[:, 0] / chances[:, 1])]], axis=0)
    result = sim.sweep(scenario, trials=50_000)
    assert agrees(result, "pfa", 0.1)
    assert agrees(result, "pd", np.interp(0.1, *curve.T))


def test_by_default_chair_varshney_is_as_good_as_the_best_vote():
    result = sim.sweep(SMALL, detector=["chair-varshney", *map(D.Vote, (1, 2, 3))], snr_db=-12)
    assert result["pd"][0] > result["pd"][1:].max() - 0.015


@pytest.mark.parametrize(
    "changes",
    [
        {"channel": "rayleigh"},
        {"channel": "multipath"},
        {"snr_db": sim.Uniform(-10, 10)},
        {"places": sim.Places(), "channel": "rician"},
    ],
    ids=str,
)
def test_the_snrs_say_nothing_of_the_truth(changes):
    peeking = D.Informed(lambda reports, snr_db: snr_db.max(axis=1))
    scenario = SMALL.replace(samples=32, detector=peeking, **changes)
    for result in (sim.sweep(scenario, trials=4000), sim.simulate(scenario, 400).metrics):
        assert agrees(result, "pd", 0.1, SAMPLED) and agrees(result, "pfa", 0.1, SAMPLED)


def test_the_shortcut_agrees_with_the_sample_path():
    scenario = SMALL.replace(samples=64, channel="rayleigh", detector="mrc")
    sampled = sim.sweep(scenario, receivers__dc_offset_db=-200)
    assert agree(sim.sweep(scenario), sampled, "pd", SAMPLED)


def test_it_is_always_labelled_and_no_other_is_told():
    named = D.Informed("linear", name="mine")
    around = [named, D.Tracked(named), D.Learned(named, "svm"), D.Learned(named, "dnn", frames=2)]
    assert all("(informed)" in detector.label for detector in around)
    assert sim.sweep(SMALL, detector=["mrc"], trials=10)["detector"].item() == "mrc (informed)"
    told = []
    blind = D.Fused(rule=lambda reports: told.append(reports.snr) or reports.values[:, 0])
    sim.sweep(SMALL, detector=[named, blind], trials=10)
    assert told and all(snr is None for snr in told)
    with pytest.raises(ValueError, match=r"snr_db: .*informed"):
        sim.train(SMALL, detector=named).score(sim.sample(SMALL))
    with pytest.raises(ValueError, match="needs SNRs"):
        sim.scan(np.ones(100_000, complex), detector=named)
