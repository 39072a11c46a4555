"""`@model`: the frozen, validated dataclass that every part of a scenario is."""

import dataclasses
import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache, wraps
from typing import Annotated, Any, TypeVar, dataclass_transform, get_type_hints

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field, PlainValidator

T = TypeVar("T")
Catalog = Mapping[str, Callable[[], Any]]
"""The models that can be named by a string, as on the command line."""

BUILT_IN: dict[str, type] = {}
"""Every model class of this package by name: all that a saved file may instantiate."""

_CONFIG = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)


def is_built_in(cls: type) -> bool:
    """Whether this package defines `cls`. Nothing is assumed of a user's class or subclass."""
    return cls.__module__.startswith("simulator.")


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
    made: Any = dataclasses.dataclass(frozen=True)(cls)
    initialize = made.__init__

    @wraps(initialize)
    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        initialize(self, **_validated(made, arguments, keywords))

    made.__init__ = __init__
    if is_built_in(cls):
        BUILT_IN[f"{cls.__module__.split('.')[1]}.{cls.__name__}"] = made
    return made


def _validated(cls: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    fields = {field.name: field for field in dataclasses.fields(cls) if field.init}
    positional = [name for name, field in fields.items() if not field.kw_only]
    if len(arguments) > len(positional) or keywords.keys() & positional[: len(arguments)]:
        raise ValueError(f"{cls.__name__}: give its fields once each, and by name")
    given = dict(zip(positional, arguments, strict=False)) | keywords
    for name in given.keys() - fields.keys():
        raise ValueError(f"{name}: {cls.__name__} has no such field. {suggest(name, fields)}")
    for name in fields.keys() - given.keys():
        if fields[name].default is not dataclasses.MISSING:
            given[name] = fields[name].default  # so that a default of 0 equals a given 0.0
        elif fields[name].default_factory is dataclasses.MISSING:
            raise ValueError(f"{name}: {cls.__name__} requires it")
    return {name: _apply(name, _field_adapter(cls, name), value) for name, value in given.items()}


def checked(name: str, value: Any, kind: Any) -> Any:
    """A function's argument, validated like a model's field."""
    return _apply(name, _adapter(kind), value)


@cache
def _field_adapter(cls: Any, name: str) -> Any:
    return _adapter(get_type_hints(cls, include_extras=True)[name])


@lru_cache(maxsize=256)
def _adapter(kind: Any) -> Any:
    # In a tuple, because pydantic takes no config for a bare dataclass.
    return pydantic.TypeAdapter(tuple[kind], config=_CONFIG)


def _apply(name: str, adapter: Any, value: Any) -> Any:
    try:
        return adapter.validate_python((value,))[0]
    except pydantic.ValidationError as error:
        # Of a union's complaints, the one from furthest inside the value is the relevant one.
        problem = max(error.errors(), key=lambda problem: len(problem["loc"]))
    if problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] == "dataclass_type":
        cause = f"must be a {problem['ctx']['class_name']}(...), not {value!r:.60}"
    else:
        cause = f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r:.60}"
    raise ValueError(f"{name}: {cause}" if name else cause)


def suggest(name: str, known: Iterable[str]) -> str:
    """The nearest known name, or all of them."""
    known = list(known)
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    nearest += [candidate for candidate in known if candidate.startswith(name.lower())]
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
