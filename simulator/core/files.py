"""Writing files so that an interruption loses nothing."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """A temporary path that replaces `path` once it is written whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_csv(table: Any, path: FilePath) -> None:
    """Write a pandas table. Text that a spreadsheet would run as a formula gets a leading '."""

    def as_text(cell: object) -> object:
        risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if risky else cell

    with atomic(path) as partial:
        table.map(as_text).to_csv(partial, index=False)
