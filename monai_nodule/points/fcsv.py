"""Slicer's `.fcsv` files."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from monai_nodule.errors import InputError
from monai_nodule.points.markups import FRAMES, note_unplaced
from monai_nodule.points.point import Frame, Point
from monai_nodule.points.table import parse_number
from monai_nodule.points.text import read_text

_FRAMES: dict[str, Frame] = {**FRAMES, "0": "ras", "1": "lps"}
_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_SLICER_3_COLUMNS = "label,x,y,z,sel,vis"
_STATUS_COLUMN = 14  # follows the named ones
_DEFINED = "2"
# Slicer keeps the line ending of an older Windows file in the last cell, and appends further cells when it saves.
_STRAY_RETURN = re.compile(r'\r+(?="?,)')


def points_from_fcsv(path: Path) -> Iterator[Point]:
    """The placed points, in the frame that the header states."""
    text = re.sub(r"\r+\n?", "\n", _STRAY_RETURN.sub("", read_text(path, newline="")))
    header = {
        key.strip().lower(): value.strip(' \t,"')
        for key, value in re.findall(r'^[ "]*#([^=\n]*)=(.*)$', text, re.MULTILINE)
    }
    columns = [column.strip(' "') for column in header.get("columns", _COLUMNS).split(",")]
    stated = header.get("coordinatesystem", "RAS" if columns == _SLICER_3_COLUMNS.split(",") else "").upper()
    if stated not in _FRAMES:
        raise InputError(f"{path} states no frame: expected a line '# CoordinateSystem = LPS' or '= RAS'.")

    reader = csv.reader(io.StringIO(text), skipinitialspace=True)
    for row in reader:
        if not any(cell.strip() for cell in row) or row[0].startswith("#"):
            continue
        cells = dict(zip(columns, row, strict=False))
        name = cells.get("label", "").strip()
        if len(row) > _STATUS_COLUMN and row[_STATUS_COLUMN].strip() not in (_DEFINED, ""):
            note_unplaced(name, path)
            continue
        position = [parse_number(cells.get(axis, ""), f"{path}, line {reader.line_num}") for axis in "xyz"]
        yield Point.in_frame(_FRAMES[stated], position, name)
