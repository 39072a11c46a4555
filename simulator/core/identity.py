"""Fingerprints: equal only if two objects would compute the same thing."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import uuid
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simulator.core import source
from simulator.core.models import is_built_in, tag_of

VOLATILE = "volatile-"
"""Starts the fingerprint of something that cannot be told by its content. It never repeats."""

PLAIN = (type(None), bool, int, float, complex, bytes, range, slice, type(...), np.generic)


class Probe(NamedTuple):
    """`run(model, *sizes)` tries a model on fixed inputs. It returns the outputs, or refuses."""

    run: Callable[..., Any]
    model: Any
    sizes: tuple[Any, ...]


class Fingerprints:
    """Hashes built-in objects by tag and fields, and the user's own by source and state.

    One instance remembers what it has seen, so use it for one call only: objects may change.

    Args:
        probes_of: The probes of the models in a built-in object. The outputs of the user's own
            count too, which covers what their source does not show, such as a file's content.
    """

    def __init__(self, probes_of: Callable[[Any], Iterable[Probe]] = lambda _: ()) -> None:
        self._probes_of = probes_of
        self._known: dict[Any, tuple[object, str]] = {}

    def __call__(self, *values: object) -> str:
        parts = [self._of(value) for value in values]
        is_volatile = any(part.startswith(VOLATILE) for part in parts)
        return VOLATILE * is_volatile + digest(parts)

    def _of(self, value: Any) -> str:
        if isinstance(value, PLAIN) or type(value) is str:
            return repr(value)
        if type(value) in (tuple, list):
            return self(*value)
        if id(value) not in self._known:
            # The value is kept, so that no other object takes its id.
            self._known[id(value)] = (value, self._compute(value))
        return self._known[id(value)][1]

    def _compute(self, value: Any) -> str:
        if tag_of(type(value)):
            content = self(*_tagged_parts(value))
            outputs = map(self._outputs, self._probes_of(value))
            return content + "".join(outputs)
        if type(value) is dict:
            return self(*value.items())
        try:
            return _Walk().visit(value)
        except source.Opaque, RecursionError:
            return VOLATILE + uuid.uuid4().hex

    def _outputs(self, probe: Probe) -> str:
        if is_built_in(probe.model):
            return ""
        sizes = tuple(x if isinstance(x, PLAIN) else id(x) for x in probe.sizes)
        key = (probe.run, id(probe.model), sizes)
        if key not in self._known:
            outputs = probe.run(probe.model, *probe.sizes)
            self._known[key] = (probe, _Walk().visit(outputs))
        return self._known[key][1]


def fingerprint(*values: object) -> str:
    """The content hash of `values`."""
    return Fingerprints()(*values)


@cache
def package_fingerprint() -> str:
    """A hash of this package's code, so that stored work never outlives the code that made it."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files] + [np.__version__])


def digest(parts: list[str]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def array_text(array: np.ndarray) -> str:
    content = hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()
    return f"{array.dtype} {array.shape} {content}"


def path_text(path: str | os.PathLike[str]) -> str:
    """Code that names a file may read it, so a change to the file counts as a change."""
    if "." not in str(path) or not os.path.isfile(path):
        return repr(str(path))
    status = os.stat(path)
    return f"{str(path)!r} {status.st_size} {status.st_mtime_ns}"


def _tagged_parts(value: Any) -> list[Any]:
    if hasattr(value, "identity"):
        return [tag_of(type(value)), value.identity]
    fields = dataclasses.fields(value)
    return [tag_of(type(value)), *(getattr(value, field.name) for field in fields)]


class _Walk:
    """Hashes any object with all that it holds, which may lead back to itself."""

    def __init__(self) -> None:
        self._open: list[int] = []

    def visit(self, value: Any) -> str:
        if isinstance(value, PLAIN):
            return repr(value)
        if isinstance(value, str | os.PathLike):
            return path_text(value)
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return array_text(value)
        if type(value) in (set, frozenset):
            return digest(sorted(map(self.visit, value)))
        if id(value) in self._open:
            return f"cycle {self._open.index(id(value))}"
        self._open.append(id(value))
        parts = _tagged_parts(value) if tag_of(type(value)) else source.parts_of(value)
        text = digest([self.visit(part) for part in parts])
        self._open.pop()
        return text
