"""What the user's own object consists of: its source, its state, and the values that it names."""

from __future__ import annotations

import hashlib
import inspect
import site
import sys
import sysconfig
import tokenize
import types
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np


class Opaque(Exception):
    """An object does not show its state, as a lock or an open file does not."""


def parts_of(value: Any) -> list[Any]:
    """The values that together fix what `value` does."""
    if type(value) in (tuple, list):
        return ["sequence", *value]
    if type(value) in (dict, types.MappingProxyType):
        return ["mapping", *value.items()]
    if isinstance(value, types.ModuleType):
        return _of_module(value)
    if isinstance(value, types.FunctionType):
        return _of_function(value)
    if isinstance(value, type):
        return _of_class(value)
    if isinstance(value, staticmethod | classmethod | types.MethodType):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    return _of_library_object(value) or _pickled_state(value)


def is_installed(module: str) -> bool:
    """Whether a module is this package's, Python's own or pip's, and not a file of the user's."""
    top = module.partition(".")[0]
    if top == "simulator" or top in sys.builtin_module_names:
        return True
    return top != "__main__" and _file_of(top).startswith(_homes())


@cache
def _homes() -> tuple[str, ...]:
    return sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or ""


def _installed(module: str, name: str = "") -> list[Any]:
    """Installed code is known by its version and its file, without following it any further."""
    top = module.partition(".")[0]
    if top == "simulator":
        return [top, name]
    file = Path(_file_of(module))
    text = file.read_bytes() if file.suffix == ".py" and file.is_file() else b""
    version = getattr(sys.modules.get(top), "__version__", "")
    return [module, name, str(version), hashlib.sha256(text).digest()]


def _of_module(module: types.ModuleType) -> list[Any]:
    if is_installed(module.__name__):
        return _installed(module.__name__)
    return [{name: value for name, value in vars(module).items() if not name.startswith("__")}]


def _of_class(cls: type) -> list[Any]:
    if is_installed(cls.__module__) and "<locals>" not in cls.__qualname__:
        return [_installed(base.__module__, base.__qualname__) for base in cls.__mro__]
    members = {
        name: member
        for name, member in vars(cls).items()
        if (inspect.isfunction(member) and not name.startswith("__annotate"))
        or not (name.startswith(("__", "_abc_")) or inspect.ismemberdescriptor(member))
    }
    return [cls.__qualname__, cls.__bases__, members]


def _of_function(function: types.FunctionType) -> list[Any]:
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    # Not `__module__`, which a wrapper copies from the function that it wraps.
    module = function.__globals__.get("__name__", "")
    if is_installed(module):
        return [*_installed(module, function.__qualname__), enclosed]
    names = _names_in(function.__code__) & function.__globals__.keys()
    return [
        _source(function.__code__),
        function.__defaults__,
        function.__kwdefaults__,
        vars(function),
        enclosed,
        {name: function.__globals__[name] for name in sorted(names)},
    ]


def _source(code: types.CodeType) -> Any:
    """Code that was typed at a prompt has no source, so its compiled form stands in."""
    try:
        # Two lambdas can share a line, and then differ by their place in it.
        return [inspect.getsource(code), [place[2:] for place in code.co_positions()]]
    except OSError, SyntaxError, tokenize.TokenError:
        constants = [_source(x) if inspect.iscode(x) else x for x in code.co_consts]
        return [code.co_code, code.co_names, constants]


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if inspect.iscode(constant))
    return set(code.co_names).union(*inner)


def _of_library_object(value: Any) -> list[Any] | None:
    """Those whose pickled state says too little, or differs from one process to the next."""
    torch = sys.modules.get("torch")
    if torch and torch.nn.parameter.is_lazy(value):
        return ["lazy"]
    if torch and isinstance(value, torch.Tensor):
        numbers = value.detach().to("cpu", torch.complex128).numpy()
        return [numbers, str(value.dtype), value.requires_grad]
    if not is_installed(type(value).__module__):
        return None
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        # A frozen SciPy distribution also carries the global random state.
        settings = vars(value.dist).items()
        numbers = {name: x for name, x in settings if isinstance(x, int | float | np.ndarray)}
        return [type(value.dist), numbers, value.args, value.kwds]
    return None


def _pickled_state(value: Any) -> list[Any]:
    try:
        state = value.__reduce_ex__(4)
    except Exception as error:
        raise Opaque from error
    if isinstance(state, str):
        return [getattr(value, "__module__", ""), state]
    return [*state[:3], *(list(items or ()) for items in state[3:5])]
