"""Writes tables that a spreadsheet opens as they are, and in which no text runs as a formula."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from monai_nodule.files import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+([eE][+-]?\d+)?")


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write a CSV file with a column for every key that any row has."""
    write_rows(path, list(dict.fromkeys(column for row in rows for column in row)), rows)


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """With a byte-order mark, without which Excel garbles names such as Ø13."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, columns))
        writer.writerows([as_text(row.get(column)) for column in columns] for row in rows)


def as_text(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    runs = (
        isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(value)
    )
    return f"'{value}" if runs else value
