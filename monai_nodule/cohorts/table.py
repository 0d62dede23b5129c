"""A cohort table: a row for each nodule."""

from __future__ import annotations

import unicodedata
from os import PathLike
from pathlib import Path

from monai_nodule.errors import InputError
from monai_nodule.points.markups import note_unplaced
from monai_nodule.points.table import Record, read_table
from monai_nodule.scoring.mark import Mark


def read_cohort(path: str | PathLike[str]) -> list[Mark]:
    """The table's rows, in order. A bad row becomes a mark with a `problem`, so that it stops no other.

    marks = read_cohort("cohort.csv")
    """
    return [mark for mark, _ in read_rows(Path(path))]


def read_rows(path: Path) -> list[tuple[Mark, Record]]:
    """Each row's mark, and its other cells."""
    records = read_table(path)
    if not records:
        raise InputError(f"{path} has no rows.")
    if "image" not in records[0].cells:
        raise InputError(f"{path} has no column 'image'. To score a list of points, name the scan before it.")
    rows = []
    for number, record in enumerate(records, 1):
        if record.placed:
            rows.append((_mark(record, record.name or str(number), path.parent), record))
        else:
            note_unplaced(record.name, path)
    return rows


def _mark(record: Record, name: str, folder: Path) -> Mark:
    image, mask = record.text("image"), record.text("mask")
    point, problem = None, None
    try:
        point = record.point(name)
        if not image:
            raise InputError(f"{record.where} names no image.")
        if not point and not mask:
            raise InputError(f"{record.where} has neither a position nor a mask.")
    except InputError as error:
        problem = str(error)
    return Mark(
        name=name,
        image=image,
        path=_resolve(image, folder),
        series=record.text("series") or None,
        patient_id=unicodedata.normalize("NFC", record.text("patient_id", "patientid")) or None,
        point=point,
        mask=_resolve(mask, folder) if mask else None,
        problem=problem,
    )


def _resolve(cell: str, folder: Path) -> Path:
    """Relative to the table, with either kind of slash."""
    return folder / cell.replace("\\", "/")
