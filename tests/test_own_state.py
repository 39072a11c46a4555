"""Nothing of one use of the user's own object reaches another, and nothing of it is ignored."""

import importlib
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, agrees
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import simulator as sim
from simulator import attacks, channels, detectors, network
from simulator.detectors import Custom, Detector, Learned, features, reports
from simulator.learning.workers import RECENT_MODELS

ENERGY = detectors.Energy()


def test_workers_run_the_user_s_module_as_it_is_now(tmp_path, monkeypatch):
    source = "POWER = 1\nclass Own:\n    def samples(self, rng, t, u, n): return rng.normal(size=(t, u, n)) * POWER"
    (tmp_path / "own_noise.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("own_noise")
    study = {"noise": module.Own(), "samples": [20, 30], "real_samples": True, "trials": 500}
    loud = sim.sweep(SMALL, **study, jobs=2)
    module.POWER = 0.1
    quiet = sim.sweep(SMALL, **study, jobs=2)
    RECENT_MODELS.clear()
    assert quiet.identical(sim.sweep(SMALL, **study))
    assert (quiet["pd"] > loud["pd"] + 0.3).all()


class Summing(detectors.classifiers.Classifier):
    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, features, busy, rng, device):
        return {"gain": -1.0 if sys.argv[-1] == "reversed" else 1.0}

    def score(self, weights, features):
        return self.sign * weights["gain"] * features.sum(axis=1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_classifier_is_known_as_it_was_and_by_what_it_learns(jobs, monkeypatch):
    def pd(classifier):
        study = {"detector": Learned("energies", classifier, 100), "samples": [400, 500]}
        return sim.sweep(SMALL, **study, trials=200, jobs=jobs)["pd"].mean()

    monkeypatch.setattr(sys, "argv", ["study.py"])
    RECENT_MODELS.clear()
    first = Summing()
    before = pd(first)
    first.sign = -1
    assert pd(Summing()) == before > 0.9
    sys.argv.append("reversed")
    assert sim.sweep(SMALL, detector=Learned("energies", Summing(), 100), trials=200)["pd"] < 0.1


class Doubling(detectors.Memory):
    def start(self, trained):
        return lambda channel, frame, deflection: 2 * deflection


def subclass(base, **members):
    return type("Own", (base,), members)


def learn_onto_self(self, *arguments):
    self.level = 1
    return {}


def rolling(powers):
    own = pd.Series(powers.mean(axis=1))
    return own.rolling(500).mean().fillna(own).to_numpy()


def peek(self, scorer, reception):
    return np.roll(detectors.Memory.evidence(self, scorer, reception), -1)


def random_routes(self, users):
    order = np.random.default_rng().permutation(users).tolist()
    return list(zip(order, [network.CENTER, *order], strict=False))


REFUSED = {
    "a memory that learns onto itself": ({"detector": subclass(Doubling, fit=learn_onto_self)(ENERGY)}, "keep nothing on `self`"),
    "a classifier that does": ({"detector": Learned("energies", subclass(Summing, fit=learn_onto_self)())}, "keep nothing on `self`"),
    "a long window over rows": ({"detector": Custom(rolling, "powers")}, "other rows"),
    "a look at the next frame": ({"detector": subclass(Doubling, evidence=peek)(ENERGY)}, "later frames"),
    "no start": ({"detector": detectors.Memory(ENERGY)}, "must define `start"),
    "no step": ({"detector": subclass(Doubling, start=lambda self, trained: None)(ENERGY)}, "must return its `step`"),
    "no rule": ({"detector": detectors.Vote(detectors.VoteRule())}, "must define `busy"),
    "a rule that is too cautious": ({"detector": detectors.Vote(subclass(detectors.VoteRule, busy=lambda self, votes: (votes.values != 0).any(axis=1))()), "link": network.Link(0.1)}, "says busy so often"),
    "a report over the wrong axis": ({"detector": Detector(features.Mean(subclass(reports.Report, __call__=lambda self, seen: abs(seen.iq).mean(axis=1))()))}, "a report's shape"),
    "a maximum under consensus": ({"detector": Detector(subclass(features.Mean, __call__=lambda self, arrived, reference: arrived.max(axis=1, keepdims=True))()), "cooperation": "consensus"}, "consensus only averages"),
    "gains that Doppler ignores": ({"channel": subclass(channels.Rayleigh, gains=lambda self, rng, trials, users: np.ones((trials, users)))(5)}, "would be ignored"),
    "half an attack": ({"attack": subclass(attacks.Liars, transmits=lambda self, rng: True)()}, "`transmits` of"),
    "a protocol's empty method": ({"cooperation": subclass(network.Routing, layout=lambda self, users: None)()}, "`routes` of"),
    "routes by chance": ({"users": 20, "link": network.Link(0.1), "cooperation": subclass(network.Relayed, routes=random_routes)()}, "no seed could fix"),
    "weights that diverge": ({"cooperation": subclass(network.Consensus, exchanges=lambda self, users: ([[0, 1], [1, 2]], [1, 1]))()}, "at most 1 in sum"),
    "a boundary elsewhere": ({"detector": Learned("energies", FixedThresholdClassifier(LogisticRegression(), threshold=0.9)), "own_boundary": True}, "predicts at another threshold"),
}  # fmt: skip


@pytest.mark.parametrize("case", REFUSED)
def test_what_would_be_ignored_or_leak_is_refused(case):
    fields, cause = REFUSED[case]
    with pytest.raises(ValueError, match=cause):
        sim.simulate(SMALL.replace(**fields), 1)


class Patient:
    seen = 0

    def claims(self, rng, finds_busy):
        self.seen += len(finds_busy)
        return finds_busy | (self.seen > 3000)


def test_each_run_and_batch_gets_a_fresh_attack():
    scenario = SMALL.replace(detector="vote", attack=Patient())
    assert agrees(sim.sweep(scenario, snr_db=[-9, -8, -7], trials=2000), "pfa", 0.1)
    for _ in range(2):
        assert agrees(sim.simulate(scenario, 100).metrics, "pfa", 0.1)


def test_features_that_change_their_input_spoil_no_other_detector():
    def sort_in_place(self, arrived, reference):
        arrived.sort(axis=1)
        return arrived[:, -1:]

    sorting = Detector(subclass(features.Energies, __call__=sort_in_place)())
    assert agrees(
        sim.sweep(SMALL, detector=[sorting, Custom(lambda p: p[:, 0], "powers")]), "pfa", 0.1
    )


def test_a_subclass_s_one_method_acts_everywhere():
    last_lies = subclass(
        attacks.Liars, claims=lambda self, rng, finds: finds | [False, False, True]
    )
    assert sim.sweep(SMALL, attack=last_lies(0), trials=500)["pfa"] > 0.85
    chain = subclass(network.Centralized, layout=lambda self, users: nx.path_graph([network.CENTER, *range(users)]))  # fmt: skip
    assert sim.simulate(SMALL.replace(cooperation=chain()), 1).metrics.report_bits == 6 * 32


def test_a_change_to_an_own_cooperation_is_noticed():
    class Pair:
        rounds = 1

        def layout(self, users):
            return nx.path_graph(users)

        def exchanges(self, users):
            return [[0, 1]], [0.5]

    scenario = SMALL.replace(cooperation=Pair())
    scenario.cooperation.rounds = 4
    assert sim.simulate(scenario, 1).metrics.report_bits == 4 * 3 * 32


def test_a_score_that_overflows_only_far_above_the_scenario_is_accepted():
    ratio = Custom(lambda p: np.exp(400 * (p * 0.06 - 0.06)).mean(axis=1), "powers")
    assert agrees(sim.sweep(SMALL, detector=ratio, snr_db=-12), "pfa", 0.1)


def test_a_saved_memory_is_told_from_one_with_a_longer_window(tmp_path):
    @sim.model
    class Window(detectors.Memory):
        frames: int = 5

        def start(self, trained):
            seen = []
            return lambda channel, frame, x: seen.append(x) or sum(seen[-self.frames :])

    sim.train(SMALL, detector=Window(ENERGY)).save(tmp_path / "window.npz")
    assert sim.load(tmp_path / "window.npz", Window(ENERGY)).label == "window(energy)"
    with pytest.raises(ValueError, match="no longer scores"):
        sim.load(tmp_path / "window.npz", Window(ENERGY, frames=50))
