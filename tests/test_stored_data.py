"""Files that released versions saved must keep opening. Add new ones, and never rewrite these."""

import json
from pathlib import Path

import numpy as np
import pytest

import simulator as sim

DATA = Path(__file__).parent / "data" / "format-1"
EXPECTED = json.loads((DATA / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_model_scores_as_it_did(name):
    model = sim.load(DATA / f"{name}.npz")
    assert model.score(np.load(DATA / "iq.npy")) == pytest.approx(
        EXPECTED[name]["scores"], abs=1e-3
    )
    assert model.threshold == EXPECTED[name]["threshold"]


def test_a_saved_result_opens_whole():
    result = sim.load(DATA / "sweep.nc")
    assert result["roc_pd"].dims == ("snr_db", "detector", "level")
    assert (result["pd"] == result["detections"] / 100).all()
    assert json.loads(result.attrs["scenario"])["users"] == 2
