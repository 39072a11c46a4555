"""Writing files so that an interruption loses nothing, and damage does not go unnoticed."""

from __future__ import annotations

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

type FilePath = str | os.PathLike[str]

_SEAL = b"\ncoopsense-sha256:"
_DIGEST_BYTES = 64


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """A temporary path that replaces `path` once it is written whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def write_sealed(path: FilePath, content: bytes | memoryview) -> None:
    """Write `content` with its checksum after it, where readers of HDF5 and zip do not look."""
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.write(_SEAL + _digest(content))


def read_sealed(path: FilePath, must_be_sealed: bool = False) -> bytes:
    """A file's content, checked against its seal. One that another program wrote has none."""
    if not Path(path).is_file():
        raise ValueError("there is no such file")
    whole = Path(path).read_bytes()
    content = whole[: -len(_SEAL) - _DIGEST_BYTES]
    has_seal = whole[len(content) :].startswith(_SEAL)
    digest_matches = whole.endswith(_digest(content))
    if has_seal and digest_matches:
        return content
    if has_seal or digest_matches or must_be_sealed:
        raise ValueError("it is damaged: its content does not match its checksum")
    return whole


def _digest(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def write_csv(table: Any, path: FilePath) -> None:
    """Write a pandas table. Text that a spreadsheet would run as a formula gets a leading '."""

    def as_text(cell: object) -> object:
        risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if risky else cell

    with atomic(path) as partial:
        table.map(as_text).to_csv(partial, index=False)
