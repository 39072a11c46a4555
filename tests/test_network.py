import networkx as nx
import numpy as np
import pytest
from helpers import SAMPLED, SMALL, agrees, tolerance
from scipy import stats

import simulator as sim
from simulator import attacks, detectors, network, theory
from simulator.network import Consensus, Link, Relayed

EIGHT = SMALL.replace(users=8, snr_db=-13)


@pytest.mark.parametrize("name", ["ig-dnn", "mme", "energy", "vote"])
def test_pfa_holds_for_whatever_arrived(name):
    trace = sim.simulate(EIGHT.replace(detector=name, link=Link(loss=0.3)), 5000, seed=1).trace
    idle = trace.isel(time=~trace["busy"] & ~trace["switched"] & trace["decided"])
    assert idle["decision"].mean() == pytest.approx(
        0.1, abs=tolerance(0.1, idle.sizes["time"], 50_000)
    )
    assert float(trace["reports"].mean()) == pytest.approx(5.6, abs=8 * tolerance(0.7, 800_000))
    for count in [] if name == "vote" else [3, 5, 8]:
        said = idle["decision"][idle["reports"] == count]
        assert said.mean() == pytest.approx(0.1, abs=tolerance(0.1, len(said), 50_000))


def test_pd_under_loss_is_the_mixture_over_counts():
    result = sim.sweep(EIGHT, link=Link(loss=0.7), trials=100_000)
    chances = stats.binom.pmf(range(1, 9), 8, 0.3)
    pds = [theory.energy_pd(-13, 400, 0.1, users=users) for users in range(1, 9)]
    assert agrees(result, "pd", np.average(pds, weights=chances))
    assert result["undecided_busy"] / 1e5 == pytest.approx(0.7**8, abs=tolerance(0.7**8, 1e5))


def test_a_large_lossy_network_holds_its_pfa():
    assert agrees(sim.sweep(SMALL, users=150, link=Link(loss=0.3), trials=30_000), "pfa", 0.1)


def test_a_vote_holds_its_pfa_under_bit_errors():
    links = [Link(bit_error_rate=0.02), Link(bit_error_rate=0.02, loss=0.2)]
    result = sim.sweep(
        EIGHT,
        detector=detectors.Vote(k=3),
        link=links,
        cooperation=["centralized", Relayed("star")],
        trials=50_000,
    )
    assert agrees(result, "pfa", 0.1)
    with pytest.raises(ValueError, match=r"pfa: .*floor of 0\.1"):
        sim.train(EIGHT, detector="vote-or", link=links[1])


def test_a_bit_error_loses_a_longer_report():
    metrics = sim.simulate(EIGHT.replace(link=Link(bit_error_rate=0.01)), 500).metrics
    assert metrics.lost_reports / 80_000 == pytest.approx(1 - 0.99**32, abs=tolerance(0.3, 80_000))


def test_report_sizes_follow_the_detector():
    sizes = [
        SMALL.replace(detector=name).control.bits
        for name in ("vote", "energy", "cyclic-adaboost", "mme")
    ]
    assert sizes == [1, 32, 33 * 32, 400 * 32]
    assert SMALL.replace(detector="mme", receivers=sim.Receivers(bits=4)).control.bits == 400 * 8


def test_the_center_decides_at_the_deadline_with_what_it_has():
    run = sim.simulate(EIGHT.replace(link=Link(rate_bps=32_000, deadline_s=0.003)), 1000)
    assert (run.trace["reports"] == 3).all()
    assert (run.metrics.late_reports, run.metrics.report_time_s) == (5 * 20_000, 0.003)
    assert agrees(run.metrics, "pd", theory.energy_pd(-13, 400, 0.1, users=3))


@pytest.mark.parametrize("name", ["energy", "mme", "vote", "reputation"])
@pytest.mark.parametrize("link", [Link(loss=1), Link(delay_s=0.01, deadline_s=0.001)])
def test_with_nothing_to_decide_on_the_center_says_busy(link, name):
    metrics = sim.simulate(SMALL.replace(link=link, detector=name), 5).metrics
    assert (metrics.undecided_frames, metrics.throughput) == (100, 0)
    assert np.isnan(metrics.pfa)


def test_users_fail_and_come_back():
    run = sim.simulate(EIGHT.replace(failures=network.Failures(3, 1)), 3000)
    up = run.trace["reports"].values
    assert up.mean() == pytest.approx(6, abs=8 * tolerance(0.75, 8 * 3000 / 1.5))
    assert np.corrcoef(up[10:], up[:-10])[0, 1] == pytest.approx(
        np.exp(-0.5 * 4 / 3), abs=4 / np.sqrt(2000)
    )
    assert agrees(run.metrics, "pfa", 0.1)
    assert sum(run.metrics.user_throughput) == pytest.approx(run.metrics.throughput)


def test_relays_multiply_cost_and_loss():
    line = nx.path_graph([network.CENTER, 0, 1, 2])
    run = sim.simulate(
        SMALL.replace(
            cooperation=Relayed(line), link=Link(loss=0.2, rate_bps=32_000, delay_s=1e-3)
        ),
        1000,
    )
    assert (run.metrics.report_bits, run.metrics.report_time_s) == (6 * 32, pytest.approx(0.009))
    assert float(run.trace["reports"].mean()) == pytest.approx(
        0.8 + 0.64 + 0.512, abs=3 * tolerance(0.5, 60_000)
    )
    failing = sim.simulate(
        SMALL.replace(cooperation=Relayed(), failures=network.Failures(0.001, 0.001)), 1000
    )
    assert float(failing.trace["reports"].mean()) == pytest.approx(
        0.875, abs=3 * tolerance(0.5, 20_000)
    )


@pytest.mark.parametrize("link", [Link(), Link(loss=0.3)])
@pytest.mark.parametrize("graph", ["ring", "grid", nx.barbell_graph(4, 0)])
def test_consensus_converges_to_the_centralized_statistic(graph, link):
    central = sim.simulate(EIGHT, 10).trace["score"]
    early, late = (
        sim.simulate(EIGHT.replace(cooperation=Consensus(graph, n), link=link), 10).trace["score"]
        for n in (1, 300)
    )
    assert abs(late - central).max() < 1e-4 < 0.01 < abs(early - central).max()


def test_unfinished_consensus_holds_its_pfa():
    scenario = EIGHT.replace(
        cooperation=Consensus(rounds=2), link=Link(loss=0.3), failures=network.Failures(3, 1)
    )
    assert agrees(
        sim.sweep(scenario, detector=["energy", "cyclic-adaboost"], samples=64, trials=5000),
        "pfa",
        0.1,
        SAMPLED,
    )


def test_lying_voters_match_the_binomial():
    from scipy.optimize import brentq

    local = brentq(lambda p: theory.vote(p, 8, 3) - 0.1, 0, 1)
    liars = [attacks.Liars(2, "busy"), attacks.Liars((1, 5), "idle")]
    result = sim.sweep(EIGHT, detector=detectors.Vote(3), attack=liars, trials=50_000)
    assert agrees(result, "pfa", theory.vote(local, 6, [1, 3]))


@pytest.mark.parametrize("name", ["energy", "max-eigenvalue", "anderson-darling"])
def test_liars_reach_soft_detectors(name):
    result = sim.sweep(
        EIGHT,
        detector=name,
        attack=[None, attacks.Liars(2, "busy"), attacks.Liars(7, "idle")],
        trials=1000,
    )
    assert result["pfa"][1] > 0.9
    assert abs(result["pd"][2] - result["pd"][0]) > 0.3


def test_an_emulator_raises_false_alarms():
    scenario = SMALL.replace(attack=attacks.Emulator(0.4, snr_db=0))
    assert agrees(sim.sweep(scenario, snr_db=[-20, -9], trials=20_000), "pfa", 0.46)
    assert agrees(sim.simulate(scenario, 1000).metrics, "pfa", 0.46)


@pytest.mark.parametrize("says", ["opposite", "busy", "idle"])
def test_reputation_comes_close_to_discarding_the_liars(says):
    scenario = sim.Scenario(
        users=10, samples=1000, snr_db=-14, detector="vote", attack=attacks.Liars(3, says)
    )
    defended = sim.simulate(scenario.replace(detector="reputation"), 1500, seed=1).metrics
    assert defended.pfa == pytest.approx(0.1, rel=0.2)
    discarded = sim.sweep(scenario, users=7, attack=None, pfa=defended.pfa, trials=50_000)
    assert defended.pd > discarded["pd"] - 0.03


def test_drops_give_each_drop_s_pd_and_the_outage():
    scenario = SMALL.replace(places=sim.Places(shadowing_db=8), signal="tone")
    result = sim.sweep(scenario, drops=30, trials=2000, target_pd=0.8, seed=1)
    for drop, pd in enumerate(result["pd_by_drop"].values):
        mean_snr_db = -9 + 10 * np.log10(np.mean(10 ** (scenario.drop(1, drop).gain_db / 10)))
        assert pd == pytest.approx(
            theory.energy_pd(mean_snr_db, 400, 0.1, users=3, signal="constant"),
            abs=tolerance(0.5, 2000),
        )
    assert 0 < result["outage"] == (result["pd_by_drop"] < 0.8).mean() < 1
    assert result["pd_high"] - result["pd_low"] > 0.1
    over_time = sim.sweep(scenario, detector="ig-dnn", drops=3, duration_s=50)
    assert over_time["interference_by_drop"].shape == (3,)


@pytest.mark.parametrize(
    "fields",
    [
        {"link": Link(rate_bps=32_000, deadline_s=0.002)},
        {"link": Link(loss=0.2), "cooperation": Relayed()},
        {"failures": network.Failures(4, 1), "cooperation": Relayed()},
    ],
)
def test_pd_holds_when_the_likeliest_senders_hear_least(fields):
    scenario = SMALL.replace(users=5, snr_db=[-18, -18, -18, -8, -8], pd=0.9, **fields)
    assert agrees(sim.sweep(scenario, trials=10_000), "pd", 0.9)


def test_tracking_holds_its_pfa_in_each_drop():
    scenario = SMALL.replace(detector="tracked-energy", snr_db=-17, places=sim.Places())
    pfa = sim.sweep(scenario, drops=6, duration_s=4000)["pfa_by_drop"]
    assert pfa.values == pytest.approx([0.1] * 6, abs=tolerance(0.1, 3000))


def test_a_drop_with_nothing_to_count_is_no_outage():
    scenario = SMALL.replace(places=sim.Places(), traffic=sim.traffic.Replay([], 1))
    assert np.isnan(sim.sweep(scenario, drops=3, duration_s=1)["outage"])


def test_reputation_holds_its_pfa_when_scores_tie():
    coarse = SMALL.replace(samples=2, receivers=sim.Receivers(bits=2), detector="reputation")
    assert agrees(sim.simulate(coarse, 500).metrics, "pfa", 0.1, SAMPLED)
