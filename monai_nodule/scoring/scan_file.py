"""A result's ways back to its scan, for pictures and DICOM results. Calling one gives the scan."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai_nodule.errors import InputError
from monai_nodule.scans.fingerprint import fingerprint
from monai_nodule.scans.opening import open_scan
from monai_nodule.scans.scan import FileVoxels, Scan


@dataclass(frozen=True)
class OpenScan:
    """The scan that the user opened. It is pickled as a reference to its files, and never with its voxels."""

    scan: Scan

    def __call__(self) -> Scan:
        """Return the scan, or raise `InputError` if it is no longer there as it was scored."""
        return self.scan

    def __reduce__(self) -> tuple[Any, ...]:
        return (OpenScan, (self.scan,)) if isinstance(self.scan.read, FileVoxels) else (LostScan, (self.scan.source,))


@dataclass(frozen=True)
class LostScan:
    """Stands for a scan that was only in memory when its result was pickled."""

    source: str

    def __call__(self) -> Scan:
        """Return the scan, or raise `InputError` if it is no longer there as it was scored."""
        raise InputError(f"{self.source} was a scan in memory, whose voxels a pickled result doesn't keep.")


@dataclass(frozen=True, slots=True)
class ScanFile:
    """A cohort's scan, which is closed after scoring and opened again unless its files' `state` has changed."""

    path: Path
    series: str | None
    state: str

    @classmethod
    def at(cls, path: Path, series: str | None) -> ScanFile:
        """Note the state that the files are in now."""
        return cls(path.absolute(), series, state_at(path))

    def __call__(self) -> Scan:
        """Return the scan, or raise `InputError` if it is no longer there as it was scored."""
        if state_at(self.path) != self.state:
            raise InputError(f"{self.path} has changed since it was scored. Score it again.")
        return open_scan(self.path, series=self.series)


def state_at(path: Path) -> str:
    """Empty for files that can't be listed; opening them says why."""
    try:
        return fingerprint(path)
    except InputError:
        return ""
