"""The result as a folder: `scores.json`, `scores.csv` and `outlines/`."""

from __future__ import annotations

import gzip
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_nodule.errors import InputError
from monai_nodule.files import write_bytes, write_json
from monai_nodule.reports.spreadsheet import as_csv
from monai_nodule.scans.nifti import nifti_bytes
from monai_nodule.scoring.result import Result

_OUTLINES = "outlines/[0-9]*.nii.gz"
_TABLES = ("scores.csv", "scores.json")


def check_free(folder: Path, *, overwrite: bool) -> None:
    """Called before scoring too, so that no run is wasted."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Can't write results into {folder}: {existing} is not a folder that can be written to.")
    if not overwrite and _result_files(folder):
        raise InputError(f"{folder} already holds results. Choose another folder, or add --overwrite.")


def save_result(result: Result, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Result:
    """Writes the result, and returns it with each outline's path. Outlines are named by row, never by name.

    Everything is written aside first, so a full disk leaves the folder as it was.
    """
    folder = Path(folder)
    check_free(folder, overwrite=overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as name:
        aside, nodules = Path(name), []
        for number, nodule in enumerate(result.nodules, 1):
            path = f"outlines/{number}.nii.gz"
            if nodule.mask:
                content = nifti_bytes(nodule.mask.voxels.astype(np.uint8), nodule.mask.affine_lps)
                write_bytes(aside / path, gzip.compress(content, mtime=0))
            nodules.append(replace(nodule, outline=path if nodule.mask else None))
        result = replace(result, nodules=nodules)
        write_bytes(aside / "scores.csv", as_csv(result))
        write_json(aside / "scores.json", result.to_dict())

        # scores.json goes first and comes last, so it never stands beside another run's files.
        for path_before in reversed(_result_files(folder)):
            path_before.unlink()
        for written in _result_files(aside):
            target = folder / written.relative_to(aside)
            target.parent.mkdir(exist_ok=True)
            written.replace(target)
    return result


def _result_files(folder: Path) -> list[Path]:
    outlines = [path for path in folder.glob(_OUTLINES) if path.name.removesuffix(".nii.gz").isdigit()]
    return outlines + [folder / name for name in _TABLES if (folder / name).exists()]
