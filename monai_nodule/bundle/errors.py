"""Keeps bad input to one line under `python -m monai.bundle run`, which would bury it in tracebacks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from monai_nodule.errors import InputError


@contextmanager
def exiting_on_bad_input() -> Iterator[None]:
    """`SystemExit` is the one exception that MONAI's config parser doesn't wrap."""
    try:
        yield
    except InputError as error:
        raise SystemExit(f"Error: {error}") from None
