"""A learned detector is the classifier that the user gave, and the seed fixes it."""

import numpy as np
import pytest
import torch
from helpers import SAMPLED, SMALL, agree, agrees, tolerance
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from sklearn.tree import DecisionTreeClassifier
from torch import nn

import simulator as sim
from simulator import attacks, signals
from simulator.detectors import Custom, Learned, neural
from simulator.learning.workers import RECENT_MODELS

POWERS = Custom(lambda powers: powers, on="powers")


def test_a_classifier_that_learns_nothing_detects_nothing():
    dummy = Learned("energies", DummyClassifier())
    result = sim.sweep(sim.Scenario(detector=dummy), snr_db=[-18, 20])
    assert agrees(result, "pd", 0.1)
    assert (result["auc"] == 0.5).all()


def test_a_network_on_raw_samples_sees_them_unscrambled():
    def i_and_q(iq):
        parts = np.hstack([iq[:, 0].real, iq[:, 0].imag])
        return parts / np.linalg.norm(parts, axis=1, keepdims=True)

    layers = [nn.Conv1d(2, 8, 10), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten()]
    module = nn.Sequential(nn.Unflatten(1, (2, 128)), *layers, nn.Linear(8, 1))
    scenario = sim.Scenario(
        users=1, samples=128, signal=signals.SingleCarrier("16qam", 8), snr_db=-8, pfa=0.07
    )
    network = Learned(i_and_q, neural.Torch(module, steps=300, learning_rate=0.03))
    result = sim.sweep(scenario, detector=[network, "energy"], trials=4000)
    assert agrees(result, "pfa", 0.07, SAMPLED, held=0.07)
    assert result["pd"][0] > 0.8 > 0.65 > result["pd"][1]


class Median(nn.Module):
    def forward(self, powers):
        return powers.quantile(0.5, dim=1)


@pytest.mark.parametrize("features", ["energies", POWERS], ids=["sorted", "as they come"])
def test_far_out_features_do_not_overrule_a_robust_module(features):
    scenario = SMALL.replace(users=10, samples=1000, snr_db=-14, attack=attacks.Liars(1, "busy"))
    learned = sim.sweep(scenario, detector=Learned(features, Median()))
    plain = sim.sweep(scenario, detector=Custom(lambda p: np.median(p, axis=1), on="powers"))
    assert agree(learned, plain, "pfa")
    powers = np.random.default_rng(0).gamma(1000, size=(200_000, 10))
    threshold = np.quantile(np.median(powers, axis=1), 0.9)
    powers[:, 0] = np.inf
    pfa = np.mean(np.median(powers, axis=1) > threshold)
    assert learned["pfa"] == pytest.approx(pfa, abs=tolerance(pfa, 10_000, 20_000))


def test_training_learns_which_user_is_strong():
    scenario = SMALL.replace(users=6, samples=200, snr_db=[-20] * 5 + [-8])
    learned = sim.sweep(scenario, detector=Learned(POWERS, LogisticRegression()))
    strongest_alone = sim.theory.energy_pd(-8, 200, 0.1)
    assert learned["pd"] > strongest_alone - tolerance(0.8, 10_000, 20_000) > 0.77


def test_the_same_differences_at_another_level_share_their_training():
    low, high = (
        sim.train(SMALL, detector="energy-svm", snr_db=level + np.array([0.1, -3.3, -7]))
        for level in (-20, -11.7)
    )
    assert low.fits[3] is high.fits[3]


@pytest.mark.parametrize(
    "estimator",
    [
        IsolationForest(),
        OneClassSVM(),
        GaussianMixture(2),
        KMeans(2),
        make_pipeline(StandardScaler(), IsolationForest()),
        StandardScaler(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_estimator_that_ignores_the_labels_is_refused(estimator):
    with pytest.raises(ValueError, match=r"classifier: .* is not a classifier"):
        sim.train(SMALL, detector=Learned("energies", estimator))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.places = nn.Parameter(torch.randn(3, 4))
        self.attention = nn.MultiheadAttention(4, 2, dropout=0.1, batch_first=True)
        self.out = nn.Linear(4, 1)

    def forward(self, powers):
        tokens = powers[..., None] + self.places
        return self.out(self.attention(tokens, tokens, tokens)[0].mean(dim=1))


CHANCY = {
    "attention": lambda: neural.Torch(Attention(), steps=30),
    "shuffled folds": lambda: GridSearchCV(
        DecisionTreeClassifier(), {"max_depth": range(2, 9)}, cv=KFold(2, shuffle=True)
    ),
    "random search": lambda: RandomizedSearchCV(
        make_pipeline(LogisticRegression()), {"logisticregression__alpha": stats.expon()}, n_iter=2
    ),
}


@pytest.mark.parametrize("kind", CHANCY)
def test_one_seed_gives_one_classifier_which_loads_again(kind, tmp_path):
    def detector():
        return Learned("energies", CHANCY[kind](), trials=200)

    iq, scores = sim.sample(SMALL, 30), []
    for seed in (1, 1, 1, 2):
        RECENT_MODELS.clear()
        sim.train(SMALL, seed, detector=detector()).save(tmp_path / "model.npz")
        scores.append(sim.load(tmp_path / "model.npz", detector()).score(iq))
    assert np.array_equal(scores[0], scores[1])
    assert np.array_equal(scores[0], scores[2])
    assert not np.array_equal(scores[0], scores[3])


def test_training_leaves_frozen_weights_and_the_global_generators_alone():
    module = nn.Sequential(nn.Linear(3, 4).requires_grad_(False), nn.Linear(4, 1))
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    model = sim.train(SMALL, detector=Learned("energies", neural.Torch(module, steps=5)))
    sim.train(SMALL, detector=Learned("energies", CHANCY["shuffled folds"](), trials=50))
    assert np.array_equal(model.fits[3].weights["network.0.weight"], module[0].weight)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert np.array_equal(np.random.get_state()[1], before[1])  # noqa: NPY002


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_a_module_of_another_precision_works(dtype):
    detector = Learned("energies", neural.Torch(nn.Linear(3, 1).to(dtype), steps=100))
    result = sim.sweep(SMALL, detector=detector, device=torch.device("cpu"), trials=2000)
    assert agrees(result, "pd", sim.theory.energy_pd(-9, 400, 0.1, users=3))


@pytest.mark.parametrize("name", ["ig-dnn", "covariance-cnn", "crest-factor"])
def test_torch_s_default_dtype_changes_no_number(name):
    scenario, thresholds = SMALL.replace(users=2, samples=64, detector=name), []
    for dtype in (torch.float64, torch.float32):
        RECENT_MODELS.clear()
        torch.set_default_dtype(dtype)
        try:
            thresholds.append(sim.train(scenario).threshold)
        finally:
            torch.set_default_dtype(torch.float32)
    assert thresholds[0] == thresholds[1]


def test_a_module_that_normalises_over_its_batch_is_refused():
    module = nn.Sequential(nn.BatchNorm1d(3, track_running_stats=False), nn.Linear(3, 1))
    with pytest.raises(ValueError, match="classifier: a row's score must not depend on other rows"):
        sim.train(SMALL, detector=Learned("energies", neural.Torch(module, steps=5)))
