"""coopsense: a simulator of cooperative spectrum sensing."""

import importlib
from pathlib import Path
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
from simulator.core.files import FilePath
from simulator.core.models import model
from simulator.detectors import Model, storage
from simulator.metrics import Metrics
from simulator.places import Places
from simulator.ranges import Uniform
from simulator.readying import train
from simulator.receivers import Receivers
from simulator.sampling import sample
from simulator.scenario import Scenario
from simulator.simulation import Run, record, simulate
from simulator.sweeps import confusion, results, save, snr_for_pd, sweep


def __getattr__(name: str) -> Any:
    if name in ("plot", "theory"):
        return importlib.import_module(f"simulator.{name}")
    raise AttributeError(name)
