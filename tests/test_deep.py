"""Networks of the user's own, their training, and the deep baselines."""

import runpy
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DIRECT, SAMPLED, SMALL, agrees, tolerance
from torch import nn

import simulator as sim
from simulator import detectors as D
from simulator import traffic
from simulator.network import Link

SHORT = SMALL.replace(users=2, samples=32, snr_db=-3)
BRISK = SMALL.replace(traffic=traffic.OnOff(1, 1.5), snr_db=-13)
FAULTY = Link(loss=0.2, bit_error_rate=1e-5)


class Picks(nn.Module):
    """Its score is one of its inputs, which shows what it was given."""

    def __init__(self, *place):
        super().__init__()
        self.place = place

    def forward(self, inputs):
        return inputs[(slice(None), *self.place)]


def dense(inputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, 8), nn.Tanh(), nn.Linear(8, 1))


@pytest.mark.filterwarnings("ignore:.*learned nothing")
def test_raw_inputs_keep_their_shape_and_share_one_factor():
    iq = sim.sample(SHORT, 10)
    covariances = iq @ iq.conj().swapaxes(1, 2) / 32
    idle_rms = np.sqrt((2 + 4 / 32) / 8)
    for features, place, expected in [
        ("iq", (1, 0, 5), iq[:, 1, 5].real * 2**0.5),
        ("iq", (0, 1, 31), iq[:, 0, 31].imag * 2**0.5),
        ("complex-covariance", (0, 1, 1), covariances[:, 1, 1].real / idle_rms),
        ("complex-covariance", (1, 0, 1), covariances[:, 0, 1].imag / idle_rms),
    ]:
        model = sim.train(SHORT, detector=D.Learned(features, Picks(*place), trials=2000))
        assert model.score(iq) == pytest.approx(expected, rel=0.01)


@pytest.mark.filterwarnings("ignore:.*has learned")
def test_frames_are_those_of_the_same_channel_oldest_first():
    scenario = BRISK.replace(traffic=[traffic.OnOff(1, 1)] * 2, policy="bandit", link=Link(0.5))
    detector = D.Learned("complex-covariance", Picks(0, 0, 1, 1), frames=3, trials=200)
    model = sim.train(scenario, detector=detector, traffic=BRISK.traffic).frozen()
    run = sim.simulate(scenario.replace(detector=model), 100)
    gain = model.fits[3].scaling["gain"]
    for channel in (0, 1):
        powers = np.concatenate([seen.powers[:, 1] for seen in run.observations(channel)])
        here = np.flatnonzero((run.trace["channel"] == channel) & run.trace["score"].notnull())
        scores = run.trace["score"].values[here]
        assert not scores[:2].any()
        arrived = scores[2:] > 0
        assert 0.4 < arrived.mean() < 0.75
        assert scores[2:][arrived] == pytest.approx(gain * powers[here][:-2][arrived], rel=1e-5)


@pytest.mark.parametrize("link", [Link(), FAULTY], ids=["ideal", "faulty"])
def test_a_module_on_frames_holds_its_pfa_and_misses_less(link, tmp_path):
    detector = D.Learned("energies", dense(5 * 3), frames=5, trials=2000, steps=200)
    scenario = BRISK.replace(link=link)
    sim.train(scenario, detector=detector).save(tmp_path / "model.npz")
    model = sim.load(tmp_path / "model.npz", detector)
    runs = [sim.simulate(scenario.replace(detector=one), 1000) for one in (model, "energy")]
    assert runs[0].metrics.pfa == pytest.approx(0.1, abs=tolerance(0.1, 12_000 / 5, DIRECT / 5))
    assert 1 - runs[0].metrics.pd < (1 - runs[1].metrics.pd) / 2
    elsewhere = sim.train(scenario, detector=model, snr_db=-5, pfa=0.2)
    assert elsewhere.threshold != model.threshold
    assert all(
        np.array_equal(x, elsewhere.memory_weights[n]) for n, x in model.memory_weights.items()
    )


def test_the_cnn_lstm_misses_at_most_half_as_often_as_its_cnn():
    detectors = [D.ComplexCNN(steps=200), D.CNNLSTM(steps=200)]
    result = sim.sweep(BRISK, detector=detectors, link=FAULTY, duration_s=600)
    assert result["pfa"].values == pytest.approx(0.1, abs=tolerance(0.1, 7000 / 5, DIRECT / 5))
    single, several = 1 - result["pd"].values
    assert several < single / 2 < 0.25


@pytest.mark.parametrize(
    "detector",
    [D.DetectNet(2000, steps=120, batch_size=32), D.FRESH(1 / 4, taps=3)],
    ids=lambda detector: detector.label,
)
@pytest.mark.parametrize("link", [Link(), FAULTY], ids=["ideal", "faulty"])
def test_detectors_on_samples_hold_their_pfa(detector, link):
    signal = sim.signals.SingleCarrier("bpsk", 4)
    scenario = SHORT.replace(detector=detector, link=link, signal=signal, snr_db=3, samples=64)
    result = sim.sweep(scenario, trials=2000)
    assert agrees(result, "pfa", 0.1, SAMPLED)
    assert result["pd"] > 0.3


@pytest.mark.slow
def test_detectnet_comes_within_half_a_decibel_of_its_published_snr(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[1] / "scenarios" / "deep_baselines.py"))
    result = script["detectnet"](tmp_path)
    assert agrees(result, "pfa", 0.0592, SAMPLED, held=0.0592)
    network_db, energy_db = sim.snr_for_pd(result).values
    assert network_db == pytest.approx(-8.5, abs=0.5)
    assert energy_db == pytest.approx(-5.35, abs=0.25)


def test_one_fusion_network_takes_any_number_and_order_of_users():
    scenario = SMALL.replace(users=6, channel="rayleigh", snr_db=-12)
    model = sim.train(scenario, detector="fusion-net")
    iq = sim.sample(scenario, 20)
    assert model.score(iq[:, ::-1]) == pytest.approx(model.score(iq), abs=1e-5)
    assert (
        model.score(np.tile(iq, (1, 3, 1))).argsort().tolist() == model.score(iq).argsort().tolist()
    )
    assert sim.train(scenario, detector=model, users=8, link=Link(0.1)).fits == model.fits
    result = sim.sweep(scenario, detector=[model, "energy"], users=[1, 3, 30], snr_db=-16)
    assert agrees(result, "pfa", 0.1)
    assert (result["pd"][0] > result["pd"][1] - 0.02).all()


def curve_of(**training):
    detector = D.Learned("energies", dense(3), **{"trials": 300} | training)
    return sim.train(SMALL, detector=detector).fits[3].weights["curve"]


def test_training_stops_early_and_goes_back_to_its_best_weights():
    wide = nn.Sequential(nn.Linear(10, 200), nn.ReLU(), nn.Linear(200, 1))
    settings = {"trials": 150, "steps": 5000, "batch_size": 64, "validation": 0.3}
    detectors = [D.Learned("geodesic", wide, patience=n, **settings) for n in (200, None)]
    early, whole = (sim.train(SMALL, detector=detector) for detector in detectors)
    assert early.fits[3].weights["curve"][-1, 0] < 1000
    _, training, held_out = whole.fits[3].weights["curve"].T
    assert training[-1] < 0.05 and held_out[-1] > 2 * held_out.min()  # it has learned by heart
    assert (sim.sweep(SMALL, detector=[early, whole], snr_db=-5)["pd"] > 0.9).all()


def test_the_user_s_optimizer_is_the_one_that_steps():
    with pytest.warns(UserWarning, match="learned nothing"):
        sim.train(
            SMALL, detector=D.Learned("energies", dense(3), 300, steps=20), train_snr_db=(-90, -80)
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        idle = curve_of(steps=50, optimizer=partial(torch.optim.SGD, lr=0))
    assert np.ptp(idle[:, 2]) == 0
    warnings.simplefilter("error", UserWarning)
    for optimizer in (torch.optim.AdamW, partial(torch.optim.SGD, lr=0.2, momentum=0.9)):
        curve = curve_of(steps=50, optimizer=optimizer)
        assert curve[-1, 0] == 50 and curve[-1, 2] < curve[0, 2] - 0.1


class Returns(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.layer, self.function = nn.Linear(3, 3), function

    def forward(self, inputs):
        return self.function(self.layer(inputs))


@pytest.mark.parametrize(
    ("features", "module", "message"),
    [
        ("iq", nn.Conv1d(2, 1, 3), r"`forward` must take shape \(trials, 3, 2, 400\)"),
        ("energies", Returns(lambda x: x), "`forward` must give 1 logit or 2"),
        ("energies", Returns(lambda x: x.sum()), "`forward` must give 1 logit or 2"),
        ("energies", Returns(lambda x: (x, x)), "`forward` must return a tensor"),
        ("energies", Returns(lambda x: x[:, 0].log()), "`forward` gave NaN"),
    ],
)
def test_a_bad_module_is_refused_by_its_method(features, module, message):
    with pytest.raises(ValueError, match=message):
        sim.train(SMALL, detector=D.Learned(features, module, trials=100))


def test_inputs_beyond_the_limit_are_refused_at_once():
    with pytest.raises(ValueError, match=r"trials: .*limit"):
        sim.train(SMALL, detector=D.Learned("iq", dense(2400), trials=10**6))


def test_a_few_held_out_trials_do_not_count_as_having_learned_nothing():
    with pytest.warns(UserWarning, match="too few trials are held out"):
        sim.train(SMALL, detector=D.Learned("energies", dense(3), 30, steps=20))


def test_overlapping_sequences_score_as_they_do_alone():
    from simulator.detectors.networks import CNNLSTM

    network = CNNLSTM(4, 4).eval()
    frames = torch.tensor(np.random.default_rng(0).normal(size=(9, 2, 3, 3)), dtype=torch.float32)
    sequences = torch.stack([frames[first : first + 4] for first in range(6)])
    assert torch.allclose(network(sequences), network(sequences.flip(0)).flip(0), atol=1e-6)
