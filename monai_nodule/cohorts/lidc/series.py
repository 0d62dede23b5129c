"""One annotated series as rows of a cohort table, with its masks."""

from __future__ import annotations

import gzip
import os
import re
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from monai_nodule.cohorts.lidc.annotations import CHARACTERISTICS, read_annotations
from monai_nodule.cohorts.lidc.outlines import Drawn, consensus, nodules_of
from monai_nodule.errors import InputError
from monai_nodule.files import write_bytes
from monai_nodule.scans.dicom_frames import Frame
from monai_nodule.scans.dicom_series import scan_of
from monai_nodule.scans.nifti import nifti_bytes


def rows_of_series(frames: list[Frame], uid: str, annotations: Path, out: Path) -> list[dict[str, Any]]:
    """Nodules are numbered from the feet up."""
    folder, kept = frames[0].stamp.path.parent, _one_at_each_position(frames)
    scan = scan_of(kept, folder)
    if not scan.exam.patient_id:
        raise InputError("the series has no patient ID")
    outlines = [Drawn.on(scan.geometry, annotation) for annotation in read_annotations(annotations)]
    if len(kept) < len(frames):
        folder = _copy_of(kept, out / "scans" / uid)
    shared = {"patient_id": scan.exam.patient_id, "image": _relative(folder, out), "series": uid}
    spacings = np.linalg.norm(scan.geometry.axes[0]), np.median(np.diff(scan.geometry.heights))
    rows = []
    for number, own in enumerate(nodules_of(outlines, scan.thickness or float(spacings[1])), 1):
        mask, affine = consensus(own)
        path = f"masks/{uid}/{number}.nii.gz" if mask.any() else None
        if path:
            write_bytes(out / path, gzip.compress(nifti_bytes(mask.astype(np.uint8), affine), 6, mtime=0))
        centre = scan.geometry.lps_from_voxel(np.mean([outline.points.mean(axis=0) for outline in own], axis=0))
        rated = {
            name: [mark for o in own if (mark := o.annotation.characteristics.get(name))] for name in CHARACTERISTICS
        }
        rows.append(
            {
                "name": f"{re.sub('^LIDC-IDRI-', '', scan.exam.patient_id)}-{number}",
                **shared,
                "mask": path,
                **dict(zip("lps", np.round(centre, 2).tolist(), strict=True)),
                "ratings": " ".join(str(outline.annotation.malignancy) for outline in own),
                **{name: round(fmean(marks), 2) if marks else None for name, marks in rated.items()},
                "diameter_mm": round(fmean(outline.diameter_mm for outline in own), 2),
                "volume_mm3": round(fmean(outline.volume_mm3 for outline in own), 2),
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


def _copy_of(frames: list[Frame], folder: Path) -> Path:
    """Scoring refuses a series with such slices, so it gets one without them."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for frame in frames:
        shutil.copyfile(frame.stamp.path, folder / frame.stamp.path.name)
    return folder


def _relative(path: Path, start: Path) -> str:
    path, start = path.resolve(), start.resolve()
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()
