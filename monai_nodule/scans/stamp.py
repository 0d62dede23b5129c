"""Notices a file that changes between opening a scan and reading its voxels."""

from __future__ import annotations

from pathlib import Path

from monai_nodule.errors import InputError


def state_of(path: Path) -> tuple[int, ...]:
    """Changes with the file's content. Unlike the time of modification, a copy can't carry the time of change over."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Stamp:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._state = state_of(self.path)

    def check(self) -> None:
        if state_of(self.path) != self._state:
            raise InputError(f"{self.path} has changed since the scan was opened. Open the scan again.")
