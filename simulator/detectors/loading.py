"""Open a saved model of any released version. No code in a file is ever run."""

from __future__ import annotations

import io
import json
import zipfile
from collections import defaultdict
from typing import Any

import numpy as np

from simulator.core.arrays import Weights
from simulator.core.files import FilePath, read_sealed
from simulator.core.models import TAGGED
from simulator.core.validation import naming
from simulator.detectors import format1
from simulator.detectors.calibration import Calibration
from simulator.detectors.fitted import Fit, snapshot
from simulator.detectors.memory import AnyDetector
from simulator.detectors.saving import FORMAT, OWN_CODE, SETTINGS, VERSION, describe
from simulator.detectors.trained import Model


def load(path: FilePath, detector: AnyDetector | None = None) -> Model:
    """Read a model. One that was built from the user's own code needs that `detector` again."""
    with naming(path):
        header, groups = _read(path)
        if header["format"] != FORMAT or header["version"] > VERSION:
            kind = f"{header['format']} version {header['version']}"
            raise ValueError(f"it is {kind}, which needs a newer coopsense")
        try:
            if header["version"] == 1:
                format1.upgrade(header, groups)
            return _assemble(header, groups, detector)
        except (KeyError, TypeError, IndexError) as error:
            raise ValueError(f"the model is damaged ({error!r})") from None


def _read(path: FilePath) -> tuple[dict[str, Any], dict[str, Weights]]:
    content = io.BytesIO(read_sealed(path))
    groups: dict[str, Weights] = defaultdict(dict)
    try:
        # NumPy stops at the end of an array, and so may never reach its checksum.
        if zipfile.ZipFile(content).testzip():
            raise zipfile.BadZipFile
        content.seek(0)
        arrays = dict(np.load(content, allow_pickle=False))
        header = json.loads(str(arrays.pop("header")))
        header |= {"format": header["format"], "version": int(header["version"])}
    except Exception:  # a damaged archive can raise nearly anything
        raise ValueError("it is not a coopsense model, or is damaged") from None
    for key, array in arrays.items():
        group, _, name = key.partition("/")
        groups[group][name] = array
    return header, groups


def _assemble(
    header: dict[str, Any], groups: dict[str, Weights], given: AnyDetector | None
) -> Model:
    if given is not None and not _matches(header["detector"], describe(given)):
        raise ValueError(f"it was not trained as {getattr(given, 'label', given)}")
    detector = _build(header["detector"], given)
    overrides = range(len(detector.base.overrides))
    fits = {
        count: Fit(
            snapshot(detector.base),
            groups[f"reference.{count}"].get("value"),
            groups[f"scaling.{count}"],
            groups[f"weights.{count}"],
            tuple(groups[f"override.{count}.{place}"] for place in overrides),
            groups[f"reference.{count}"].get("findings"),
        )
        for count in header["fits"]
    }
    of_memory = groups["calibration.memory"]
    model = Model(
        detector,
        fits=fits,
        calibrations={n: Calibration(**groups[f"calibration.{n}"]) for n in header["calibrations"]},
        memory_weights=groups["memory"],
        sender_weights=groups["sender"],
        memory_calibration=Calibration(**of_memory) if of_memory else None,
        **{name: header[name] for name in SETTINGS},
    )
    probe = groups["probe"]
    if probe and not np.allclose(model.probe_scores(), probe["scores"], rtol=1e-4, equal_nan=True):
        raise ValueError("your code no longer scores as it did when this was saved: train it again")
    return model


def _matches(saved: Any, given: Any) -> bool:
    """Whether a detector has all that a file's has. The overrides are the file's to say."""
    if not (isinstance(saved, dict) and isinstance(given, dict)):
        return saved == given
    tags = {described["model"].removesuffix(format1.SUFFIX) for described in (saved, given)}
    names = saved.keys() - {"model", "overrides"}
    return len(tags) == 1 and all(_matches(saved[name], given.get(name)) for name in names)


def _build(description: Any, given: Any) -> Any:
    """The stage that is described, with the user's own code from its place in `given`."""
    if isinstance(description, list):
        owns = [*(given or ()), *[None] * len(description)]
        return [_build(item, own) for item, own in zip(description, owns, strict=False)]
    if not isinstance(description, dict):
        return description
    fields = dict(description)
    tag = fields.pop("model")
    if tag == OWN_CODE:
        if given is None:
            raise ValueError(
                "it was built from your own function or classifier, and files hold no code. "
                "Pass the same detector again: load(path, detector=...)"
            )
        return given
    if not tag.startswith("detectors.") and tag != "signals.Pilot":
        raise ValueError(f"{tag!r} is not part of a detector")
    stages = {name: _build(item, getattr(given, name, None)) for name, item in fields.items()}
    return TAGGED[tag](**stages)
