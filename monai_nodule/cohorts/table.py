"""A cohort table: a row for each nodule."""

from __future__ import annotations

import os
import unicodedata
from collections import defaultdict
from dataclasses import replace
from os import PathLike
from pathlib import Path

from monai_nodule.clinical.facts import UNKNOWN, UNSTATED
from monai_nodule.errors import InputError
from monai_nodule.points.markups import note_unplaced
from monai_nodule.points.table import Record, read_table
from monai_nodule.scans.opening import ITK_ENDINGS, NIFTI_ENDINGS
from monai_nodule.scoring.identity import with_one_patient_a_scan
from monai_nodule.scoring.mark import Mark

_SERIES_COLUMNS = ("seriesinstanceuid", "seriesuid")
_ENDINGS = (*NIFTI_ENDINGS, *ITK_ENDINGS, ".zip")
_ALREADY_IN_A_RESULT = ("name", "patient_id", "image")


def read_cohort(path: str | PathLike[str], *, images: str | PathLike[str] | None = None) -> list[Mark]:
    """The table's rows, in order. A bad row becomes a mark with a `problem`, so that it stops no other.

    A table that names its scans by series UID, as LUNA's do, finds them below `images`, or else below its own folder.

        marks = read_cohort("cohort.csv")
    """
    return [mark for mark, _ in read_rows(Path(path), images)]


def read_rows(path: Path, images: str | PathLike[str] | None = None) -> list[tuple[Mark, Record]]:
    """Each row's mark, and its other cells."""
    records = read_table(path)
    if not records:
        raise InputError(f"{path} has no rows.")
    folder = Path(images or path.parent)
    if "image" not in records[0].cells and set(_SERIES_COLUMNS) & set(records[0].cells):
        records = _with_images(records, folder)
    if "image" not in records[0].cells:
        raise InputError(f"{path} has no column 'image'. To score a list of points, name the scan before it.")
    rows = []
    for number, record in enumerate(records, 1):
        if record.placed:
            rows.append((_mark(record, record.name or str(number), folder), record))
        else:
            note_unplaced(record.name, path)
    return list(zip(with_one_patient_a_scan([mark for mark, _ in rows]), (record for _, record in rows), strict=True))


def _with_images(records: list[Record], folder: Path) -> list[Record]:
    """A scan is the file or folder that is named after its series."""
    wanted, found = {record.text(*_SERIES_COLUMNS) for record in records}, defaultdict(list)
    for parent, folders, files in os.walk(folder):
        volumes = [(name, name[: -len(end)]) for name in files for end in _ENDINGS if name.lower().endswith(end)]
        for name, series in [*volumes, *((name, name) for name in folders)]:
            found[series].append(Path(parent, name).relative_to(folder).as_posix())
        folders[:] = [name for name in folders if name not in wanted]
    if not wanted & set(found):
        raise InputError(
            f"No scan below {folder} is named after a series of the table. Name their folder with --images."
        )
    for series in wanted:
        if len(found[series]) > 1:
            raise InputError(
                f"Several scans below {folder} are named after one series: {', '.join(found[series][:2])}."
            )
    pairs = ((record, record.text(*_SERIES_COLUMNS)) for record in records)
    return [replace(record, cells=record.cells | {"image": (found[uid] or [uid])[0]}) for record, uid in pairs]


def _mark(record: Record, name: str, folder: Path) -> Mark:
    image, mask = record.text("image"), record.text("mask")
    point, facts, problem = None, UNSTATED, None
    try:
        point, facts = record.point(name), record.facts()
        if not image:
            raise InputError(f"{record.where} names no image.")
        if not point and not mask:
            raise InputError(f"{record.where} has neither a position nor a mask.")
    except InputError as error:
        problem = str(error)
    # A look-up that failed leaves #N/A in many rows, which are not one patient.
    patient_id = unicodedata.normalize("NFC", record.text("patient_id", "patientid"))
    return Mark(
        name=name,
        image=image,
        path=_resolve(image, folder),
        series=record.text("series") or None,
        patient_id=None if patient_id.lower() in UNKNOWN else patient_id,
        point=point,
        mask=_resolve(mask, folder) if mask else None,
        facts=facts,
        problem=problem,
        columns=_other_columns(record),
    )


def _other_columns(record: Record) -> dict[str, str]:
    """The cells that a result doesn't repeat anyway, under the header's own spelling."""
    position = [axis for frame in ("lps", "ras") if all(axis in record.cells for axis in frame) for axis in frame]
    repeated = {*_ALREADY_IN_A_RESULT, *position}
    return {title: str(record.cells[name]) for name, title in record.titles.items() if name not in repeated}


def _resolve(cell: str, folder: Path) -> Path:
    """Relative to the table, with either kind of slash."""
    return folder / cell.replace("\\", "/")
