"""The model format: a .npz file of arrays and one JSON header. It holds no code."""

from __future__ import annotations

import io
import json
from typing import Any

import numpy as np

from simulator.core.arrays import Weights
from simulator.core.files import FilePath, write_sealed
from simulator.core.models import fields_of, tag_of

FORMAT = "coopsense-model"
VERSION = 2
SETTINGS = ("users", "samples", "real_samples", "conditions", "is_frozen")
OWN_CODE = "own code"


def describe(value: Any) -> Any:
    """A detector as JSON: the tag and the fields of each stage."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return [describe(item) for item in value]
    tag = tag_of(type(value))
    if tag in (None, "detectors.Model"):  # a model within a detector is the user's to keep
        return {"model": OWN_CODE}
    return {"model": tag, **{name: describe(item) for name, item in fields_of(value).items()}}


def write(path: FilePath, header: dict[str, Any], groups: dict[str, Weights]) -> None:
    arrays: dict[str, Any] = {
        f"{group}/{name}": array for group, named in groups.items() for name, array in named.items()
    }
    header_text = json.dumps({"format": FORMAT, "version": VERSION, **header})
    content = io.BytesIO()
    np.savez(content, header=header_text, allow_pickle=False, **arrays)
    write_sealed(path, content.getbuffer())
