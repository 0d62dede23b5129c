"""The folder of scans that the server may read. Nothing is ever written into it."""

from __future__ import annotations

from pathlib import Path

from monai_nodule.scans.dicom_folder import files_at
from monai_nodule.scans.opening import ITK_ENDINGS, NIFTI_ENDINGS
from monai_nodule.scans.stamp import state_of

_WHOLE_ENDINGS = (*NIFTI_ENDINGS, ".nrrd", ".mha")


def find_studies(root: Path, image: str) -> list[Path]:
    """The scans that `image` can mean: a path below `root`, which as in MONAI Label may lack its ending."""
    try:
        found = {(root / f"{image}{ending}").resolve() for ending in ("", *NIFTI_ENDINGS, *ITK_ENDINGS)}
        return sorted(path for path in found if path.is_relative_to(root) and path.exists())
    except (OSError, ValueError, RuntimeError):
        return []


def fingerprint(path: Path) -> tuple[object, ...]:
    """Changes when any file that the scan is read from changes."""
    files = [path] if path.is_file() and path.name.lower().endswith(_WHOLE_ENDINGS) else files_at(path)
    return str(path), *map(state_of, files)
