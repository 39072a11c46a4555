"""Fingerprints: equal only if two objects would compute the same thing."""

import dataclasses
import dis
import hashlib
import os
import re
import site
import sys
import sysconfig
import types
import uuid
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simulator.core.models import is_built_in

VOLATILE = "volatile-"
"""Starts the fingerprint of something that cannot be told by its content. It never repeats."""

_PLAIN = (type(None), bool, int, float, complex, bytes, range, slice, type(...), np.generic)
_CLASS_NOISE = {"__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "_abc_impl"}
_REACHES_OUTSIDE = re.compile(
    r"exec|globals|environ|getenv|open\w*|load\w*|read\w*|\w*fromfile|genfromtxt|memmap|File|Recorded"
)
"""Calls whose result the code does not tell, such as those that read a file."""


class _Opaque(Exception):
    pass


class Fingerprints:
    """Hashes content. The user's own code counts with everything that it refers to.

    One instance remembers what it has seen, so use it for one call only: objects may change.
    """

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, str]] = {}

    def __call__(self, *values: object) -> str:
        parts = [self._remembered(value) for value in values]
        prefix = VOLATILE if any(part.startswith(VOLATILE) for part in parts) else ""
        return prefix + _digest(parts)

    def _remembered(self, value: object) -> str:
        if type(value) in (tuple, list):
            return self(*value)  # type: ignore[misc]
        if id(value) not in self._known:
            try:
                text = _Walk().visit(value)
            except (_Opaque, RecursionError):
                text = VOLATILE + uuid.uuid4().hex
            self._known[id(value)] = (value, text)
        return self._known[id(value)][1]


def fingerprint(*values: object) -> str:
    """The content hash of `values`."""
    return Fingerprints()(*values)


@cache
def source_fingerprint() -> str:
    """A hash of this package's code, so that stored work never outlives the code that made it."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest([file.read_text(encoding="utf-8") for file in files] + [np.__version__])


def _digest(parts: list[str]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def _library(module: str) -> str | None:
    """The name and version of an installed library, or None for the user's own code."""
    top = module.partition(".")[0]
    if top == "simulator" or top in sys.builtin_module_names:
        return top
    loaded = sys.modules.get(top)
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    if top == "__main__" or not (getattr(loaded, "__file__", None) or "").startswith(tuple(homes)):
        return None
    return f"{top} {getattr(loaded, '__version__', '')}"


class _Walk:
    def __init__(self) -> None:
        self._open: list[int] = []

    def visit(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, str | os.PathLike):
            return repr(str(value)) + _file_state(value)
        if id(value) in self._open:
            return f"cycle {self._open.index(id(value))}"
        self._open.append(id(value))
        text = _digest(
            [part if type(part) is _Text else self.visit(part) for part in self._parts(value)]
        )
        self._open.pop()
        return text

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (tuple, list):
            return [_Text("sequence"), *value]
        if kind in (set, frozenset):
            return [_Text(text) for text in sorted(map(self.visit, value))]
        if kind in (dict, types.MappingProxyType):
            return [part for key, item in value.items() for part in (_Text(repr(key)), item)]
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return value.tolist()
            content = hashlib.sha256(np.ascontiguousarray(value).tobytes()).hexdigest()
            return [_Text(f"{value.dtype} {value.shape} {content}")]
        if isinstance(value, types.ModuleType | types.FunctionType | type):
            return self._code_parts(value)
        if isinstance(value, types.CodeType):
            return [value.co_code, _Text(repr(value.co_names)), value.co_consts]
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if hasattr(value, "__wrapped__") and _library(kind.__module__):
            return [value.__wrapped__]
        if is_built_in(kind) and hasattr(value, "identity"):
            return [kind, value.identity]
        if is_built_in(kind) and dataclasses.is_dataclass(value):
            return [kind, *(getattr(value, f.name) for f in dataclasses.fields(value) if f.compare)]
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            return [value.detach().cpu().numpy()]
        if hasattr(value, "dist") and hasattr(value, "kwds") and _library(kind.__module__):
            # A frozen SciPy distribution also carries the global random state.
            state = {
                k: v for k, v in vars(value.dist).items() if isinstance(v, (*_PLAIN, np.ndarray))
            }
            return [type(value.dist), state, value.args, value.kwds]
        return self._state(value)

    def _state(self, value: Any) -> list[Any]:
        try:
            state = value.__reduce_ex__(4)
        except Exception as error:
            raise _Opaque from error
        if isinstance(state, str):
            return [_Text(f"{getattr(value, '__module__', '')}.{state}")]
        return [*state[:3], *(list(items or ()) for items in state[3:5])]

    def _code_parts(self, value: Any) -> list[Any]:
        is_module = isinstance(value, types.ModuleType)
        library = _library(value.__name__ if is_module else value.__module__ or "")
        if isinstance(value, types.FunctionType) and not _library(
            value.__globals__.get("__name__", "")
        ):
            library = None  # the user's wrapper, under a library function's name
        name = getattr(value, "__qualname__", value.__name__)
        if is_module:
            if library:
                return [_Text(f"{library} {name}")]
            raise _Opaque
        if library == "simulator" and "<locals>" not in name:
            # Without the file's name, so that moving a class does not invalidate saved models.
            return [_Text(f"{value.__module__.split('.')[1]}.{name}")]
        if library and "<locals>" not in name:
            return [_Text(f"{library} {value.__module__}.{name}")]
        if isinstance(value, type):
            members = {
                key: member
                for key, member in vars(value).items()
                if key not in _CLASS_NOISE
                and not isinstance(member, types.MemberDescriptorType)
                and (not key.startswith("__") or _written_by_user(member))
            }
            return [_Text(name), value.__bases__, members]
        return self._function_parts(value)

    def _function_parts(self, function: types.FunctionType) -> list[Any]:
        used = [
            (step.opname, step.argval)
            for code in _nested(function.__code__)
            for step in dis.get_instructions(code)
        ]
        if any(op == "IMPORT_NAME" and not _importable_library(name) for op, name in used):
            raise _Opaque
        names = sorted({name for op, name in used if op in ("LOAD_GLOBAL", "LOAD_NAME")})
        attributes = [name for op, name in used if op in ("LOAD_ATTR", "LOAD_METHOD")]
        if "eval" in names or any(map(_REACHES_OUTSIDE.fullmatch, names + attributes)):
            raise _Opaque
        return [
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            vars(function),
            [cell.cell_contents for cell in function.__closure__ or ()],
            {name: function.__globals__[name] for name in names if name in function.__globals__},
        ]


class _Text(str):
    """A part that is already a description."""


def _nested(code: types.CodeType) -> list[types.CodeType]:
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return [code, *(deeper for constant in inner for deeper in _nested(constant))]


def _importable_library(name: str) -> bool:
    try:
        __import__(name)
    except (ImportError, ValueError):
        return False
    return _library(name) is not None


def _written_by_user(member: object) -> bool:
    """False for the special methods that dataclasses and pydantic generate."""
    if not isinstance(member, types.FunctionType):
        return False
    generated = (
        member.__code__.co_filename == "<string>" and "__create_fn__" in member.__code__.co_qualname
    )
    return not generated and not _library(member.__globals__.get("__name__", ""))


def _file_state(path: Any) -> str:
    """Code that names a file may read it, so a change to the file counts as a change."""
    if "." not in str(path) or not os.path.isfile(path):
        return ""
    status = os.stat(path)
    return f" {status.st_size} {status.st_mtime_ns}"
