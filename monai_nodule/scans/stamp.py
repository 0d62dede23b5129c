"""Notices a file that changes between opening a scan and reading its voxels."""

from __future__ import annotations

from pathlib import Path

from monai_nodule.errors import InputError


class Stamp:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._state = self._read_state()

    def _read_state(self) -> tuple[int, int, int]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def check(self) -> None:
        if self._read_state() != self._state:
            raise InputError(f"{self.path} has changed since the scan was opened. Open the scan again.")
