"""coopsense: a simulator of cooperative spectrum sensing."""

import importlib
from typing import TYPE_CHECKING, Any

from simulator import (
    access,
    attacks,
    channels,
    cyclic,
    detectors,
    manifold,
    network,
    noise,
    recordings,
    signals,
    traffic,
)
from simulator.api import load, train
from simulator.core.models import model
from simulator.detectors import Model
from simulator.leaderboards import leaderboard
from simulator.metrics import Metrics
from simulator.places import Places
from simulator.ranges import Uniform
from simulator.receivers import Receivers
from simulator.sampling import sample
from simulator.scanning import Scan, scan
from simulator.scenario import Scenario
from simulator.simulation import Run, record, simulate
from simulator.sweeps import confusion, save, snr_for_pd, sweep

if TYPE_CHECKING:
    from simulator import plot, theory

__version__ = "0.1.0"
__all__ = [
    "Metrics",
    "Model",
    "Places",
    "Receivers",
    "Run",
    "Scan",
    "Scenario",
    "Uniform",
    "access",
    "attacks",
    "channels",
    "confusion",
    "cyclic",
    "detectors",
    "leaderboard",
    "load",
    "manifold",
    "model",
    "network",
    "noise",
    "plot",
    "record",
    "recordings",
    "sample",
    "save",
    "scan",
    "signals",
    "simulate",
    "snr_for_pd",
    "sweep",
    "theory",
    "traffic",
    "train",
]


def __getattr__(name: str) -> Any:
    """These two load Matplotlib and SciPy's statistics, which take a second."""
    if name in ("plot", "theory"):
        return importlib.import_module(f"simulator.{name}")
    raise AttributeError(f"module 'simulator' has no attribute {name!r}")
