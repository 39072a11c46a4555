"""A detector with a memory holds the rate that it is asked for."""

import numpy as np
import pytest
from helpers import SMALL, agrees, covers, tolerance

import simulator as sim
from simulator import channels, detectors, network


@pytest.mark.parametrize("order", [1, -1])
def test_reputation_holds_pd_in_any_order_of_unequal_users(order):
    snr_db = tuple(range(-11, -2))[::order]
    scenario = SMALL.replace(users=9, samples=50, snr_db=snr_db, pd=0.9, detector="reputation")
    assert agrees(sim.simulate(scenario, 1000).metrics, "pd", 0.9)
    while_trust_still_moves = sim.sweep(scenario, duration_s=20, repeats=20)
    assert agrees(while_trust_still_moves, "pd", 0.9)


def test_reputation_holds_pfa_when_those_it_trusts_lose_most_reports():
    scenario = SMALL.replace(
        users=9,
        samples=50,
        snr_db=(-30,) * 4 + (0,) * 5,
        detector="reputation",
        cooperation=network.Relayed(),
        link=network.Link(loss=0.15),
    )
    assert agrees(sim.simulate(scenario, 1000).metrics, "pfa", 0.1)


@pytest.mark.parametrize(
    "inner",
    [detectors.Vote(), detectors.Custom(lambda p: 1.0 * (p.mean(axis=1) > 1.068), "powers")],
    ids=["votes", "tied scores"],
)
def test_tracking_hard_decisions_loses_no_strong_signal(inner):
    scenario = SMALL.replace(detector=detectors.Tracked(inner), snr_db=20, pfa=0.01)
    metrics = sim.simulate(scenario, 8000).metrics
    assert metrics.pd > 0.995
    assert agrees(metrics, "pfa", 0.01, held=0.01)


def test_tracking_holds_pfa_in_fading_that_hardly_moves():
    scenario = SMALL.replace(users=1, samples=16, snr_db=-3, channel=channels.Rayleigh(1e-4))
    model = sim.train(scenario, detector="tracked-energy")
    runs = [sim.simulate(scenario.replace(detector=model), 100, seed) for seed in range(60)]
    pfa = np.array([run.metrics.pfa for run in runs])
    # The threshold rests on 64 states of the fading, and this measurement on 60.
    error = 3.5 * pfa.std() * np.sqrt(1 / 64 + 1 / 60) + tolerance(0.1, 4000)
    assert pfa.mean() == pytest.approx(0.1, abs=error)
    assert np.mean([covers(run.metrics, "pfa", 0.1) for run in runs]) >= 0.9


@pytest.mark.slow
def test_tracking_holds_pd_when_its_verdicts_steer_the_policy():
    hopping = {"traffic": [sim.traffic.OnOff()] * 2, "policy": "bandit", "handoff_s": 0.2}
    scenario = SMALL.replace(detector="tracked-energy", snr_db=-15, pd=0.9, **hopping)
    metrics = sim.simulate(scenario, 10_000).metrics
    # Misses come in spells of a few frames.
    assert metrics.pd == pytest.approx(0.9, abs=tolerance(0.9, metrics.busy_frames / 5, 10_000))
