"""Opens a scan in any supported format. Each format's library is imported only when it is needed."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from monai_nodule.errors import InputError, reading
from monai_nodule.scans.fingerprint import fingerprint
from monai_nodule.scans.folders import ITK_ENDINGS, NIFTI_ENDINGS, NRRD_ENDINGS
from monai_nodule.scans.hounsfield import check_hounsfield
from monai_nodule.scans.metaimage import open_metaimage
from monai_nodule.scans.scan import FileVoxels, Reader, Scan

__all__ = ["ITK_ENDINGS", "NIFTI_ENDINGS", "NRRD_ENDINGS", "open_scan", "open_volume"]

_SCANNER_MATRICES = (512, 768, 1024, 2048)


def open_scan(path: str | PathLike[str], *, series: str | None = None) -> Scan:
    """Opens a CT: a DICOM folder, that folder as a zip file or one file of the series; NIfTI, NRRD, MHA or MHD.

    `series` picks one of several DICOM series, by its number, its UID or its name in the list of choices.

        scan = open_scan("ct/")
    """
    scan = open_volume(path, series=series)
    check_hounsfield(scan)
    _check_spacing(scan)
    return scan


def open_volume(path: str | PathLike[str], *, series: str | None = None, layered: bool = False) -> Scan:
    """As `open_scan`, for values of any kind. A `layered` mask gives blocks with a fourth axis, if it has one."""
    path = Path(path)
    with reading(path):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not (path.is_file() and path.name.lower().endswith((*NIFTI_ENDINGS, *ITK_ENDINGS))):
            from monai_nodule.scans.dicom_series import open_dicom

            return open_dicom(path, series)
        reopen = partial(_reopen, path.absolute(), fingerprint(path), layered)
        scan = _open_file(path, layered)
        return replace(scan, read=FileVoxels(reopen, scan.read))


def _open_file(path: Path, layered: bool) -> Scan:
    if path.name.lower().endswith(NIFTI_ENDINGS):
        from monai_nodule.scans.nifti import open_nifti

        return open_nifti(path, layered=layered)
    if path.name.lower().endswith(NRRD_ENDINGS):
        from monai_nodule.scans.itk_formats import open_nrrd

        return open_nrrd(path, layered=layered)
    return open_metaimage(path, layered=layered)


def _reopen(path: Path, state: str, layered: bool) -> Reader:
    """The state is checked last, so that a file that is replaced while it is being read is refused too."""
    with reading(path):
        scan = _open_file(path, layered)
    if fingerprint(path) != state:
        raise InputError(f"{path} has changed since the scan was opened. Open the scan again.")
    return scan.read


def _check_spacing(scan: Scan) -> None:
    """Refuses a scanner's own matrix with the geometry that libraries give to a bare array."""
    geometry = scan.geometry
    steps, origin = np.abs(geometry.affine[:3, :3]), geometry.origins[0]
    bare = np.array_equal(np.sort(steps, axis=0), [[0] * 3, [0] * 3, [1] * 3]) and not origin.any()
    if bare and (side := next((side for side in _SCANNER_MATRICES if geometry.shape.count(side) > 1), None)):
        raise InputError(
            f"{scan.source} has lost its spacing: it has a scanner's {side} x {side} pixels, but a spacing of exactly "
            "1 mm and the origin 0, as an array that was saved without its geometry has. Use the original CT."
        )
