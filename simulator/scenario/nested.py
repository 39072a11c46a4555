"""Changes to a field of a field, such as `link__loss`."""

from __future__ import annotations

import dataclasses
import typing
from typing import Any

from simulator.core.display import label
from simulator.core.validation import checked, naming, suggest
from simulator.detectors import Detector, Model

SEPARATOR = "__"


def root_of(name: str) -> str:
    """The scenario's own field that a name leads into."""
    return name.partition(SEPARATOR)[0]


def resolved(owner: Any, changes: dict[str, Any]) -> dict[str, Any]:
    """The same changes, as new values of the owner's own fields."""
    own = {name: value for name, value in changes.items() if SEPARATOR not in name}
    inner: dict[str, dict[str, Any]] = {}
    for name in sorted(changes.keys() - own.keys()):
        root, _, rest = name.partition(SEPARATOR)
        inner.setdefault(root, {})[rest] = changes[name]
    for root, within in inner.items():
        if root not in _names(owner):
            raise ValueError(f"{root}: {_lacks(owner, root)}")
        value = own.get(root, getattr(owner, root))
        with naming(root):
            own[root] = _changed(_validated(owner, root, value), within)
    return own


def _validated(owner: Any, name: str, value: Any) -> Any:
    """What the field would make of `value`, such as the model that it names."""
    if value is getattr(owner, name):
        return value
    kind: Any = typing.get_type_hints(type(owner), include_extras=True)[name]
    return checked("", (value,), tuple[kind])[0]


def _changed(model: Any, changes: dict[str, Any]) -> Any:
    """A copy. Of several, such as attacks, each that has the field changes."""
    if isinstance(model, tuple):
        have = [all(root_of(name) in _names(one) for name in changes) for one in model]
        if not any(have):
            raise ValueError(
                f"none of {label(model):.80} has {', '.join(changes)}. A name changes each that "
                "has it; to change just one, give the whole list"
            )
        return tuple(_changed(x, changes) if has else x for x, has in zip(model, have, strict=True))
    if isinstance(model, Model):
        raise ValueError("a trained model cannot change. To train anew, pass model.detector")
    if not _names(model):
        raise ValueError(f"it is {label(model)}, which has no fields to change")
    changes = {_path(model, name): value for name, value in changes.items()}
    changed = dataclasses.replace(model, **resolved(model, changes))
    for path, value in changes.items() if hasattr(changed, "noting") else ():
        changed = changed.noting(root_of(path), path.rpartition(SEPARATOR)[2], value)
    return changed


def _path(model: Any, name: str) -> str:
    """A name may leave out the stages on the way, as `detector__bits` does its quantizer."""
    if root_of(name) in _names(model):
        return name
    paths = [f"{stage}{SEPARATOR}{name}" for stage in _holders(model, root_of(name))]
    if len(paths) > 1:
        raise ValueError(f"{name}: that could be {' or '.join(paths)}")
    if not paths:
        raise ValueError(f"{name}: {_lacks(model, name)}")
    return paths[0]


def _holders(model: Any, name: str) -> list[str]:
    parts = {field: getattr(model, field) for field in _names(model)}
    return [field for field, part in parts.items() if name in _names(part) or _holders(part, name)]


def _names(model: Any) -> list[str]:
    is_model = dataclasses.is_dataclass(model) and not isinstance(model, type | Model)
    return [field.name for field in dataclasses.fields(model)] if is_model else []


def _settings(model: Any) -> list[str]:
    """The names of its fields, or of theirs where they are stages."""
    within = {name: _settings(getattr(model, name)) for name in _names(model)}
    return list(dict.fromkeys(leaf for name, inner in within.items() for leaf in inner or [name]))


def _lacks(model: Any, name: str) -> str:
    if name == "bits" and isinstance(model, Detector):
        return f'{model.label} sends no levels, as the detector "fused" does'
    return f"{type(model).__name__} has no such field. {suggest(name, _settings(model))}"
