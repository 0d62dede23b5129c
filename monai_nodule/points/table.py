"""Tables as people and spreadsheets save them: the one reader behind point lists and cohorts."""

from __future__ import annotations

import csv
import io
import logging
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from monai_nodule.clinical.facts import NAMES, UNSTATED, Facts, parse_fact
from monai_nodule.errors import InputError, reading
from monai_nodule.points.point import Frame, Point
from monai_nodule.points.text import MAX_CELLS, MAX_ROWS, Formula, Rows, read_text

POSITION_COLUMNS: dict[tuple[str, str, str], Frame] = {
    ("l", "p", "s"): "lps",
    ("r", "a", "s"): "ras",
    ("coordx", "coordy", "coordz"): "lps",
    ("i", "j", "k"): "voxel",
}
_HOW_TO_STATE = "l,p,s (LPS mm), r,a,s (RAS mm) or i,j,k (voxel indices)"
_TITLE_ROWS = 20
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"([+-]?\d{1,3})([.,\s])(\d{3}(?:([.,])\d+)?)")
_SUMS = ("total", "sum", "mean", "average")
_NO = ("0", "false", "no", "falsch", "faux")
_LUNA25_FACTS = {"age": ("age_at_studydate",), "sex": ("gender",)}
_OFTEN_CODED = ("age", "sex", "family_history", "emphysema", "upper_lobe", "spiculated")

_note_once = lru_cache(256)(logging.getLogger(__name__).warning)


@dataclass(frozen=True)
class Record:
    """One row, by column names in lower case. `where` names its file and line.

    `titles` has each column's name as the header spells it.
    """

    cells: dict[str, str]
    where: str
    overlong: bool = False
    titles: dict[str, str] = field(default_factory=dict, repr=False, compare=False)

    def text(self, *columns: str) -> str:
        """The first of these cells that isn't empty."""
        column = next((column for column in columns if self.cells.get(column)), None)
        if column and isinstance(self.cells[column], Formula):
            raise InputError(
                f"{self.where}, column {column}, holds a formula without its result. "
                "Open the workbook in a spreadsheet, and save it again."
            )
        return self.cells[column] if column else ""

    def refuse_extra_cells(self) -> None:
        """Refuse a row with more cells than the header, whose cells may have moved to other columns."""
        if self.overlong:
            raise InputError(f"{self.where} has more cells than the header. Quote cells that hold the separator.")

    def number(self, column: str) -> float:
        """Return a cell as a number, or refuse it with its place in the file."""
        return parse_number(self.text(column), f"{self.where}, column {column}")

    @property
    def from_luna(self) -> bool:
        """In such a table, `label` is the diagnosis and not a name."""
        return "coordx" in self.cells

    @property
    def name(self) -> str:
        """Text, even if it looks like a formula."""
        columns = ("name", "annotationid") if self.from_luna else ("name", "annotationid", "label")
        return next((str(self.cells[column]) for column in columns if self.cells.get(column)), "")

    @property
    def placed(self) -> bool:
        """A spreadsheet's sum or mean of the rows above is no place either."""
        return self.text("defined").lower() not in _NO and self.name.lower().rstrip(":") not in _SUMS

    def facts(self) -> Facts:
        """Research tables code some columns their own way; an unclear one of those is left unstated, with a note."""
        values = {}
        for name in NAMES:
            if text := self.text(name, *_LUNA25_FACTS.get(name, ())):
                try:
                    values[name] = parse_fact(name, text)
                except InputError as error:
                    if name not in _OFTEN_CODED:
                        raise InputError(f"{self.where}: {error}") from None
                    _note_once(f"Ignored in {self.where.rpartition(', ')[0]}: {error}")
        try:
            return Facts(**values) if values else UNSTATED
        except InputError as error:
            raise InputError(f"{self.where}: {error}") from None

    def point(self, name: str, facts: Facts = UNSTATED) -> Point | None:
        """The row's position, from the first set of columns that is filled in."""
        self.refuse_extra_cells()
        points = [
            Point.in_frame(frame, [self.number(column) for column in columns], name, facts)
            for columns, frame in POSITION_COLUMNS.items()
            if set(columns) <= set(self.cells) and self.text(*columns[:2])
        ]
        in_mm = [point.position for point in points if point.frame == "lps"]
        if any(abs(a - b) > 0.5 for other in in_mm[1:] for a, b in zip(in_mm[0], other, strict=True)):
            raise InputError(f"{self.where} gives two positions that disagree. Keep one set of columns.")
        return points[0] if points else None


def parse_number(text: str, where: str) -> float:
    """A decimal comma is as good as a point. Thousands may be set apart by a space, or by the other of the two."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if (match := _THOUSANDS.fullmatch(text)) and (match[2].isspace() or match[4] not in (None, match[2])):
        text = match[1] + match[3]
    if not _NUMBER.fullmatch(text):
        raise InputError(f"{where}: expected a number, and got {text!r:.40}.")
    return float(text.replace(",", "."))


def read_table(path: Path, *, by_column: str | None = None, most: int = MAX_ROWS) -> list[Record]:
    """The rows below the first line that names a position or a mask, or else `by_column` and another column.

    The file is delimited text, or an `.xlsx` workbook in which one visible sheet has such a line.
    """
    with reading(path):
        if _is_workbook(path):
            return _read_workbook(path, by_column, most)
        text = read_text(path)
        for delimiter in ",;\t":
            rows = _rows(text, delimiter)
            if header := _find_header(rows, by_column):
                _check_size(path, len(header) * text.count("\n"))
                return _records(header, rows, path, f"{path}, line", most)
    raise _no_header(path, by_column, text[:2000])


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _read_workbook(path: Path, by_column: str | None, most: int) -> list[Record]:
    from monai_nodule.points.workbook import open_sheets

    with open_sheets(path) as sheets:
        tables, titles = [], []
        for sheet in sheets:
            top = list(islice(sheet.rows, _TITLE_ROWS))
            titles += [",".join(row) for _, row in top]
            if header := _find_header(rows := chain(top, sheet.rows), by_column):
                tables.append((sheet, header, rows))
        if not tables:
            raise _no_header(path, by_column, "\n".join(titles))
        if len(tables) > 1:
            names = ", ".join(repr(sheet.name) for sheet, *_ in tables)
            raise InputError(f"{path} has a table in each of the sheets {names}. Keep one, or hide the others.")
        sheet, header, rows = tables[0]
        if sheet.filled_rows > most + _TITLE_ROWS:
            raise _too_many_rows(path, most)
        _check_size(path, len(header) * sheet.filled_rows)
        return _records(header, rows, path, f"{path}, sheet {sheet.name!r}, row", most)


def _find_header(rows: Rows, by_column: str | None) -> list[str] | None:
    return next((row for _, row in islice(rows, _TITLE_ROWS) if _is_header(_names(row), by_column)), None)


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{path} has more cells than the limit of {MAX_CELLS:,}.")


def _too_many_rows(path: Path, most: int) -> InputError:
    return InputError(f"{path} has more rows than the limit of {most:,}.")


def _no_header(path: Path, by_column: str | None, top: str) -> InputError:
    if by_column:
        return InputError(f"{path} has no header with a column {by_column!r} and at least one more.")
    if re.search(r"\bx\W+y\W+z\b", top, re.IGNORECASE):
        return InputError(f"{path} has columns x,y,z, which state no frame. Rename them {_HOW_TO_STATE}.")
    return InputError(f"{path} has no header that names a position: expected columns {_HOW_TO_STATE}.")


def _rows(text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def column_name(title: str) -> str:
    """Return the name that a column is known by: `Patient ID` is `patient_id`, and `L (mm)` is `l`."""
    return re.sub(r"[\s-]+", "_", re.sub(r"[\s_]*[(\[]mm[)\]]$", "", title.lower()))


def _names(row: list[str]) -> list[str]:
    return list(map(column_name, row))


def _is_header(names: list[str], by_column: str | None) -> bool:
    if by_column:
        return by_column in names and len(names) > 1
    return {"image", "mask"} <= set(names) or any(set(columns) <= set(names) for columns in POSITION_COLUMNS)


def _records(first: list[str], rows: Rows, path: Path, where: str, most: int) -> list[Record]:
    header = _names(first)
    titles = {name: str(title) for name, title in zip(header, first, strict=True) if name}
    for name, count in Counter(header).items():
        if name and count > 1:
            raise InputError(f"{path} has two columns named {name!r}. Keep one.")
    padding = [""] * len(header)
    # In text, further cells are a sign of a stray separator. In a workbook they are notes beside the table.
    width = slice(len(header), 0 if _is_workbook(path) else None)
    records = [
        Record(dict(zip(header, row + padding, strict=False)), f"{where} {line}", any(row[width]), titles)
        for line, row in islice(rows, most)
        if row[0].lower()[:1] != header[0][:1] or _names(row) != header
    ]
    if next(rows, None):
        raise _too_many_rows(path, most)
    return records
