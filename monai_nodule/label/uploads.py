"""Saves what a client sent, under names of the server's choosing."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from monai_nodule.errors import InputError
from monai_nodule.label.studies import SCAN_ENDINGS
from monai_nodule.scans.opening import ITK_ENDINGS, NRRD_ENDINGS

Upload = tuple[str, BinaryIO]

_CHUNK = 2**20
_NRRD_ELSEWHERE = re.compile(rb"data\s*file\s*:", re.IGNORECASE)
_META_DATA = re.compile(rb"ElementDataFile([^\n]*)")
_META_HERE = re.compile(rb" *= *LOCAL\s*", re.IGNORECASE)


def save_uploads(uploads: Sequence[Upload], folder: Path) -> tuple[Path, str]:
    """Saves one volume or zip file, or the files of a DICOM series. Returns what to open, and the content's digest."""
    digest, path = hashlib.sha256(), folder
    for number, (name, stream) in enumerate(uploads):
        ending = next((ending for ending in SCAN_ENDINGS if name.lower().endswith(ending)), "")
        if ending and len(uploads) > 1:
            raise InputError("Send one .nii, .nii.gz, .nrrd, .mha or .zip file, or the files of one DICOM series.")
        target = folder / f"upload{number or ''}{ending}"
        with target.open("wb") as file:
            chunk = stream.read(_CHUNK)
            if ending in ITK_ENDINGS:
                _check_self_contained(chunk, ending)
            while chunk:
                digest.update(chunk)
                file.write(chunk)
                chunk = stream.read(_CHUNK)
        digest.update(f"{target.name} {target.stat().st_size}".encode())
        path = target if len(uploads) == 1 else folder
    return path, digest.hexdigest()


def _check_self_contained(head: bytes, ending: str) -> None:
    """These headers can name any other file as their voxels, which an upload must not."""
    if ending in NRRD_ENDINGS:
        contained = bool(re.search(rb"\n\r?\n", head)) and not _NRRD_ELSEWHERE.search(head)
    else:
        contained = bool(lines := _META_DATA.findall(head)) and all(_META_HERE.fullmatch(line) for line in lines)
    if not contained:
        raise InputError("The upload doesn't hold its own voxels. Send one whole .nii, .nii.gz, .nrrd or .mha file.")
