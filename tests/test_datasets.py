"""Labelled examples out, and the user's own examples in."""

import numpy as np
import pytest
import torch
from helpers import SMALL, normal, tolerance
from torch import nn

import simulator as sim
from simulator import attacks, signals
from simulator import detectors as D

SHORT = SMALL.replace(users=2, samples=64)


def test_the_labels_say_what_is_in_the_samples(tmp_path):
    signal = signals.Mix(["pilot", signals.Tone(0.25)])
    scenario = SHORT.replace(signal=signal, channel="rayleigh", snr_db=sim.Uniform(50, 60))
    data = sim.dataset(scenario.replace(places=sim.Places()), 5000, seed=3)
    assert data["busy"].sum() == 2500 and 0.4 < data["busy"][:500].mean() < 0.6
    idle = data.isel(trial=~data["busy"].values)
    assert idle["snr_db"].isnull().all() and not idle["gains"].any()
    assert (idle["signal"] == "none").all()
    assert (abs(idle["iq"]) ** 2).mean() == pytest.approx(1, abs=0.01)
    pilots = data.isel(trial=(data["signal"] == "Pilot()").values)
    assert pilots.sizes["trial"] == pytest.approx(1250, abs=90)
    sent = (pilots["gains"] * 10 ** (pilots["snr_db"] / 20)).values[
        ..., None
    ] * signals.Pilot().sequence(64)
    assert (abs(pilots["iq"] - sent) ** 2).mean() == pytest.approx(1, abs=0.02)
    sim.save(data, tmp_path / "data.nc")
    assert sim.load(tmp_path / "data.nc").identical(data)


def test_echoes_and_emulators_are_labelled_too():
    scenario = SHORT.replace(
        samples=500, channel="multipath", snr_db=30, attack=attacks.Emulator(0.5, 20)
    )
    data = sim.dataset(scenario, 400)
    on_air = data.isel(trial=(data["signal"] != "none").values)
    assert np.array_equal(on_air["snr_db"][:, 0], np.where(on_air["busy"], 30, 20))
    expected = abs(on_air["gains"]) ** 2 * 10 ** (on_air["snr_db"] / 10) + 1
    assert np.median(abs((abs(on_air["iq"]) ** 2).mean("sample") / expected - 1)) < 0.05


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("workers", [0, 2])
def test_a_stream_gives_each_of_the_same_trials_once(workers):
    data = sim.dataset(SHORT, 2500)
    loader = torch.utils.data.DataLoader(
        sim.dataset(SHORT, 2500, stream=True), 100, num_workers=workers
    )
    iq, busy = map(torch.cat, zip(*loader, strict=True))
    mine, theirs = iq[:, 0, 0, 0].argsort(), data["iq"].values[:, 0, 0].real.argsort()
    assert np.array_equal(torch.complex(iq[:, :, 0], iq[:, :, 1])[mine], data["iq"][theirs])
    assert np.array_equal(busy[mine], data["busy"][theirs])


def own_examples(rng, busy):
    """In other units than the simulator's, with a signal that only its shape gives away."""
    tone = 0.4 * np.exp(2j * np.pi * (rng.random((len(busy), 2, 1)) + np.arange(64) / 8))
    return 1e-4 * (normal(rng, len(busy), 2, 64) + tone * busy[:, None, None])


CNN = nn.Sequential(nn.Flatten(1, 2), nn.Conv1d(4, 8, 16), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(8, 1))  # fmt: skip


@pytest.mark.parametrize(
    ("detector", "least_pd"),
    [
        ("energy", 0.6),
        (D.Fused(bits=3), 0.55),
        (D.Learned("iq", CNN, steps=200, batch_size=64), 0.9),
        (D.Learned("energies", "dnn", frames=4, steps=200), 0.8),
        (D.Tracked(D.Energy()), 0.9),
    ],
    ids=lambda value: getattr(value, "label", None),
)
def test_training_on_the_user_s_arrays_holds_the_pfa_on_fresh_ones(detector, least_pd):
    rng, busy = np.random.default_rng(0), np.arange(8000) // 40 % 2 == 1
    model = sim.train(SHORT, detector=detector, data=(own_examples(rng, busy), busy))
    decisions = model.decide(own_examples(rng, busy))
    alike = 3 if model.detector.memory else 1
    assert decisions[~busy].mean() == pytest.approx(
        0.1, abs=tolerance(0.1, 4000 / alike, 1600 / alike)
    )
    assert decisions[busy].mean() > least_pd


def test_the_threshold_is_set_on_trials_that_the_fit_never_saw():
    from sklearn.neighbors import KNeighborsClassifier

    rng, busy = np.random.default_rng(0), np.arange(4000) % 2 == 1
    by_heart = D.Learned("energies", KNeighborsClassifier(5, weights="distance"))
    model = sim.train(SHORT, detector=by_heart, data=(normal(rng, 4000, 2, 64), busy))
    assert model.decide(normal(rng, 4000, 2, 64)).mean() == pytest.approx(
        0.1, abs=tolerance(0.1, 4000, 800)
    )


IQ, BUSY = np.ones((400, 2, 64), complex), np.arange(400) % 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (IQ, "pair"),
        ((IQ[:, :1], BUSY), "shape"),
        ((IQ.real, BUSY), "complex"),
        ((IQ, BUSY + 1), "busy must"),
        ((IQ * np.nan, BUSY), "NaN"),
        ((IQ[:40], BUSY[:40]), "idle trials are left"),
        ((IQ, 0 * BUSY), "0 busy"),
    ],
)
def test_bad_data_is_refused_with_the_cause(data, message):
    with pytest.raises(ValueError, match=f"data: .*{message}"):
        sim.train(SHORT, detector="energy-svm", data=data)
