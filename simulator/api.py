"""The two entry points that serve more than one kind of input."""

from pathlib import Path
from typing import Any

from simulator import readying
from simulator.core.devices import CPU, check_device
from simulator.core.files import FilePath
from simulator.detectors import Model, storage
from simulator.detectors.composition import AnyDetector
from simulator.recordings import Recording
from simulator.scanning import train_on_labels
from simulator.scenario import Scenario
from simulator.sweeps import results


def train(
    scenario: Scenario | Recording, seed: int = 0, *, device: str = CPU, **fields: Any
) -> Model:
    """Fit a detector, where there is something to fit, then calibrate its threshold.

    `fields` override the scenario's. Given a labelled recording instead, it learns from that,
    and the fields are `detector`, `samples` and `pfa`.
    """
    if isinstance(scenario, Recording):
        return train_on_labels(scenario, seed, check_device(device), **fields)
    return readying.train(scenario.replace(**fields) if fields else scenario, seed, device=device)


def load(path: FilePath, detector: AnyDetector | None = None) -> Any:
    """Open a saved model, or a result (.nc). No code in a file is ever run.

    A model that was built from your own function or classifier needs that `detector` again.
    """
    return (
        results.load(path) if Path(path).suffix.lower() == ".nc" else storage.load(path, detector)
    )
