"""The two entry points that serve more than one kind of input."""

from pathlib import Path
from typing import Any

from simulator import readying
from simulator.core.devices import CPU, check_device
from simulator.core.files import FilePath
from simulator.detectors import Model, storage
from simulator.detectors.composition import AnyDetector
from simulator.recordings import Recording, read
from simulator.scanning import train_on_labels
from simulator.scenario import Scenario
from simulator.sweeps import results


def train(
    scenario: Scenario | Recording | FilePath, seed: int = 0, *, device: str = CPU, **fields: Any
) -> Model:
    """Fit a detector, where there is something to fit, then calibrate its threshold.

    `fields` override the scenario's. Given a labelled recording instead, it learns from that,
    and the fields are `detector`, `samples` and `pfa`.
    """
    if isinstance(scenario, Scenario):
        return readying.train(scenario.replace(**fields), seed, device=device)
    for name in fields.keys() - {"detector", "samples", "pfa"}:
        raise ValueError(f"{name}: with a recording, the fields are detector, samples and pfa")
    return train_on_labels(read(scenario), seed, check_device(device), **fields)


def load(path: FilePath, detector: AnyDetector | None = None) -> Any:
    """Open a saved model, or a result (.nc). No code in a file is ever run.

    A model that was built from your own function or classifier needs that `detector` again.
    """
    is_result = Path(path).suffix.lower() in results.SUFFIXES
    return results.load(path) if is_result else storage.load(path, detector)
