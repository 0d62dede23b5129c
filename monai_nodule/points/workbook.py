"""The sheets of an `.xlsx` workbook as rows of text, as a spreadsheet shows them."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils import range_boundaries

from monai_nodule.errors import InputError
from monai_nodule.points.text import MAX_BYTES, MAX_CELLS, Formula, Rows

# openpyxl's streaming reader leaves merged cells out, and its other one needs a kilobyte for every cell.
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>]")
_FILLED = re.compile(rb"</(?:\w+:)?(?:v|is)>")
_ID_FORMAT = re.compile(r'((?:"[^"]*"|\\.|[A-Z-])*)(0+)')
_ROW_END = re.compile(rb"</(?:\w+:)?row>")


@dataclass(frozen=True)
class Sheet:
    """A visible sheet. `rows` are read as they are asked for; `filled_rows` counts them beforehand."""

    name: str
    filled_rows: int
    rows: Rows


@contextmanager
def open_sheets(path: Path) -> Iterator[list[Sheet]]:
    """Yields the workbook's visible sheets, whose rows can be read within the block."""
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES // 2**20} MB for a table.")
    with ExitStack() as stack, warnings.catch_warnings():
        # It warns of styles and extensions that it would lose on saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        values, formulas = (
            stack.enter_context(closing(openpyxl.load_workbook(path, read_only=True, data_only=data_only)))
            for data_only in (True, False)
        )
        visible = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
        yield [_sheet(sheet, formulas[sheet.title], path) for sheet in visible]


def _sheet(values: Any, formulas: Any, path: Path) -> Sheet:
    with values._get_source() as source:
        xml = source.read()
    merged = defaultdict(list)
    for match in _MERGED.finditer(xml):
        column, top, _, bottom = range_boundaries(match[1].decode())
        merged[top].append((column - 1, bottom))
    filled = sum(1 for row in _ROW_END.split(xml) if _FILLED.search(row))
    return Sheet(values.title, filled, _rows(values, formulas if _FORMULA.search(xml) else None, merged, path))


def _rows(values: Any, formulas: Any, merged: dict[int, list[tuple[int, int]]], path: Path) -> Rows:
    """A merged cell's value holds for each of its rows. `merged` has its column and last row, by its first row."""
    carried: dict[int, tuple[str, int]] = {}
    count = 0
    typed = _cells(formulas) if formulas else repeat(())
    for number, (row, as_typed) in enumerate(zip(_cells(values), typed, strict=False), 1):
        if (count := count + len(row) + 1) > MAX_CELLS:
            raise InputError(f"{path} has more cells than the limit of {MAX_CELLS:,}.")
        texts = [_text(cell) for cell in row]
        for column, cell in enumerate(as_typed):
            if cell.data_type == "f" and row[column].value is None and row[column].data_type == "n":
                texts[column] = Formula(getattr(cell.value, "text", cell.value))
        carried |= {column: (texts[column], last) for column, last in merged.get(number, ()) if column < len(texts)}
        if any(texts):
            carried = {column: cell for column, cell in carried.items() if cell[1] >= number}
            for column, (text, _) in carried.items():
                texts += [""] * (column + 1 - len(texts))
                texts[column] = text
            yield number, texts


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    rows: Iterator[tuple[Any, ...]] = sheet.iter_rows()
    return rows


def _text(cell: Any) -> str:
    """A whole number keeps the zeros and the letters that its format puts first, as the IDs 007 and A-001 do."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        shown = _ID_FORMAT.fullmatch(cell.number_format)
        prefix, zeros = (re.sub(r'["\\]', "", shown[1]), shown[2]) if shown else ("", "")
        return prefix + str(int(value)).zfill(len(zeros))
    return "" if value is None else str(value).strip()
