"""Give each scenario a model that is ready for it, and do no training twice."""

import dataclasses
import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from simulator import training
from simulator.core.devices import CPU, check_device
from simulator.core.identity import Fingerprints
from simulator.core.intervals import Z, batch_spread
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Model, Tracked, markov
from simulator.detectors.calibration import Calibration
from simulator.engine import Engine
from simulator.sampling import independent_decisions
from simulator.scenario import Scenario
from simulator.store import Store
from simulator.workers import run_all

_RECENT: OrderedDict[str, Model] = OrderedDict()
_MOST_RECENT = 128
_RAREST_SHARE = 0.02


def train(scenario: Scenario, seed: int = 0, *, device: str = CPU) -> Model:
    """Fit the scenario's detector, where there is something to fit, then calibrate it."""
    Streams(seed)
    return ready([(scenario, seed)], check_device(device), Store(), 1, Fingerprints())[0]


def check_trainable(scenario: Scenario) -> None:
    """Refuse now what training would refuse later."""
    model = scenario.detector
    if isinstance(model, Model) and model.is_frozen:
        if not set(training.counts(scenario)) <= set(model.calibrations):
            raise ValueError(
                "detector: this frozen model has no thresholds for lost reports: train it on this link"
            )
        return
    training.calibration_trials(scenario)
    if scenario.pd:
        training.calibration_trials(scenario, busy=True)


def ready(
    wanted: Sequence[tuple[Scenario, int]],
    device: str,
    store: Store,
    jobs: Any,
    identify: Fingerprints,
    show_progress: bool = True,
) -> list[Model]:
    """A model for each (scenario, seed). Those that can share a fit or a threshold do."""
    models: dict[int, Model] = {}
    fit_keys, conditions = {}, {}
    for index, (scenario, seed) in enumerate(wanted):
        check_trainable(scenario)
        given, conditions[index] = scenario.detector, identify(*_conditions(scenario))
        if isinstance(given, Model) and (
            given.is_frozen or _is_current(given, scenario, conditions[index])
        ):
            models[index] = given
        else:
            fit_keys[index] = identify(*training.fit_conditions(scenario), seed, device)

    def fetch(
        keys: dict[int, str], task: Callable[[int], Callable[[], Model]], title: str
    ) -> dict[int, Model]:
        firsts = {key: index for index, key in reversed(keys.items())}
        found = {
            key: _RECENT.get(key) or store.get_model(key, wanted[i][0].untrained)
            for key, i in firsts.items()
        }
        missing = [key for key, model in found.items() if model is None]
        made = run_all([task(firsts[key]) for key in missing], jobs if len(missing) > 1 else 1)
        shown = show_progress and len(missing) > 1
        for model, key in zip(progress(made, len(missing), title, shown), missing, strict=True):
            found[key] = model
            store.put_model(key, model)
        return {
            index: _keep(key, found[key], wanted[index][0], store) for index, key in keys.items()
        }

    fitted = fetch(fit_keys, lambda i: partial(training.fit, *wanted[i], device), "Training")
    keys = {index: key + conditions[index] for index, key in fit_keys.items()}
    models |= fetch(
        keys,
        lambda i: partial(_calibrate, fitted[i], *wanted[i], device, conditions[i]),
        "Calibrating",
    )
    return [models[index] for index in range(len(wanted))]


def _keep(key: str, model: Any, scenario: Scenario, store: Store) -> Model:
    store.put_model(key, model)
    _RECENT[key] = model
    _RECENT.move_to_end(key)
    if len(_RECENT) > _MOST_RECENT:
        _RECENT.popitem(last=False)
    # The remembered detector equalled this one when it was trained, but may have changed since.
    if model.detector is scenario.untrained:
        return model
    return dataclasses.replace(model, detector=scenario.untrained)


def _is_current(model: Model, scenario: Scenario, conditions: str) -> bool:
    return model.conditions == conditions and set(training.counts(scenario)) <= set(
        model.calibrations
    )


def _conditions(scenario: Scenario) -> list[Any]:
    conditions = training.threshold_conditions(scenario)
    if isinstance(scenario.untrained, Tracked):  # an idle frame remembers the busy ones before it
        rhythm = [scenario.snr_db, scenario.traffic, scenario.frame_s, scenario.policy]
        conditions += [*training.busy_world(scenario), *training.faults(scenario), *rhythm]
    return conditions


def _calibrate(fitted: Model, scenario: Scenario, seed: int, device: str, conditions: str) -> Model:
    model = training.calibrate(fitted, scenario, seed, device)
    if isinstance(model.detector, Tracked):
        model = _track(model, scenario.replace(attack=None), seed, device)
    return dataclasses.replace(model, conditions=conditions)


def _track(model: Model, world: Scenario, seed: int, device: str) -> Model:
    """Learn the rhythm from one run without its truth, and set the threshold on another."""
    holds_pd, rate = bool(world.pd), world.pd or world.pfa
    trials, streams = training.calibration_trials(world, holds_pd), Streams(seed).child("tracking")
    single = dataclasses.replace(model, rhythm=None, tracked=None)
    first = Engine(
        world, single, min(trials, 50_000), streams.child("fit"), "fit", device=device
    ).run()
    if model.rhythm is None:
        sensed = first.channel == np.arange(len(world.traffics))[:, None]
        model = dataclasses.replace(
            model, rhythm=markov.fit(np.where(sensed, first.deflection, np.nan))
        )  # type: ignore[arg-type]
    usable = np.mean((first.busy == holds_pd) & first.decided & ~first.switched)
    length = math.ceil(1.1 * trials / max(usable, _RAREST_SHARE))
    model = dataclasses.replace(model, tracked=Calibration.fixed(0, np.zeros(1)))
    # With several channels the threshold steers the policy, so a first pass gets it about right.
    for frames in [length // 4] * (len(world.traffics) > 1) + [length]:
        run = Engine(world, model, frames, streams.child(frames), "calibrate", device=device).run()
        counted = (run.busy == holds_pd) & run.decided & ~run.switched
        scores = run.score[counted]
        if len(scores) * min(rate, 1 - rate) < 10:
            state = "busy" if holds_pd else "idle"
            raise ValueError(
                f"traffic: too few frames are wholly {state} and decided to calibrate {model.label} on"
            )
        spread = batch_spread(scores > np.quantile(scores, 1 - rate), np.ones(len(scores)))
        independent = min(
            rate * (1 - rate) * (Z / max(spread, 1e-12)) ** 2,
            independent_decisions(world, holds_pd),
        )
        model = dataclasses.replace(
            model, tracked=Calibration.holding(rate, scores, scores, independent)
        )
    return model
