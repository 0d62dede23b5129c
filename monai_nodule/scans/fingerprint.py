"""Recognises a scan's files on disk."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from monai_nodule.errors import reading
from monai_nodule.scans.folders import ITK_ENDINGS, NIFTI_ENDINGS, files_at
from monai_nodule.scans.stamp import state_of

_WHOLE_ENDINGS = (*NIFTI_ENDINGS, ".nrrd", ".mha", ".zip")
_LONGEST_HEADER = 2**22


def fingerprint(path: Path) -> str:
    """Changes when any file that the scan is read from changes."""
    with reading(path):
        if not path.exists():
            files = []
        elif path.is_file() and path.name.lower().endswith(_WHOLE_ENDINGS):
            files = [path]
        elif path.is_file() and path.name.lower().endswith(ITK_ENDINGS):
            files = [path, *_named_by(path)]
        else:
            files = files_at(path)
        return hashlib.sha256(repr([str(path.absolute()), *map(state_of, files)]).encode()).hexdigest()


def _named_by(header: Path) -> list[Path]:
    """The file that holds a header's voxels; if it names several, all files beside it."""
    with header.open("rb") as file:
        match = re.search(rb"(?im)^(?:ElementDataFile|data ?file)\s*[=:]\s*(.+?)\s*$", file.read(_LONGEST_HEADER))
    named = header.parent / os.fsdecode(match[1]) if match else header
    return [named] if named.is_file() else files_at(header)
