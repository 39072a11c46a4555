"""Optional libraries."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtra(ImportError, ValueError):
    """Both a failed import and a refusal, so that a program may catch it as either."""


@contextmanager
def importing(extra: str, feature: str) -> Iterator[None]:
    """Around the imports that only this extra provides."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f'{feature} needs the extra "{extra}". In the coopsense folder, run: '
            f'pip install ".[{extra}]" ({error})'
        ) from None
