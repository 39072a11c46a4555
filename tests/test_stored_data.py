"""Files that released versions saved must keep opening. Add new ones, and never rewrite these."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import released
from helpers import SAMPLED, agrees

import simulator as sim

DATA = Path(__file__).parent / "data" / "format-1"
EXPECTED = json.loads((DATA / "expected.json").read_text())
KINDS = dict(np.load(DATA / "kinds" / "expected.npz"))
HASHED_BY_BYTECODE = ("own-function", "own-noise")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_model_scores_as_it_did(name):
    model = sim.load(DATA / f"{name}.npz")
    assert model.score(np.load(DATA / "iq.npy")) == pytest.approx(
        EXPECTED[name]["scores"], abs=1e-3
    )
    assert model.threshold == EXPECTED[name]["threshold"]


def load(path, name):
    return sim.load(path, released.OWN_DETECTORS.get(name, lambda: None)())


@pytest.mark.parametrize("name", released.FIELDS)
def test_every_kind_keeps_its_scores_and_its_threshold_also_when_saved_again(name, tmp_path):
    first = load(DATA / "kinds" / f"{name}.npz", name)
    first.save(tmp_path / "again.npz")
    for model in (first, load(tmp_path / "again.npz", name)):
        assert model.score(released.frames()) == pytest.approx(KINDS[name], rel=1e-4, abs=1e-4)
        assert model.threshold == KINDS[f"{name} threshold"]
        if f"{name} of two" in KINDS:
            of_two = model.score(released.frames()[:, :2])
            assert of_two == pytest.approx(KINDS[f"{name} of two"], rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("name", released.FIELDS)
def test_its_threshold_holds_in_its_own_scenario_and_not_in_another(name):
    if name in HASHED_BY_BYTECODE and (sys.version_info[:2], np.__version__) != ((3, 11), "2.4.6"):
        pytest.skip("version 1 tied the user's code to the versions of Python and NumPy")
    model = load(DATA / "kinds" / f"{name}.npz", name)
    scenario = released.scenario(name).replace(detector=model)
    assert sim.train(scenario, seed=5) is model
    assert sim.train(scenario, pfa=0.3).threshold != model.threshold


def test_a_released_model_names_the_stages_that_its_scores_include():
    model = load(DATA / "kinds" / "own-estimator.npz", "own-estimator")
    assert model.label.endswith(" + TieBreak() + StrongSignalGuard()")


def test_a_released_tracker_that_is_trained_again_loses_its_fault():
    model = sim.load(DATA / "kinds" / "tracked-vote.npz")
    metrics = sim.simulate(released.BASE.replace(detector=model, snr_db=20, pfa=0.01), 500).metrics
    assert metrics.pd > 0.99
    assert agrees(metrics, "pfa", 0.01, held=0.01)


def test_a_saved_result_opens_whole():
    result = sim.load(DATA / "sweep.nc")
    assert result["roc_pd"].dims == ("snr_db", "detector", "level")
    assert (result["pd"] == result["detections"] / 100).all()
    assert json.loads(result.attrs["scenario"])["users"] == 2


def test_a_saved_result_over_time_still_gives_its_confusion_and_its_plot():
    result = sim.load(DATA / "over-time.nc")
    assert sim.confusion(result)["sensitivity"].values == pytest.approx(result["pd"].values)
    assert np.array_equal(sim.plot.pd_vs_users(result).lines[0].get_ydata(), result["pd"])


def test_a_threshold_from_physics_that_was_mended_is_calibrated_again():
    model = sim.load(DATA / "mended-physics.npz")
    late = sim.Receivers(timing_offset_samples=0.001)
    scenario = released.BASE.replace(signal="pilot", snr_db=-15, receivers=late, pd=0.9)
    assert agrees(sim.sweep(scenario, detector=model), "pd", 0.9, SAMPLED, held=0.9)
