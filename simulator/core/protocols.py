"""Fields that take any object with the right methods: a built-in model or the user's own."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from pydantic import PlainValidator

from simulator.core.models import tag_of
from simulator.core.validation import suggest

Catalog = Mapping[str, Callable[[], Any]]
"""The models that can be named by a string, as on the command line."""


def from_catalog(value: Any, catalog: Catalog) -> Any:
    """The model that `value` names, or else `value` itself."""
    if isinstance(value, str):
        if value.lower() not in catalog:
            raise ValueError(f"there is none named {value!r}. {suggest(value, catalog)}")
        return catalog[value.lower()]()
    if inspect.isclass(value) or any(value is make for make in catalog.values()):
        raise ValueError(f"call it first, with parentheses: {getattr(value, '__name__', 'name')}()")
    return value


def resolve(value: Any, catalog: Catalog, *protocols: type) -> Any:
    """The model that `value` is or names. It must implement one of `protocols`."""
    value = from_catalog(value, catalog)
    if any(implements(value, protocol) for protocol in protocols):
        return value
    home = ".".join(protocols[0].__module__.split(".")[:2])
    wanted = ", or ".join(map(_described, protocols))
    raise ValueError(f"must be from {home}, or have {wanted}. {value!r:.60} has not")


def plug(catalog: Catalog, *protocols: type) -> PlainValidator:
    """Validates a field that takes a built-in model, its name, or the user's own."""
    return PlainValidator(lambda value: resolve(value, catalog, *protocols))


def implements(value: Any, protocol: type) -> bool:
    """Whether `value` has each method of `protocol`, and that takes its arguments."""
    if tag_of(type(value)):  # reading a signature is slow, and a sweep makes many scenarios
        cls: Any = type(value)
        return _built_in_implements(cls, protocol)
    return _has_methods(value, protocol)


def _has_methods(value: Any, protocol: type, *bound: None) -> bool:
    try:
        for name, arguments in _methods(protocol).items():
            method = getattr(value, name)
            inspect.signature(method).bind(*bound, *arguments)
            if getattr(method, "__func__", None) is getattr(protocol, name):
                return False  # it only inherits the protocol's empty one
    except AttributeError, TypeError:
        return False
    return True


@cache
def _built_in_implements(cls: type, protocol: type) -> bool:
    return _has_methods(cls, protocol, None)


@cache
def _methods(protocol: type) -> dict[str, list[str]]:
    """The arguments of each method, without `self`."""
    return {
        name: list(inspect.signature(member).parameters)[1:]
        for name, member in vars(protocol).items()
        if inspect.isfunction(member) and not name.startswith("_")
    }


def _described(protocol: type) -> str:
    methods = _methods(protocol).items()
    return " and ".join(f"a method `{name}` of ({', '.join(names)})" for name, names in methods)


def require_arguments(function: Callable[..., Any], *names: str) -> None:
    """Refuse a function that cannot be called with these."""
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        raise ValueError(f"the function must take ({', '.join(names)})") from None


def declares(instance: object, shortcut: str, instead_of: str) -> bool:
    """Whether a shortcut holds: a subclass that overrides the full method does not inherit it."""
    for cls in type(instance).__mro__:
        if shortcut in vars(cls) or instead_of in vars(cls):
            return shortcut in vars(cls)
    return False


def overrides(instance: object, method: str, of: type) -> bool:
    """Whether `instance` has a version of its own of a base class's optional method."""
    return getattr(type(instance), method) is not getattr(of, method)
