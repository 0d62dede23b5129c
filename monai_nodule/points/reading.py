"""Reads points from any supported file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from monai_nodule.errors import InputError, reading
from monai_nodule.points.fcsv import points_from_fcsv
from monai_nodule.points.markups import note_unplaced, points_from_markups
from monai_nodule.points.point import MAX_POINTS, Point
from monai_nodule.points.table import read_table
from monai_nodule.points.text import read_text


def read_points(path: str | PathLike[str]) -> list[Point]:
    """The placed points of a `.mrk.json` file, a `.fcsv` file or a table, in order.

    points = read_points("F.mrk.json")
    """
    path = Path(path)
    with reading(path):
        if path.suffix.lower() == ".json":
            points = list(_from_json(path))
        elif path.suffix.lower() == ".fcsv":
            points = list(points_from_fcsv(read_text(path), path))
        else:
            points = list(_from_table(path))
    if not points:
        raise InputError(f"{path} holds no placed point.")
    if len(points) > MAX_POINTS:
        raise InputError(f"{path} holds {len(points):,} points; the limit for one scan is {MAX_POINTS:,}.")
    return points


def _from_json(path: Path) -> Iterator[Point]:
    document = json.loads(read_text(path))
    if not isinstance(document, dict) or "markups" not in document:
        raise InputError(f"{path} is not a Slicer markups file: it has no 'markups'.")
    return points_from_markups(document, path)


def _from_table(path: Path) -> Iterator[Point]:
    records = read_table(path)
    for column in ("image", "seriesuid", "seriesinstanceuid", "patient_id"):
        if len({record.text(column) for record in records} - {""}) > 1:
            raise InputError(
                f"{path} lists points of several scans (column {column}). Keep this scan's rows, "
                "or score the table as a cohort, without naming a scan."
            )
    for record in records:
        if not record.placed:
            note_unplaced(record.name, path)
        elif point := record.point(record.name):
            yield point
        else:
            raise InputError(f"{record.where} has no position.")
