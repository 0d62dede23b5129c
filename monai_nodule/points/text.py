"""Reads a point file or a table as text."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from monai_nodule.errors import InputError, reading

MAX_BYTES = 2**27
MAX_ROWS, MAX_CELLS = 200_000, 20_000_000

Rows = Iterator[tuple[int, list[str]]]
"""A table's rows that aren't empty, each with its number in the file."""


class Formula(str):
    """The text of a workbook's formula that was saved without its result."""


def read_text(path: Path, *, newline: str | None = None) -> str:
    """The file's UTF-8 text. `newline` is as for `open`."""
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB for points and tables.")
        try:
            with path.open(encoding="utf-8-sig", newline=newline) as file:
                return file.read()
        except UnicodeDecodeError:
            raise InputError(
                f"{path} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8' or as .xlsx."
            ) from None
