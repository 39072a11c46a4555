"""Give each scenario a model that is ready for it, and do no training twice."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from simulator import conditions, training
from simulator.calibrating import calibrate, calibration_trials
from simulator.core.devices import CPU, check_device
from simulator.core.identity import Fingerprints
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Model, Tracked
from simulator.scenario import Scenario
from simulator.store import Store
from simulator.tracking import track
from simulator.workers import run_all

_RECENT: OrderedDict[str, Model] = OrderedDict()
_MOST_RECENT = 128


def train(scenario: Scenario, seed: int = 0, *, device: str = CPU) -> Model:
    """Fit the scenario's detector, where there is something to fit, then calibrate it."""
    wanted = [(scenario, int(Streams(seed).seed), 0)]
    return ready(wanted, check_device(device), Store(), 1, Fingerprints())[0]


def check_trainable(scenario: Scenario) -> None:
    """Refuse now what training would refuse later."""
    model = scenario.detector
    if not (isinstance(model, Model) and model.is_frozen):
        calibration_trials(scenario, busy=bool(scenario.pd))
    elif not _covers(model, scenario):
        raise ValueError(
            "detector: this frozen model has no thresholds for lost reports: train it on this link"
        )


def ready(
    wanted: Sequence[tuple[Scenario, int, int]],
    device: str,
    store: Store,
    jobs: Any,
    identify: Fingerprints,
) -> list[Model]:
    """A model for each (scenario, seed, drop). Those that can share a fit or a threshold do."""
    models: dict[int, Model] = {}
    fit_keys, holds_for = {}, {}
    for index, (scenario, seed, drop) in enumerate(wanted):
        check_trainable(scenario)
        holds_for[index] = identify(*conditions.of_threshold(scenario, seed, drop))
        given = scenario.detector
        is_model = isinstance(given, Model) and _covers(given, scenario)
        if is_model and (given.is_frozen or given.conditions == holds_for[index]):
            models[index] = given
        else:
            fit_keys[index] = identify(*conditions.of_fit(scenario), seed, device)

    def fetch(keys: dict[int, str], task: Callable[[int], Any], title: str) -> dict[int, Model]:
        firsts = {key: index for index, key in reversed(keys.items())}
        found: dict[str, Any] = {}
        for key, index in firsts.items():
            found[key] = store.get_model(key, wanted[index][0].untrained)
            if found[key] is None and key in _RECENT:
                found[key] = _RECENT[key]
                store.put_model(key, found[key])
        missing = [key for key, model in found.items() if model is None]
        made = run_all([task(firsts[key]) for key in missing], jobs if len(missing) > 1 else 1)
        for model, key in zip(progress(made, len(missing), title), missing, strict=True):
            found[key] = model
            store.put_model(key, model)
        for key, model in found.items():
            _remember(key, model)
        return {index: _for(wanted[index][0], found[key]) for index, key in keys.items()}

    fitted = fetch(fit_keys, lambda i: partial(training.fit, *wanted[i][:2], device), "Training")
    models |= fetch(
        {index: key + holds_for[index] for index, key in fit_keys.items()},
        lambda i: partial(_calibrate, fitted[i], *wanted[i], device, holds_for[i]),
        "Calibrating",
    )
    return [models[index] for index in range(len(wanted))]


def _covers(model: Model, scenario: Scenario) -> bool:
    return set(conditions.counts(scenario)) <= set(model.calibrations)


def _remember(key: str, model: Model) -> None:
    _RECENT[key] = model
    _RECENT.move_to_end(key)
    if len(_RECENT) > _MOST_RECENT:
        _RECENT.popitem(last=False)


def _for(scenario: Scenario, model: Model) -> Model:
    """A remembered detector equalled this one when it was trained, but may have changed since."""
    same = model.detector is scenario.untrained
    return model if same else dataclasses.replace(model, detector=scenario.untrained)


def _calibrate(
    fitted: Model, scenario: Scenario, seed: int, drop: int, device: str, holds_for: str
) -> Model:
    model = calibrate(fitted, scenario, seed, device)
    if isinstance(model.detector, Tracked):
        model = track(model, scenario.replace(attack=None), seed, drop, device)
    return dataclasses.replace(model, conditions=holds_for)
