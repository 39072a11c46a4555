"""Running the user's own objects so that nothing of one use reaches the next."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from simulator.core.arrays import Weights
from simulator.core.identity import VOLATILE, fingerprint
from simulator.core.models import is_built_in, tag_of


def fresh_copy[T](name: str, model: T) -> T:
    """A model for one use. What the user's own keeps on `self` must not reach the next."""
    if is_built_in(model):
        return model
    try:
        return copy.deepcopy(model)
    except (TypeError, RuntimeError) as error:
        raise ValueError(f"{name}: each use needs its own copy, which failed ({error})") from None


def learned(name: str, model: Any, method: str, *arguments: Any) -> Weights:
    """What a stage's method learns. It must return all of that, since only arrays are kept."""
    if tag_of(type(model)):
        return getattr(model, method)(*arguments)
    model = fresh_copy(name, model)
    before = fingerprint(vars(model))
    weights = getattr(model, method)(*arguments)
    is_unchanged = fingerprint(vars(model)) == before or before.startswith(VOLATILE)
    if isinstance(weights, Mapping) and is_unchanged:
        arrays = {str(key): np.asarray(value) for key, value in weights.items()}
        if not any(array.dtype.hasobject for array in arrays.values()):
            return arrays
    raise ValueError(
        f"{name}: `{method}` must return all that it learns, as a dict of arrays, and keep "
        "nothing on `self`"
    )
