"""Reads points from any supported file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice
from os import PathLike
from pathlib import Path

from monai_nodule.errors import InputError, reading
from monai_nodule.points.detections import points_from_boxes, points_from_grand_challenge
from monai_nodule.points.fcsv import points_from_fcsv
from monai_nodule.points.markups import note_unplaced, points_from_markups
from monai_nodule.points.point import MAX_POINTS, Point
from monai_nodule.points.table import read_table
from monai_nodule.points.text import read_text
from monai_nodule.scans.opening import ITK_ENDINGS, NIFTI_ENDINGS

MAX_POINT_BYTES = 2**23


def read_points(path: str | PathLike[str]) -> list[Point]:
    """The placed points of a JSON file, a `.fcsv` file, a table or an `.xlsx` workbook, in order.

    points = read_points("F.mrk.json")
    """
    path = Path(path)
    with reading(path):
        _refuse_other_kinds(path)
        if path.stat().st_size > MAX_POINT_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_POINT_BYTES // 2**20} MB for one scan's points.")
        if path.suffix.lower() == ".json":
            found = _from_json(path)
        elif path.suffix.lower() == ".fcsv":
            found = points_from_fcsv(path)
        else:
            found = _from_table(path)
        points = list(islice(found, MAX_POINTS + 1))
    if not points:
        raise InputError(f"{path} holds no placed point.")
    if len(points) > MAX_POINTS:
        raise InputError(f"{path} holds more points than the limit for one scan, {MAX_POINTS:,}.")
    return points


def _refuse_other_kinds(path: Path) -> None:
    """Says what to do with a file that marks nodules in another way."""
    name = path.name.lower()
    if name.endswith(".acsv"):
        raise InputError(f"{path} is an annotation of Slicer 4. Load it in Slicer, and save it as .mrk.json.")
    with path.open("rb") as file:
        is_dicom = file.read(132)[128:] == b"DICM" or name.endswith(".dcm")
    if is_dicom or name.endswith((*NIFTI_ENDINGS, *ITK_ENDINGS)):
        raise InputError(
            f"{path} is {'a DICOM file' if is_dicom else 'an image or a mask'}, not a list of points. "
            "A mask goes, as NIfTI, NRRD or MHA, into a cohort table with the columns image and mask."
        )


def _from_json(path: Path) -> Iterator[Point]:
    document = json.loads(read_text(path))
    if isinstance(document, dict) and "markups" in document:
        return points_from_markups(document, path)
    if isinstance(document, dict) and document.get("type") == "Multiple points":
        return points_from_grand_challenge(document)
    if isinstance(document, list) and all(isinstance(entry, dict) and "box" in entry for entry in document):
        return points_from_boxes(document, path)
    raise InputError(f"{path} is not a Slicer markups file, LUNA25's nodule-locations.json or MONAI's detection boxes.")


def _from_table(path: Path) -> Iterator[Point]:
    records = read_table(path, most=MAX_POINTS)
    for column in ("image", "seriesuid", "seriesinstanceuid", "patient_id", "patientid"):
        if len({record.text(column) for record in records} - {""}) > 1:
            raise InputError(
                f"{path} lists points of several scans (column {column}). Keep this scan's rows, "
                "or score the table as a cohort, without naming a scan."
            )
    for record in records:
        if not record.placed:
            note_unplaced(record.name, path)
        elif point := record.point(record.name, record.facts()):
            yield point
        else:
            raise InputError(f"{record.where} has no position.")
