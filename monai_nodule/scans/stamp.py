"""Notices a file that changes between opening a scan and reading its voxels."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

from monai_nodule.errors import InputError


def state_of(path: Path) -> tuple[int, ...]:
    """Changes with the file's content. Unlike the time of modification, a copy can't carry the time of change over."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Stamp:
    """A file, and the state that it was in when the scan was opened. As text, it is the file's name for messages."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._state = state_of(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def check(self) -> None:
        """Refuses a file that has changed."""
        if state_of(self.path) != self._state:
            raise InputError(f"{self.path} has changed since the scan was opened. Open the scan again.")

    def open(self) -> BinaryIO:
        """Opens the file for reading, unless it has changed."""
        self.check()
        return self.path.open("rb")
