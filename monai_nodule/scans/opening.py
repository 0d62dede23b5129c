"""Opens a scan in any supported format. Each format's library is imported only when it is needed."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from monai_nodule.errors import InputError, reading
from monai_nodule.scans.hounsfield import check_hounsfield
from monai_nodule.scans.metaimage import open_metaimage
from monai_nodule.scans.scan import Scan

NIFTI_ENDINGS = (".nii", ".nii.gz")
NRRD_ENDINGS = (".nrrd", ".nhdr")
ITK_ENDINGS = (*NRRD_ENDINGS, ".mha", ".mhd")


def open_scan(path: str | PathLike[str], *, series: str | None = None) -> Scan:
    """Opens a CT: a DICOM folder, that folder as a zip file or one file of the series; NIfTI, NRRD, MHA or MHD.

    `series` picks one of several DICOM series, by its number, its UID or its name in the list of choices.

        scan = open_scan("ct/")
    """
    scan = open_volume(path, series=series)
    check_hounsfield(scan)
    return scan


def open_volume(path: str | PathLike[str], *, series: str | None = None) -> Scan:
    """As `open_scan`, for values of any kind, such as a mask."""
    path = Path(path)
    with reading(path):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if path.is_file() and path.name.lower().endswith(NIFTI_ENDINGS):
            from monai_nodule.scans.nifti import open_nifti

            return open_nifti(path)
        if path.is_file() and path.name.lower().endswith(NRRD_ENDINGS):
            from monai_nodule.scans.itk_formats import open_nrrd

            return open_nrrd(path)
        if path.is_file() and path.name.lower().endswith(ITK_ENDINGS):
            return open_metaimage(path)
        from monai_nodule.scans.dicom_series import open_dicom

        return open_dicom(path, series)
