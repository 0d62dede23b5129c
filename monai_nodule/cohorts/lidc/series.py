"""One annotated series as rows of a cohort table, with its masks."""

from __future__ import annotations

import gzip
import os
import re
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from monai_nodule.cohorts.lidc.annotations import CHARACTERISTICS, read_annotations
from monai_nodule.cohorts.lidc.ledger import Ledger
from monai_nodule.cohorts.lidc.outlines import Drawn, consensus, nodules_of
from monai_nodule.errors import InputError
from monai_nodule.files import remove_files
from monai_nodule.scans.dicom_frames import Frame
from monai_nodule.scans.dicom_series import scan_of
from monai_nodule.scans.nifti import nifti_bytes


def rows_of_series(frames: list[Frame], uid: str, annotations: Path, ledger: Ledger) -> list[dict[str, Any]]:
    """Nodules are numbered from the feet up."""
    folder, kept = frames[0].stamp.path.parent, _one_at_each_position(frames)
    if not re.fullmatch(r"\d[\d.]*", uid):
        raise InputError("the series has no usable UID")
    scan = scan_of(kept, folder)
    if not scan.exam.patient_id:
        raise InputError("the series has no patient ID")
    outlines = [Drawn.on(scan.geometry, annotation) for annotation in read_annotations(annotations)]
    if len(kept) < len(frames):
        folder = _copy_of(kept, f"scans/{uid}", ledger)
    shared = {"patient_id": scan.exam.patient_id, "image": _relative(folder, ledger.folder), "series": uid}
    spacings = np.linalg.norm(scan.geometry.axes[0]), np.median(np.diff(scan.geometry.heights))
    rows = []
    for number, readings in enumerate(nodules_of(outlines, scan.thickness or float(spacings[1])), 1):
        mask, affine = consensus(readings)
        path = f"masks/{uid}/{number}.nii.gz" if mask.any() else None
        if path:
            ledger.write(path, gzip.compress(nifti_bytes(mask.astype(np.uint8), affine), 6, mtime=0))
        centre = scan.geometry.lps_from_voxel(np.mean([outline.points.mean(axis=0) for outline in readings], axis=0))
        rated = {
            name: [mark for o in readings if (mark := o.annotation.characteristics.get(name))]
            for name in CHARACTERISTICS
        }
        rows.append(
            {
                "name": f"{re.sub('^LIDC-IDRI-', '', scan.exam.patient_id)}-{number}",
                **shared,
                "mask": path,
                **dict(zip("lps", np.round(centre, 2).tolist(), strict=True)),
                "ratings": " ".join(str(outline.annotation.malignancy) for outline in readings),
                **{name: round(fmean(marks), 2) if marks else None for name, marks in rated.items()},
                "diameter_mm": round(fmean(outline.diameter_mm for outline in readings), 2),
                "volume_mm3": round(fmean(outline.volume_mm3 for outline in readings), 2),
                "scan_pixel_spacing": round(float(spacings[0]), 2),
                "scan_slice_spacing": round(float(spacings[1]), 2),
            }
        )
    return rows


def _one_at_each_position(frames: list[Frame]) -> list[Frame]:
    """A few of the archive's series have two slices at one position. The lower instance number counts."""
    kept: dict[float, Frame] = {}
    for frame in frames:
        first = kept.setdefault(height := round(frame.position[2], 2), frame)
        if first is not frame:
            kept[height] = min(first, frame, key=_instance_number)
    return list(kept.values())


def _instance_number(frame: Frame) -> int:
    return int(frame.header.get("InstanceNumber", 0))


def _copy_of(frames: list[Frame], name: str, ledger: Ledger) -> Path:
    """Scoring refuses a series with such slices, so it gets one without them."""
    copies = {f"{name}/{frame.stamp.path.name}": frame.stamp.path for frame in frames}
    others = {f"{name}/{path.name}" for path in (ledger.folder / name).glob("*")} - copies.keys()
    remove_files(ledger.folder, filter(ledger.owns, others))
    for copy, source in copies.items():
        ledger.write(copy, source.read_bytes())
    return ledger.folder / name


def _relative(path: Path, start: Path) -> str:
    path, start = path.resolve(), start.resolve()
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()
