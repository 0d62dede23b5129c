"""Reads a point file or a table as text."""

from __future__ import annotations

from pathlib import Path

from monai_nodule.errors import InputError, reading

MAX_BYTES = 2**27


def read_text(path: Path) -> str:
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB for points and tables.")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from None
