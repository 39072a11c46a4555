"""Training on a recording's own labels."""

from typing import Any

import numpy as np

from simulator.core.arrays import Array, Bool
from simulator.core.devices import one_thread
from simulator.core.randomness import Streams
from simulator.detectors import Model, fusion
from simulator.detectors.calibration import Calibration
from simulator.detectors.fitted import Fit
from simulator.recordings import Recording
from simulator.scanning.blocks import LEAST_QUIET, Blocks
from simulator.scanning.scan import block_size, scenario_for

_MOST_BLOCKS = 8000


def train_on_labels(
    recording: Recording,
    seed: int,
    device: str,
    detector: Any = "ig-dnn",
    samples: int | None = None,
    pfa: float = 0.01,
) -> Model:
    """Fit on the wholly busy blocks and half of the wholly idle ones, and calibrate on the rest."""
    if recording.labels is None:
        raise ValueError(f"{recording.name}: it has no annotations to learn from")
    blocks = Blocks(recording, block_size(samples, detector))
    scenario = scenario_for(blocks, detector=detector, pfa=pfa)
    detector, users = scenario.detector, scenario.users
    if detector is not detector.base or not detector.classifier:
        raise ValueError(
            f"detector: {detector.label} has nothing to learn from labels; pass it to scan as it is"
        )
    share = recording.labelled_share(blocks.samples)
    busy, idle = (np.flatnonzero(blocks.live & (share == state)) for state in (1, 0))
    if min(len(busy), len(idle) // 2) < LEAST_QUIET:
        raise ValueError(
            f"{recording.name}: {len(busy)} busy and {len(idle)} idle blocks are too few to learn "
            f"from; it takes {LEAST_QUIET} and {2 * LEAST_QUIET}. Use fewer samples for each block"
        )
    stage, level = detector.features, blocks.noise_power(share == 0)

    def reports(indices: Array, most: int) -> Any:
        chosen: Bool = np.isin(np.arange(blocks.count), indices[:: 1 + len(indices) // most])
        return (fusion.reported(stage, seen) for seen in blocks.observations(level, chosen))

    def features(indices: Array) -> Array:
        return np.concatenate(
            [fusion.extracted(stage, x, reference) for x in reports(indices, _MOST_BLOCKS)]
        )

    with one_thread():
        reference = stage.reference(np.concatenate(list(reports(idle[::2], 256))))
        fit = Fit.learn(
            detector,
            reference,
            features(idle[::2]),
            features(busy),
            Streams(seed).rng("labels"),
            device,
        )
        scores = fit.classify(features(idle[1::2]))
    calibration = Calibration.holding(scenario.pfa, scores, scores)
    return Model(detector, users, blocks.samples, blocks.real, {users: fit}, {users: calibration})
