"""The kinds of value that fields and arguments take, and refusals that name the cause."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field

CONFIG = pydantic.ConfigDict(
    extra="forbid",
    allow_inf_nan=False,
    arbitrary_types_allowed=True,
    validate_default=True,  # so that a default of 0 equals a given 0.0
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


def checked(name: str, value: Any, kind: Any) -> Any:
    """A function's argument, validated like a model's field."""
    try:
        return _adapter(kind).validate_python(value)
    except pydantic.ValidationError as error:
        cause = cause_of(error.errors())
    raise ValueError(f"{name}: {cause}" if name else cause)


@lru_cache(maxsize=256)
def _adapter(kind: Any) -> Any:
    return pydantic.TypeAdapter(kind, config=CONFIG)


def cause_of(problems: list[Any]) -> str:
    """What pydantic found wrong with one value, as the end of a sentence."""
    # Of a union's complaints, the one from furthest inside the value is the relevant one.
    problem = max(problems, key=lambda problem: len(problem["loc"]))
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    given = f"{problem['input']!r:.60}"
    if problem["type"] == "dataclass_type":
        return f"must be a {problem['ctx']['class_name']}(...), not {given}"
    return f"{problem['msg'].replace('Input should', 'must')}, not {given}"


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put the name of a field or a file in front of any refusal."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def suggest(name: str, known: Iterable[str]) -> str:
    """The nearest known name, or all of them."""
    known = list(known)
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    nearest += [candidate for candidate in known if candidate.startswith(name.lower())]
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {', '.join(known)}."
