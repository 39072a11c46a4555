"""`@model`: the frozen, validated dataclass that every part of a scenario is, and its tag."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any, dataclass_transform, overload

import pydantic
from pydantic_core import ArgsKwargs

from simulator.core.validation import CONFIG, cause_of, suggest

TAGGED: dict[str, type] = {}
"""This package's classes by tag. A saved file can name no others."""


def tagged[T](tag: str) -> Callable[[type[T]], type[T]]:
    """Give a class the name that files and keys know it by, wherever its source moves."""

    def register(cls: Any) -> Any:
        cls.__tag__ = tag
        TAGGED[tag] = cls
        return cls

    return register


def tag_of(cls: type) -> str | None:
    """The class's own tag. A subclass does not inherit one."""
    return vars(cls).get("__tag__")


def is_built_in(value: Any) -> bool:
    """Whether `value` holds nothing of the user's own, so that its fields say all that it does."""
    if value is None or isinstance(value, int | float | str):
        return True
    if isinstance(value, tuple):
        return all(map(is_built_in, value))
    if not tag_of(type(value)):
        return False
    return hasattr(value, "identity") or is_built_in(tuple(fields_of(value).values()))


def fields_of(instance: Any) -> dict[str, Any]:
    """A dataclass's fields by name."""
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


@overload
def model[T](cls: type[T], /) -> type[T]: ...
@overload
def model[T](*, tag: str) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def model(cls: Any = None, /, *, tag: str | None = None) -> Any:
    """Make a class a frozen dataclass, whose bad arguments raise a ValueError that names the field.

    On an axis of a sweep, such a model is labelled by its fields.

    Args:
        cls: The class, with a type annotation for each field.
        tag: The name of a built-in class in saved files. Leave it out for your own.

    Example:
        >>> import simulator as sim
        >>> @sim.model
        ... class Wall:
        ...     loss_db: float = 10
        >>> Wall(loss_db="6")
        Wall(loss_db=6.0)
    """
    if cls is None:
        return partial(model, tag=tag)
    made: Any = dataclasses.dataclass(frozen=True)(cls)
    made.__pydantic_config__ = CONFIG

    @wraps(made.__init__)
    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        _initialize(self, made, ArgsKwargs(arguments, keywords))

    __init__.__signature__ = _without_annotations(made.__init__)  # type: ignore[attr-defined]
    made.__init__ = __init__
    return tagged(tag)(made) if tag else made


def _without_annotations(function: Callable[..., Any]) -> inspect.Signature:
    """Validators would make `help` unreadable, and the docstring gives each argument's meaning."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([one.replace(annotation=one.empty) for one in parameters])


@lru_cache(maxsize=1024)
def _validator(cls: Any) -> Any:
    """Built on first use, which keeps importing quick."""
    return pydantic.TypeAdapter(cls).validator


def _initialize(instance: Any, cls: Any, arguments: ArgsKwargs) -> None:
    set_by_subclass = vars(instance)
    try:
        _validator(cls).validate_python(arguments, self_instance=instance)
    except pydantic.ValidationError as error:
        raise ValueError(_refusal(cls, error.errors())) from None
    vars(instance).update(set_by_subclass | vars(instance))


def _refusal(cls: Any, problems: list[Any]) -> str:
    names = list(inspect.signature(cls).parameters)
    places = {problem["type"]: problem["loc"] for problem in problems if len(problem["loc"]) == 1}
    if places.keys() & {"unexpected_positional_argument", "multiple_argument_values"}:
        return f"{cls.__name__}: give its fields once each, and by name"
    if "unexpected_keyword_argument" in places:
        (name,) = places["unexpected_keyword_argument"]
        return f"{name}: {cls.__name__} has no such field. {suggest(name, names)}"
    if "missing" in places:
        return f"{places['missing'][0]}: {cls.__name__} requires it"
    if not problems[0]["loc"]:  # from __post_init__, which names the field itself
        return cause_of(problems)
    place = problems[0]["loc"][0]
    name = names[place] if isinstance(place, int) else place
    return f"{name}: {cause_of([problem for problem in problems if problem['loc'][0] == place])}"
