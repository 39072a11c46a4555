"""coopsense: a simulator of cooperative spectrum sensing."""

import importlib
from typing import TYPE_CHECKING, Any

from simulator import (
    access,
    attacks,
    channels,
    cyclic,
    demand,
    detectors,
    mac,
    manifold,
    mobility,
    network,
    noise,
    recordings,
    signals,
    traffic,
)
from simulator.core.models import model
from simulator.core.ranges import Uniform
from simulator.detectors import Model
from simulator.events.metrics import Metrics
from simulator.explorer import explore
from simulator.network.places import Places
from simulator.sampling.receivers import Receivers
from simulator.scanning import Scan, scan
from simulator.scenario import Scenario
from simulator.scenario.primary import Primary
from simulator.studies.api import check, load, train
from simulator.studies.datasets import dataset
from simulator.studies.leaderboards import leaderboard
from simulator.studies.results import confusion, save, snr_for_pd
from simulator.studies.samples import record, sample
from simulator.studies.simulation import Run, simulate
from simulator.studies.sweep import sweep

if TYPE_CHECKING:
    from simulator import envs as envs  # it needs an extra, so `import *` leaves it out
    from simulator import plot, theory

__version__ = "0.1.0"
__all__ = [
    "Metrics",
    "Model",
    "Places",
    "Primary",
    "Receivers",
    "Run",
    "Scan",
    "Scenario",
    "Uniform",
    "access",
    "attacks",
    "channels",
    "check",
    "confusion",
    "cyclic",
    "dataset",
    "demand",
    "detectors",
    "explore",
    "leaderboard",
    "load",
    "mac",
    "manifold",
    "mobility",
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
    """These load Matplotlib, SciPy's statistics and Gymnasium, which take a second."""
    if name in ("plot", "theory", "envs"):
        return importlib.import_module(f"simulator.{name}")
    raise AttributeError(f"module 'simulator' has no attribute {name!r}")
