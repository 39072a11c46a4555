"""Models on disk: a .npz file of arrays and one JSON header. Loading never runs code."""

import dataclasses
import json
import zipfile
from typing import Any

import numpy as np

from simulator.core.arrays import Real, Weights, to_real
from simulator.core.files import FilePath, atomic
from simulator.core.models import BUILT_IN
from simulator.detectors.calibration import Calibration
from simulator.detectors.composition import AnyDetector
from simulator.detectors.fitted import Fit
from simulator.detectors.trained import Model

FORMAT, VERSION = "coopsense-model", 1
_SETTINGS = ("users", "samples", "real_samples", "conditions", "is_frozen")
_OWN_CODE = "own code"


def save(model: Model, path: FilePath) -> None:
    groups: dict[str, Weights] = {"rhythm": model.rhythm or {}}
    for count, fit in model.fits.items():
        groups[f"reference.{count}"] = {} if fit.reference is None else {"value": fit.reference}
        groups[f"scaling.{count}"], groups[f"weights.{count}"] = fit.scaling, fit.weights
    for key, calibration in [*model.calibrations.items(), ("tracked", model.tracked)]:
        groups[f"calibration.{key}"] = vars(calibration) if calibration else {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "detector": _describe(model.detector),
        "fits": list(model.fits),
        "calibrations": list(model.calibrations),
        **{name: getattr(model, name) for name in _SETTINGS},
    }
    if _OWN_CODE in json.dumps(header["detector"]) and model.calibrations:
        groups["probe"] = {"scores": _probe_scores(model)}
    arrays: dict[str, Any] = {
        f"{group}/{name}": x for group, named in groups.items() for name, x in named.items()
    }
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, header=json.dumps(header), allow_pickle=False, **arrays)


def load(path: FilePath, detector: AnyDetector | None = None) -> Model:
    """Read a model. One that was built from the user's own code needs that `detector` again."""
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        header = json.loads(str(arrays.pop("header")))
        kind, version = header["format"], int(header["version"])
    except FileNotFoundError:
        raise ValueError(f"{path}: there is no such file") from None
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise ValueError(f"{path}: it is not a coopsense model, or is damaged") from None
    if kind != FORMAT or version > VERSION:
        raise ValueError(f"{path}: it is {kind} version {version}, which needs a newer coopsense")
    try:
        return _assemble(header, arrays, detector)
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"{path}: the model is damaged ({error!r})") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _assemble(header: dict[str, Any], arrays: Weights, detector: AnyDetector | None) -> Model:
    def group(name: str) -> Weights:
        return {key.partition("/")[2]: x for key, x in arrays.items() if key.startswith(f"{name}/")}

    if detector is None:
        detector = _build(header["detector"])
    elif _describe(detector) != header["detector"]:
        raise ValueError(f"it was not trained as {detector.label}")
    fits = {
        count: Fit(
            detector.base,
            group(f"reference.{count}").get("value"),
            group(f"scaling.{count}"),
            group(f"weights.{count}"),
        )
        for count in header["fits"]
    }
    tracked = group("calibration.tracked")
    model = Model(
        detector,
        fits=fits,
        calibrations={n: Calibration(**group(f"calibration.{n}")) for n in header["calibrations"]},
        rhythm=group("rhythm") or None,
        tracked=Calibration(**tracked) if tracked else None,
        **{name: header[name] for name in _SETTINGS},
    )
    probe = group("probe")
    if probe and not np.allclose(_probe_scores(model), probe["scores"], rtol=1e-4):
        raise ValueError("your code no longer scores as it did when this was saved: train it again")
    return model


def _probe_scores(model: Model) -> Real:
    """Of a few fixed, noise-like trials, which tell whether the user's code still does the same."""
    user, time = np.arange(model.users)[:, None], np.arange(model.samples)
    noise = np.exp(2j * np.pi * (time**2 * np.sqrt(2.5 + user) % 1))
    noise *= 1 + np.sin(time**2 % 1009 + user) / 10
    levels = np.array([0.3, 1, 3])[:, None, None] * (1 + np.sin(user) / 2) / model.samples**0.25
    iq = noise + levels * np.exp(1j * (user + time / 5))
    return model.score(to_real(iq) if model.real_samples else iq)


def _describe(value: Any) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return [_describe(item) for item in value]
    for name, kind in BUILT_IN.items():
        if type(value) is kind:
            fields = dataclasses.fields(kind)
            return {"model": name, **{f.name: _describe(getattr(value, f.name)) for f in fields}}
    return {"model": _OWN_CODE}


def _build(description: Any) -> Any:
    if not isinstance(description, dict):
        return description
    fields = dict(description)
    name = fields.pop("model")
    if name == _OWN_CODE:
        raise ValueError(
            "it was built from your own function or classifier, and files hold no code. "
            "Pass the same detector again: load(path, detector=...)"
        )
    if not name.startswith("detectors.") and name != "signals.Pilot":
        raise ValueError(f"{name!r} is not part of a detector")
    return BUILT_IN[name](**{key: _build(value) for key, value in fields.items()})
