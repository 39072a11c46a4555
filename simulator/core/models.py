"""`@model`: the frozen, validated dataclass that every part of a scenario is."""

import dataclasses
import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Annotated, Any, TypeVar, dataclass_transform

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field, PlainValidator

T = TypeVar("T")
Catalog = Mapping[str, Callable[[], Any]]
"""The models that can be named by a string, as on the command line."""

BUILT_IN: dict[str, type] = {}
"""Every model class of this package by name: all that a saved file may instantiate."""

_CONFIG = pydantic.ConfigDict(
    extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
)


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError(f"must be a number, not {value}")
    return value


Number = Annotated[float, BeforeValidator(_not_bool)]
Whole = Annotated[int, BeforeValidator(_not_bool)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_bool)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_not_bool)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_bool)]
Rate = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_not_bool)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_bool)]
Index = Annotated[int, Field(ge=0), BeforeValidator(_not_bool)]
Decibels = Annotated[float, Field(ge=-200, le=100), BeforeValidator(_not_bool)]


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def model(cls: type[T]) -> type[T]:
    """Make a frozen dataclass whose bad arguments raise a ValueError that names the field."""
    made: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=_CONFIG)
    initialize = made.__init__

    @wraps(initialize)
    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        try:
            initialize(self, *arguments, **keywords)
        except pydantic.ValidationError as error:
            raise ValueError(_explain(made, error)) from None

    made.__init__ = __init__
    if cls.__module__.startswith("simulator."):
        BUILT_IN[f"{cls.__module__.split('.')[1]}.{cls.__name__}"] = made
    return made


def checked(name: str, value: Any, kind: Any) -> Any:
    """A function's argument, validated like a model's field."""
    try:
        adapter = pydantic.TypeAdapter(kind, config=pydantic.ConfigDict(allow_inf_nan=False))
        return adapter.validate_python(value)
    except pydantic.ValidationError as error:
        raise ValueError(f"{name}: {_cause(error.errors()[0])}") from None


def _explain(cls: type, error: pydantic.ValidationError) -> str:
    names = [field.name for field in dataclasses.fields(cls)]
    causes: dict[str, str] = {}
    for problem in error.errors():
        where = problem["loc"][0] if problem["loc"] else ""
        name = names[where] if isinstance(where, int) and where < len(names) else str(where)
        if problem["type"] == "unexpected_keyword_argument":
            causes[name] = f"{cls.__name__} has no such field. {suggest(name, names)}"
        elif problem["type"] == "unexpected_positional_argument":
            causes[cls.__name__] = "give its fields by name"
        else:
            causes.setdefault(name, _cause(problem))
    return "; ".join(f"{name}: {cause}" if name else cause for name, cause in causes.items())


def _cause(problem: Any) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] == "missing":
        return "is required"
    return f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r:.60}"


def suggest(name: str, known: Iterable[str]) -> str:
    """The nearest known name, or all of them."""
    known = list(known)
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {', '.join(known)}."


def resolve(value: Any, catalog: Catalog, *methods: str) -> Any:
    """The model that `value` is or names. It must have one of `methods`."""
    if isinstance(value, str):
        if value.lower() not in catalog:
            raise ValueError(f"there is none named {value!r}. {suggest(value, catalog)}")
        return catalog[value.lower()]()
    if inspect.isclass(value) or any(value is made for made in catalog.values()):
        raise ValueError(f"call it first, with parentheses: {getattr(value, '__name__', 'name')}()")
    if not any(hasattr(value, method) for method in methods):
        raise ValueError(f"must be a model with a `{methods[0]}` method, not {value!r:.60}")
    return value


def plug(catalog: Catalog, *methods: str) -> PlainValidator:
    """Validates a field that takes a built-in model, its name, or the user's own."""
    return PlainValidator(lambda value: resolve(value, catalog, *methods))


def declares(instance: object, shortcut: str, instead_of: str) -> bool:
    """Whether a shortcut holds: a subclass that overrides the full method does not inherit it."""
    for cls in type(instance).__mro__:
        if shortcut in vars(cls) or instead_of in vars(cls):
            return shortcut in vars(cls)
    return False


def label(value: Any) -> str:
    """A short name for an axis or a legend: the call that makes `value`, less its defaults."""
    if isinstance(named := getattr(value, "label", None), str):
        return named
    if isinstance(value, tuple | list):
        return f"({', '.join(map(label, value))})"
    if isinstance(value, float):
        return f"{value:g}"
    if dataclasses.is_dataclass(value):
        changed = [
            f"{field.name}={label(getattr(value, field.name))}"
            for field in dataclasses.fields(value)
            if field.repr and label(getattr(value, field.name)) != label(field.default)
        ]
        return f"{type(value).__name__}({', '.join(changed)})"
    if hasattr(value, "__name__"):
        return str(value.__name__)
    text = str(value)
    return type(value).__name__ if " at 0x" in text or "\n" in text else text
