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
            f'{feature} needs the extra "{extra}" ({error}). In a clone of coopsense, run '
            f'pip install ".[{extra}]", or elsewhere pip install "coopsense[{extra}] @ GIT_URL"'
        ) from None
