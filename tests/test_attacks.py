"""Liars who come and go, attacks together, and the defences for soft reports."""

import numpy as np
import pytest
from helpers import SAMPLED, SMALL, agrees, tolerance
from scipy import stats

import simulator as sim
from simulator import detectors as D
from simulator.attacks import Emulator, Liars
from simulator.network import Link

NEVER = SMALL.replace(detector=D.Vote("or", threshold=100))
TEN = sim.Scenario(users=10, samples=1000, snr_db=-15, signal="gaussian", detector=D.Fused(bits=3))


def test_each_liar_lies_with_its_probability():
    result = sim.sweep(NEVER, attack=Liars(2, "busy"), attack__probability=[0, 0.3, 1])
    assert agrees(result, "pfa", [1e-9, 1 - 0.7**2, 1 - 1e-9], np.inf)


@pytest.mark.parametrize(
    "detector", [NEVER.detector, D.Fused(levels=[1, 2]), "energy"], ids=["vote", "fused", "energy"]
)
def test_spells_follow_the_clock_on_every_channel(detector):
    scenario = SMALL.replace(detector=detector, pfa=1e-4, snr_db=-100, traffic=["on-off"] * 3)
    scenario = scenario.replace(attack=Liars(2, "busy", spells_s=(3.01, 1)))
    trace = sim.simulate(scenario, 600).trace
    assert (
        np.mean(trace["decision"] != ((trace["time"] - scenario.sensing_s) % 4.01 >= 3.01)) < 0.005
    )
    assert agrees(sim.sweep(scenario), "pfa", 1 / 4.01, np.inf)


def test_attacks_combine():
    several = [
        Liars((0,), "busy", probability=0.2),
        Liars((2,), "busy", probability=0.5),
        Emulator(0.25, 60),
    ]
    assert agrees(sim.sweep(NEVER.replace(attack=several)), "pfa", 1 - 0.8 * 0.5 * 0.75, np.inf)
    with pytest.raises(ValueError, match="attack: only one"):
        SMALL.replace(attack=[Emulator(), Emulator()])
    with pytest.raises(ValueError, match="attack: 4 liars cannot be among the 3"):
        SMALL.replace(attack=[Emulator(), Liars(4)])


def test_the_later_of_two_lies_stands():
    busy, idle = Liars(1, "busy"), Liars(1, "idle")
    result = sim.sweep(NEVER, attack=[[busy, idle], [idle, busy]], trials=100)
    assert result["pfa"].values.tolist() == result["pd"].values.tolist() == [0, 1]


def test_a_constant_lie_is_constant_whatever_the_statistic():
    first = D.Fused(lambda iq: abs(iq).mean(axis=(1, 2)), rule=lambda reports: reports.values[:, 0])
    run = sim.simulate(SMALL.replace(samples=32, snr_db=0, detector=first, attack=Liars(1, "busy")))
    assert np.ptp(run.trace["score"].values) == 0


def test_liars_reach_a_statistic_that_ignores_the_power():
    def kurtosis(iq):
        return -stats.kurtosis(abs(iq[:, 0]), axis=1)

    scenario = SMALL.replace(
        samples=32, detector=D.Fused(kurtosis, bits=3), attack=Liars(3, "busy")
    )
    assert sim.sweep(scenario, trials=500)["pfa"] > 0.95


@pytest.mark.parametrize(
    "detector", ["energy", "vote", D.Fused(bits=2), "energy-svm", D.Tracked(D.Energy())], ids=str
)
def test_training_under_attack_holds_the_pfa_under_it(detector):
    attack = [Liars(1, "busy", claim_db=0.5, probability=0.5), Emulator(0.05)]
    scenario = SMALL.replace(detector=detector, attack=attack)
    result = sim.sweep(scenario, train_under_attack=[False, True], duration_s=1000)
    assert result["pfa"][0] > 0.16
    assert result["pfa"][1] == pytest.approx(0.1, abs=tolerance(0.1, 12_000 / 3, 50_000 / 3))


def test_a_classifier_that_trains_under_attack_learns_to_ignore_the_liar():
    scenario = SMALL.replace(attack=Liars(1, "opposite"), train_under_attack=True, snr_db=-10)
    result = sim.sweep(scenario, detector=["energy", D.Learned(D.Custom(np.copy, "powers"), "dnn")])
    assert result["pd"][1] > result["pd"][0] + 0.4


@pytest.mark.parametrize("says", ["opposite", "busy", "idle"])
def test_soft_reputation_is_nearly_as_good_as_discarding_exactly_the_liars(says):
    run = sim.simulate(
        TEN.replace(detector=D.Reputation(TEN.detector), attack=Liars(3, says)), 3000
    )
    assert run.metrics.pfa == pytest.approx(0.1, abs=tolerance(0.1, 36_000, 50_000))
    assert run.metrics.pd > sim.sweep(TEN, users=7, trials=100_000)["pd"] - 0.02


@pytest.mark.parametrize(
    "detector",
    [
        D.Energy(),
        D.Fused(bits=1),
        D.Fused(bits=2, censor=0.5, rule="median"),
        D.Vote(local="anderson-darling"),
    ],
    ids=lambda x: x.label,
)
def test_reputation_holds_its_pfa_with_liars_loss_and_bit_errors(detector):
    scenario = TEN.replace(samples=32, snr_db=-5, attack=Liars(2), link=Link(0.2, 0.01))
    trace = sim.simulate(scenario.replace(detector=D.Reputation(detector)), 600).trace
    idle = trace["decision"][~trace["busy"] & ~trace["switched"] & (trace["time"] > 100)]
    assert idle.mean() == pytest.approx(0.1, abs=tolerance(0.1, len(idle), SAMPLED))
