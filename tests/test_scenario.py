import dataclasses

import networkx as nx
import pytest

import simulator as sim
from simulator import attacks, channels, detectors, network, signals

REFUSED = [
    ({"users": 0}, "^users"),
    ({"users": True}, "^users"),
    ({"users": 2.5}, "^users"),
    ({"users": 10**6}, "^users"),
    ({"users": 200}, "^users: the limit"),
    ({"snr_db": float("nan")}, "^snr_db"),
    ({"snr_db": [1, 2]}, "^snr_db: has 2 values for 5 users"),
    ({"snr": 3}, "^snr: .*'snr_db'"),
    ({"detector": "enrgy"}, "^detector: .*'energy'"),
    ({"detector": detectors.Energy}, "^detector: .*parentheses"),
    ({"detector": lambda iq: 0}, "Custom"),
    ({"signal": channels.AWGN()}, "^signal: .*`samples`"),
    ({"signal": "missing.cu8"}, "^signal: missing.cu8: there is no such file"),
    ({"noise": signals.Gaussian()}, "^noise: must be from simulator.noise"),
    ({"link": 0.1}, "^link: must be a Link"),
    ({"samples": 60_000}, "^frame_s: .* shorter than sensing"),
    ({"users": 8, "samples": 4, "detector": "mme"}, "^samples: .*singular"),
    ({"samples": 40}, "^samples: .*singular"),
    ({"users": 1, "detector": "mme"}, "^users: mme needs at least 2"),
    ({"detector": detectors.Vote(6)}, "^users"),
    ({"pfa": 1}, "^pfa"),
    ({"train_snr_db": (0, -5)}, "^train_snr_db"),
    ({"detector": "energy", "own_boundary": True}, "^own_boundary"),
    ({"link": network.Link(rate_bps=1e6)}, "^link: .*take 0.8 s"),
    ({"cooperation": "consensus"}, "^cooperation: consensus only averages"),
    ({"cooperation": network.Relayed(nx.path_graph(5))}, "^cooperation: .*no route"),
    ({"cooperation": network.Consensus(nx.path_graph(9))}, "^cooperation: .*not one of"),
    (
        {"users": 8, "detector": "vote-or", "link": network.Link(bit_error_rate=0.02)},
        "^pfa: .*floor of 0.149",
    ),
    ({"attack": attacks.Liars(6)}, "^attack"),
]


@pytest.mark.parametrize(("fields", "message"), REFUSED)
def test_a_bad_scenario_is_refused_by_name(fields, message):
    for make in (sim.Scenario, sim.Scenario().replace):
        with pytest.raises(ValueError, match=message):
            make(**fields)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: signals.OFDM(modulation="8psk"), "^modulation"),
        (lambda: signals.OFDM(used=65), "^used"),
        (lambda: channels.Rician(k=3), "'k_db'"),
        (lambda: detectors.IGDNN(windows=0), "^windows"),
        (lambda: sim.Scenario(5), "by name"),
        (lambda: sim.simulate(sim.Scenario(), 0.01), "^duration_s"),
        (lambda: sim.simulate(sim.Scenario(), 1e8), "^duration_s"),
        (lambda: sim.simulate(sim.Scenario(), seed=-1), "^seed"),
        (lambda: sim.sample(sim.Scenario(), 10**9), "^trials"),
    ],
)
def test_bad_arguments_are_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_scenario_is_a_frozen_value():
    scenario = sim.Scenario(detector="energy")
    assert scenario == sim.Scenario().replace(detector=detectors.Energy())
    assert repr(scenario.replace(users=2)) == "Scenario(users=2, detector=energy)"
    with pytest.raises(dataclasses.FrozenInstanceError):
        scenario.users = 3
