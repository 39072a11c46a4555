"""Values as text, for terminals and notebooks."""

import html
from collections.abc import Iterable, Sequence
from typing import Any


def shown(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(shown, value[:8])) + (", ..." if value[8:] else "")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"


def html_table(rows: dict[str, Any]) -> str:
    """Two columns, with everything escaped."""
    cell = '<td style="text-align:left">{}</td>'.format
    lines = (
        cell(html.escape(name)) + cell(html.escape(shown(value))) for name, value in rows.items()
    )
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = (
        [html.escape(shown(cell), quote=False).replace("|", r"\|") for cell in line]
        for line in lines
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
