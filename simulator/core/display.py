"""Values as text, for terminals and notebooks."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Iterable, Sequence
from typing import Any


def label(value: Any) -> str:
    """A short name for an axis or a legend: the call that makes `value`, less its defaults."""
    named = getattr(value, "label", None)
    if isinstance(named, str):
        return named
    if isinstance(value, tuple | list):
        return f"({', '.join(map(label, value))})"
    if isinstance(value, float):
        return f"{value:g}"
    if dataclasses.is_dataclass(value):
        return f"{type(value).__name__}({', '.join(settings_of(value))})"
    if hasattr(value, "__name__"):
        return str(value.__name__)
    text = str(value)
    return type(value).__name__ if " at 0x" in text or "\n" in text else text


def settings_of(value: Any) -> list[str]:
    """Each field of a dataclass that differs from its default, as "name=value"."""
    return [
        f"{field.name}={label(getattr(value, field.name))}"
        for field in (dataclasses.fields(value) if dataclasses.is_dataclass(value) else ())
        if field.repr and not _is_usual(getattr(value, field.name), field)
    ]


def _is_usual(value: Any, field: dataclasses.Field[Any]) -> bool:
    """A default of None may stand for a "usual" value."""
    usual = field.metadata.get("usual", field.default)
    return label(value) in (label(field.default), label(usual))


def with_settings(name: str, settings: list[str]) -> str:
    """A label with more settings in its parentheses."""
    if not settings:
        return name
    opening = f"{name[:-1]}, " if name.endswith(")") and "()" not in name[-2:] else f"{name}("
    return f"{opening}{', '.join(settings)})"


def shown(value: Any) -> str:
    """A value for a table: four digits, or all those before the point."""
    if isinstance(value, tuple):
        return ", ".join(map(shown, value[:8])) + (", ..." if value[8:] else "")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"


def html_table(rows: dict[str, Any]) -> str:
    """Two columns."""
    return html_rows(rows.items())


def html_rows(rows: Iterable[Sequence[Any]], headings: Sequence[str] = ()) -> str:
    """A table, with everything escaped."""

    def line(tag: str, cells: Sequence[Any]) -> str:
        texts = (html.escape(shown(cell)) for cell in cells)
        return "".join(f'<{tag} style="text-align:left">{text}</{tag}>' for text in texts)

    lines = [line("th", headings), *(line("td", row) for row in rows)]
    return "<table>" + "".join(f"<tr>{text}</tr>" for text in lines if text) + "</table>"


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = (
        [html.escape(shown(cell), quote=False).replace("|", r"\|") for cell in line]
        for line in lines
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
