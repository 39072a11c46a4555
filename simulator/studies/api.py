"""The entry points that serve more than one kind of input."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from simulator import (
    access,
    attacks,
    channels,
    demand,
    detectors,
    mobility,
    network,
    noise,
    signals,
    traffic,
)
from simulator.core.devices import CPU, check_device
from simulator.core.files import FilePath
from simulator.core.protocols import implements
from simulator.core.randomness import Streams
from simulator.core.validation import naming
from simulator.detectors import Model, loading
from simulator.detectors.memory import AnyDetector
from simulator.detectors.reception import Reporting
from simulator.learning.examples import Examples
from simulator.learning.workers import Workers
from simulator.network.places import Places
from simulator.recordings import Recording, read_samples
from simulator.scanning import train_on_labels
from simulator.scenario import Scenario
from simulator.scenario.definition import current
from simulator.scenario.fields import to_detector
from simulator.studies import results
from simulator.studies.cases import prepare_one

_ROLES: dict[str, list[type]] = {
    "signal": [signals.Signal],
    "noise": [noise.Noise],
    "channel": [channels.FlatChannel, channels.Channel],
    "traffic": [traffic.Traffic],
    "policy": [access.Policy, access.Learner],
    "attack": [attacks.Falsifier, attacks.Impostor],
    "cooperation": [network.Routing, network.Averaging, network.Grouping],
    "mobility": [mobility.Mobility],
    "demand": [demand.Demand],
}


def train(
    scenario: Scenario | Recording | FilePath,
    seed: int = 0,
    *,
    data: Any = None,
    device: Any = CPU,
    **fields: Any,
) -> Model:
    """Fit a detector, where there is something to fit, then calibrate its threshold.

    Where the users form groups, it is the model of the largest.

    Args:
        scenario: A scenario, or a labelled recording to learn from.
        seed: Fixes every number.
        data: Your own examples, in place of simulated ones: `(iq, busy)` of shapes (trials, users,
            samples) and (trials,), or a `dataset`. The threshold is set on 40 % of the idle ones,
            which fitting never sees. A detector with a memory takes them as consecutive frames.
        device: Where torch runs, such as "cuda".
        **fields: They override the scenario's. With a recording they are `detector`, `samples`
            and `pfa`.

    Example:
        >>> train(Scenario(), detector="energy")
        <Model energy: 5 users, 5,000 samples, threshold 1.008...>
    """
    workers = Workers(device=check_device(device))
    if isinstance(scenario, Scenario):
        scenario = scenario.replace(**fields)
        if data is None:
            return prepare_one(scenario, seed, workers).model
        return _train_on_data(scenario.stand_in, data, Streams(seed).child("data"), workers)
    for name in (fields.keys() - {"detector", "samples", "pfa"}) | (
        {"data"} if data is not None else set()
    ):
        raise ValueError(f"{name}: with a recording, the fields are detector, samples and pfa")
    return train_on_labels(read_samples(scenario), seed, workers, **fields)


def _train_on_data(scenario: Scenario, data: Any, streams: Streams, workers: Workers) -> Model:
    if scenario.detector.base.features.is_informed:
        raise ValueError(f"data: {scenario.detector.label} needs SNRs, so it trains in simulation")
    model = Model(scenario.untrained, scenario.users, scenario.samples, scenario.real_samples)
    with naming("data"):
        examples = Examples.of(data, model, streams)
    falsifiers = scenario.reporting.falsifiers if scenario.train_under_attack else ()
    reporting = Reporting(scenario.control.faults, falsifiers)
    return examples.train(model, reporting, scenario.target, workers)


def load(path: FilePath, detector: AnyDetector | None = None) -> Any:
    """Open a saved model, or a result as an xarray Dataset. No code in a file is ever run.

    Args:
        path: A model (.npz) or a result (.nc).
        detector: For a model that was built from your own code, that detector again.
    """
    is_result = Path(path).suffix.lower() in results.SUFFIXES
    return results.load(path) if is_result else loading.load(path, detector)


def check(model: Any, scenario: Scenario | None = None) -> None:
    """Try a model of your own, and raise a ValueError with the cause if it would mislead.

    `simulate`, `sweep` and the rest make the same checks, so this only tells you sooner. A detector
    is trained once, and a memory or a policy is stepped through some frames.

    Args:
        model: A signal, channel, noise, traffic, policy, attack, cooperation, mobility, demand,
            detector or stage of one, or a whole scenario.
        scenario: Where to try it. By default that has 5 voting users, 5,000 samples and three
            licensed channels.

    Example:
        >>> import numpy as np
        >>> class Loud:
        ...     def gains(self, rng, trials, users):
        ...         return np.full((trials, users), 2.0)
        >>> check(Loud())
        Traceback (most recent call last):
        ValueError: channel: its mean power is 4, not 1, so ...
    """
    if not isinstance(model, Scenario):
        model = _as_detector(model)
        role = _role(model)
        detector = "energy" if role == "cooperation" else "vote"  # votes cannot be averaged
        places = Places() if role in ("mobility", "cooperation") else None
        usual = Scenario(detector=detector, traffic=[traffic.OnOff()] * 3, places=places)
        model = (scenario or usual).replace(**{role: model})
    prepare_one(current(model), 0, Workers())


def _as_detector(model: Any) -> Any:
    """A lone stage within a detector, and any other model as it is."""
    if isinstance(model, detectors.VoteRule):
        return detectors.Vote(model)
    if isinstance(model, detectors.rules.Rule):
        return detectors.Detector(model)
    if isinstance(model, detectors.reports.Report):
        return detectors.Detector(detectors.features.Mean(model))
    if isinstance(model, detectors.features.Features):
        return detectors.Learned(model, "k-means", trials=200)
    if hasattr(model, "fit") and not hasattr(model, "base"):
        return detectors.Learned("energies", model, trials=200)
    return model


def _role(model: Any) -> str:
    """The field of a scenario that takes this model."""
    if isinstance(model, list | tuple) and model:  # of attacks, or of each channel's traffic
        return _role(model[0])
    for name, protocols in _ROLES.items():
        if any(implements(model, protocol) for protocol in protocols):
            return name
    if callable(model) or hasattr(model, "base"):
        to_detector(model)
        return "detector"
    raise ValueError(
        f"model: {model!r:.60} is no {', '.join(_ROLES)} or detector. Compare the names and "
        "arguments of its methods with a protocol's, as in help(sim.signals.Signal)"
    )
