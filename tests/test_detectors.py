import json

import numpy as np
import pytest
from helpers import DIRECT, SAMPLED, SMALL, agrees, normal, tolerance

import simulator as sim
from simulator import detectors, noise, signals, traffic
from simulator.detectors import classifiers
from simulator.detectors.statistics import STATISTICS

WORLD = SMALL.replace(signal="ofdm")
TESTED_ELSEWHERE = {"detectnet", "ig-emd", "atsc-pilot", "pulses", *detectors.informed.CATALOG}
SINGLE_FRAME = [
    name
    for name, make in detectors.CATALOG.items()
    if not (make().memory or name in TESTED_ELSEWHERE)
]
VALUES = {
    "max-eigenvalue": 3, "mme": 3, "dmm": 2, "me-ed": 1.5, "eme": 2, "agm": 1.1547, "cav": 1.5,
    "hadamard": -0.75, "volume": 0.5108, "lmpit": 2.5, "gini": 0.27412, "pietra-ricci": 1.24264,
    "geodesic": np.log(3),
}  # fmt: skip


@pytest.mark.parametrize("name", STATISTICS)
def test_statistics_of_a_known_covariance(name):
    assert STATISTICS[name].function(np.array([[[2, 1j], [-1j, 2]]])) == pytest.approx(
        [VALUES[name]], abs=1e-4
    )


@pytest.mark.parametrize("name", SINGLE_FRAME)
def test_every_detector_holds_its_pfa_finds_strong_signals_and_saves(name, tmp_path):
    own_signals = {"matched-filter": "pilot", "cyclic-prefix": sim.signals.OFDM(oversampling=1)}
    scenario = WORLD.replace(detector=name, signal=own_signals.get(name, "ofdm"))
    model = sim.train(scenario, seed=1)
    model.save(tmp_path / "model.npz")
    loaded, idle = sim.load(tmp_path / "model.npz"), normal(np.random.default_rng(0), 4000, 3, 400)
    assert loaded.decide(idle).mean() == pytest.approx(0.1, abs=tolerance(0.1, 4000, 4000))
    assert np.array_equal(loaded.score(idle[:50]), model.score(idle[:50]))
    assert loaded.threshold == model.threshold
    assert (sim.sweep(scenario, detector=loaded, snr_db=[5, 20, 70], trials=200)["pd"] == 1).all()


@pytest.mark.parametrize(
    "name", ["ig-dnn", "ig-adaboost", "energy", "mme", "vote", "anderson-darling"]
)
def test_a_small_pfa_holds(name):
    result = sim.sweep(SMALL, detector=name, users=2, samples=40, pfa=0.001, trials=500_000, seed=2)
    assert result["pfa"] == pytest.approx(0.001, rel=0.2)


def test_a_pfa_too_small_to_calibrate_is_refused():
    with pytest.raises(ValueError, match=r"pfa.*too extreme"):
        sim.train(SMALL, pfa=1e-9)


@pytest.mark.parametrize(
    "score", [lambda p: np.round(20 * p.mean(axis=1)), lambda p: np.zeros(len(p))]
)
def test_scores_with_ties_hold_it_too(score):
    scenario = SMALL.replace(detector=detectors.Custom(score, on="powers"))
    assert agrees(sim.sweep(scenario, trials=50_000), "pfa", 0.1)
    decided = sim.train(scenario).decide(sim.sample(scenario, 3000, busy=False))
    assert decided.mean() == pytest.approx(0.1, abs=tolerance(0.1, 3000))


@pytest.mark.parametrize("name", ["ig-dnn", "cyclic-adaboost"])
def test_a_model_decides_on_independent_samples_as_inside_the_simulation(name):
    scenario = SMALL.replace(snr_db=-10, channel="rayleigh", detector=name)
    model, rng = sim.train(scenario, seed=1), np.random.default_rng(3)
    iq = normal(rng, 4000, 3, 400) + 0.1**0.5 * normal(rng, 4000, 3, 1) * normal(rng, 4000, 1, 400)
    metrics = sim.simulate(scenario.replace(detector=model), 500, seed=4).metrics
    assert 0.3 < metrics.pd < 0.9
    assert model.decide(iq).mean() == pytest.approx(
        metrics.pd, abs=tolerance(0.5, 4000, metrics.busy_frames)
    )


def test_a_trained_model_keeps_its_weights_and_its_threshold_while_it_holds():
    model = sim.train(WORLD, detector="ig-dnn", seed=1)
    assert sim.train(WORLD, detector=model, snr_db=-3, channel="rayleigh", seed=9) is model
    uncertain = WORLD.replace(noise=noise.Gaussian(1))
    again = sim.train(uncertain, detector=model, seed=9)
    assert again.fits[3] is model.fits[3]
    assert again.threshold > model.threshold
    result = sim.sweep(uncertain, detector=[model, model.frozen()], trials=20_000)
    assert agrees(result.isel(detector=0), "pfa", 0.1)
    assert result["pfa"][1] > 0.2
    with pytest.raises(ValueError, match="users: the model was trained for 3"):
        WORLD.replace(detector=model, users=4)


def test_training_does_not_follow_the_snr():
    first, second = (sim.train(WORLD, detector="ig-dnn", snr_db=snr_db) for snr_db in (-20, 0))
    assert first.fits[3] is second.fits[3]


def test_exported_classifiers_score_as_scikit_learn_does():
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    rng = np.random.default_rng(0)
    busy = np.arange(600) % 2 == 1
    x, new = rng.standard_normal((600, 4)) + busy[:, None], rng.standard_normal((300, 4))
    boosted = AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), random_state=0).fit(x, busy)
    ours = classifiers.AdaBoost(depth=3)
    assert 2 * ours.score(ours.export(boosted), new) == pytest.approx(
        boosted.decision_function(new)
    )
    svm = classifiers.SVM()
    assert svm.score(svm.fit(x, busy, rng, "cpu"), new) == pytest.approx(
        SVC().fit(x, busy).decision_function(new)
    )


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_the_network_scores_as_torch_does(activation):
    rng, dnn = np.random.default_rng(0), detectors.neural.DNN(activation=activation, steps=20)
    x = rng.standard_normal((200, 10))
    weights = dnn.fit(x, x[:, 0] > 0, rng, "cpu")
    assert [weights[f"network.{n}.weight"].shape for n in (0, 2, 4, 6)] == [
        (9, 10),
        (7, 9),
        (5, 7),
        (1, 5),
    ]
    assert dnn.scorer(weights)(x) == pytest.approx(
        detectors.neural.Neural.scorer(dnn, weights)(x), abs=1e-5
    )


def own_classifier(kind):
    if kind == "torch":
        from torch import nn

        return nn.Sequential(nn.Linear(10, 8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 2))
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.svm import SVC

    return SVC(gamma=1) if kind == "svc" else RandomForestClassifier(20, max_depth=4)


@pytest.mark.parametrize("kind", ["torch", "svc", "forest"])
def test_own_classifiers_learn_reproducibly_and_save(kind, tmp_path):
    first, second = (
        detectors.Learned("geodesic", own_classifier(kind), trials=1000, guard=True)
        for _ in range(2)
    )
    model, iq = sim.train(WORLD, detector=first, seed=1), sim.sample(WORLD, 20)
    result = sim.sweep(WORLD, detector=model, snr_db=[-5, 30], trials=3000)
    assert agrees(result, "pfa", 0.1)
    assert (result["pd"] > 0.95).all()
    assert np.array_equal(sim.train(WORLD, detector=second, seed=1).score(iq), model.score(iq))
    model.save(tmp_path / "own.npz")
    with pytest.raises(ValueError, match="detector="):
        sim.load(tmp_path / "own.npz")
    assert np.array_equal(sim.load(tmp_path / "own.npz", second).score(iq), model.score(iq))


def test_loading_never_runs_code_and_names_the_cause(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    path = tmp_path / "model.npz"
    np.savez(path, header=np.array([Trap()]))
    with pytest.raises(ValueError, match="not a coopsense model"):
        sim.load(path)
    assert not (tmp_path / "ran").exists()
    sim.train(SMALL).save(path)
    arrays = dict(np.load(path))
    header = json.loads(str(arrays["header"]))
    for change, cause in [
        ({"version": 3}, "newer"),
        ({"detector": {"model": "signals.Recorded"}}, "not part"),
    ]:
        np.savez(path, **arrays | {"header": json.dumps(header | change)})
        with pytest.raises(ValueError, match=cause):
            sim.load(path)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match="damaged"):
        sim.load(path)


def test_bad_arrays_are_refused():
    model = sim.train(SMALL, detector="mme")
    for iq, cause in [
        (np.zeros((2, 3, 400), complex), "singular"),
        (np.ones((2, 2, 400)), "shape"),
        (np.ones((2, 3, 400)), "complex"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.decide(iq)


def test_tracking_misses_ten_times_less_at_the_same_pfa():
    scenario = sim.Scenario(
        signal="gaussian", snr_db=-17.87, frame_s=0.01, traffic=traffic.OnOff(0.4, 0.6)
    )
    tracked = sim.train(scenario, detector=detectors.Tracked(detectors.Energy()), seed=1)
    assert tracked.memory_weights["switching"] == pytest.approx([1 / 60, 1 / 40], rel=0.25)
    result = sim.sweep(scenario, detector=["energy", tracked], duration_s=2000, seed=1)
    assert agrees(result, "pfa", 0.1)
    plain, remembering = 1 - result["pd"].values
    assert plain == pytest.approx(0.1, abs=0.01)
    assert remembering < plain / 10
    with pytest.raises(ValueError, match="duration_s"):
        sim.sweep(scenario, detector=tracked, trials=10)


@pytest.mark.parametrize(
    "inner",
    [detectors.IGDNN(), detectors.Vote(), detectors.CyclicAdaBoost()],
    ids=lambda d: d.label,
)
def test_any_detector_can_be_tracked(inner, tmp_path):
    scenario = WORLD.replace(snr_db=-12)
    sim.train(scenario, detector=detectors.Tracked(inner), seed=1).save(tmp_path / "tracked.npz")
    result = sim.sweep(scenario, detector=[inner, tmp_path / "tracked.npz"], duration_s=400, seed=1)
    assert agrees(result, "pfa", 0.1, SAMPLED if inner.needs == "samples" else DIRECT / 4)
    assert result["pd"][1] > result["pd_high"][0]


@pytest.mark.parametrize(
    ("fields", "snr_db"),
    [
        pytest.param({"signal": "gaussian"}, -19, marks=pytest.mark.slow),
        pytest.param({"signal": signals.OFDM(used=4)}, -25.3, marks=pytest.mark.slow),
        ({"noise": noise.Gaussian(1)}, -21.3),
    ],
    ids=["white", "narrow", "uncertain"],
)
def test_subband_reaches_pd_0_9_where_it_should(fields, snr_db):
    result = sim.sweep(
        sim.Scenario(detector="subband", snr_db=snr_db, **fields), trials=2000, seed=1
    )
    assert agrees(result, "pfa", 0.1, SAMPLED)
    assert result["pd"] >= 0.9


@pytest.mark.parametrize(
    "fields",
    [
        {"noise": "impulsive"},
        {"noise": noise.Coloured(-0.7)},
        {"users": 1, "snr_db": -8},
        {"receivers": sim.Receivers(1e4, 20)},
    ],
    ids=["impulsive", "coloured", "alone", "unsynchronised"],
)
def test_subband_beats_energy_in_hard_conditions(fields):
    scenario = WORLD.replace(**{"snr_db": -12, "samples": 256, **fields})
    result = sim.sweep(scenario, detector=["energy", "subband"], trials=2000, seed=1)
    assert agrees(result, "pfa", 0.1, SAMPLED)
    assert result["pd_low"][1] > result["pd_high"][0]


def test_the_ig_dnn_paper_s_accuracy_at_its_own_boundary():
    first = sim.Scenario(
        users=2, samples=30_000, signal="multi-component", real_samples=True, own_boundary=True
    )
    at_boundary = sim.sweep(first, snr_db=sim.Uniform(-18, -12), seed=1)
    assert sim.train(first).threshold == 0
    assert at_boundary["accuracy"] == pytest.approx(0.922, abs=0.015)


@pytest.mark.slow
def test_subband_trained_on_a_mix_finds_a_signal_that_it_never_saw():
    world = sim.Scenario(users=3, samples=1024, detector="subband")
    anywhere = [signals.Shifted(signals.OFDM(used=n), sim.Uniform(-0.5, 0.5)) for n in (4, 52)]
    model = sim.train(world, signal=signals.Mix(["gaussian", *anywhere]))
    unseen = world.replace(signal=signals.Shifted(signals.OFDM("16qam", used=20), 0.3))
    # The yardstick has seen this signal, but has not been told its place either.
    moving = signals.Shifted(unseen.signal.signal, sim.Uniform(-0.5, 0.5))
    own = sim.sweep(unseen, detector=sim.train(unseen, signal=moving), snr_db=-18, trials=4000)
    assert 0.5 < own["pd"] < 0.99
    assert sim.sweep(unseen, detector=model, snr_db=-17, trials=4000)["pd"] > own["pd"]
