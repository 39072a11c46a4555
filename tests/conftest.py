import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def captures():
    """Real recordings by other people, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "recordings"
    if not folder.is_dir():
        pytest.skip("the real recordings are not here")
    return folder


@pytest.fixture
def device(monkeypatch):
    """A GPU if there is one. Otherwise "cpu:0", which takes the same code."""
    import torch

    def refuse(*_, **__):
        raise TypeError("on a GPU, NumPy could not read this tensor")

    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    return "cuda" if torch.cuda.is_available() else "cpu:0"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
