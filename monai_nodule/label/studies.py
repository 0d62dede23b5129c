"""The folder of scans that the server may read. Nothing is ever written into it."""

from __future__ import annotations

from pathlib import Path

from monai_nodule.scans.opening import ITK_ENDINGS, NIFTI_ENDINGS

SCAN_ENDINGS = (*NIFTI_ENDINGS, *ITK_ENDINGS, ".zip")


def find_studies(root: Path, image: str) -> list[Path]:
    """The scans that `image` can mean: a path below `root`, which as in MONAI Label may lack its ending."""
    try:
        paths = {(root / f"{image}{ending}").resolve() for ending in ("", *SCAN_ENDINGS)}
        found = sorted(path for path in paths if path.is_relative_to(root) and path.exists())
        # A scan often lies beside the zip file that it came from, and their common name means the scan.
        return [path for path in found if path.suffix != ".zip"] or found
    except (OSError, ValueError, RuntimeError):
        return []
