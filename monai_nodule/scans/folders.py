"""Lists the files that may belong to a scan."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from monai_nodule.errors import InputError
from monai_nodule.scans.limits import MAX_FILES

NIFTI_ENDINGS = (".nii", ".nii.gz")
NRRD_ENDINGS = (".nrrd", ".nhdr")
ITK_ENDINGS = (*NRRD_ENDINGS, ".mha", ".mhd")


def is_zip(path: Path) -> bool:
    """Whether `path` is a file that is named as a zip archive."""
    return path.suffix.lower() == ".zip" and path.is_file()


def files_at(path: Path) -> list[Path]:
    """All files below a folder, or those beside a file."""

    def walk() -> Iterator[Path]:
        for folder, folders, names in os.walk(path if path.is_dir() else path.parent):
            folders[:] = sorted(name for name in folders if path.is_dir() and not name.startswith("."))
            yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))

    files = list(islice(walk(), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise InputError(f"{path} lies among more than {MAX_FILES:,} files. Name the folder of one series.")
    return [file for file in files if file.is_file()]
