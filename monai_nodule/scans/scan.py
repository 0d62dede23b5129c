"""A volume in patient space that reads only the voxels that it is asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from monai_nodule.arrays import Array, Floats
from monai_nodule.errors import InputError
from monai_nodule.scans.exam import Exam
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.limits import check_shape
from monai_nodule.scans.resampling import interpolate
from monai_nodule.scans.stamp import Stamp

AIR_HU = -1024.0

Block = tuple[slice, slice, slice]
Reader = Callable[[Block], Array]


class FileVoxels:
    """Reads blocks of a scan on disk, and is pickled without any voxels.

    Args:
        reopen: makes a new reader after unpickling, on first use. It must pickle, and refuse files that have changed.
        read: the reader that is already open.
    """

    def __init__(self, reopen: Callable[[], Reader], read: Reader | None = None) -> None:
        self._reopen, self._read = reopen, read

    def __call__(self, block: Block) -> Array:
        """Return a block's values, indexed i, j, k."""
        self._read = self._read or self._reopen()
        return self._read(block)

    def __reduce__(self) -> tuple[Any, ...]:
        return FileVoxels, (self._reopen,)


def with_layers(voxels: Array, shape: tuple[int, ...]) -> Array:
    """Voxels whose first axis runs fastest, indexed i, j, k, and then by layer if `shape` has more than one."""
    return voxels.reshape(shape[:3] + (-1,) * (math.prod(shape[3:]) > 1), order="F")


@dataclass(frozen=True, eq=False)
class Scan:
    """A CT scan or a mask, from `open_scan` or `Scan.from_array`.

    It pickles: one from files as a reference to them, which refuses to read them once they have changed, and one
    from an array or from `in_memory` with its voxels.

    Attributes:
        geometry: where the voxels lie.
        read: gives the values of a block of voxels, indexed i, j, k.
        source: the file or folder, as the user named it.
        thickness: the slices' nominal thickness in mm, where the format records it.
        exam: the patient and the date, where the format records them.
        frames: each slice's DICOM file, and its frame in that file.
        warnings: doubts about how the file was read, which hold for every nodule in it.
        left_out: why a file that may be one of the slices couldn't be used.
    """

    geometry: Geometry
    read: Reader
    source: str = "array"
    thickness: float = 0.0
    exam: Exam = field(default_factory=Exam)
    frames: Sequence[tuple[Stamp, int]] = ()
    warnings: tuple[str, ...] = ()
    left_out: str | None = None

    @classmethod
    def from_array(cls, voxels: Array, *, affine_lps: Floats, source: str = "array") -> Scan:
        """Hounsfield units indexed i, j, k, and the 4 x 4 matrix from those indices to LPS."""
        check_shape(voxels.shape, source)
        voxels = voxels.reshape(voxels.shape[:3])
        return cls(Geometry.from_affine(affine_lps, voxels.shape), voxels.__getitem__, source)

    def in_memory(self) -> Scan:
        """The same scan, no longer in need of its files."""
        return replace(self, read=self.read((slice(None),) * 3).astype(np.float32, copy=False).__getitem__, frames=())

    def sample(self, grid: Grid, *, floor: float = AIR_HU) -> Floats:
        """The scan on `grid`, trilinearly. Values are raised to `floor` first, which also fills what lies outside."""
        return self.values_at(*grid.coordinates(), floor=floor)

    def values_at(self, *lps: Floats, floor: float = AIR_HU) -> Floats:
        """As `sample`, at coordinates l, p and s that broadcast to three axes."""
        indices = self.geometry.voxel_from_lps(*lps)
        covered = self.geometry.covers(indices)
        if not covered.any():
            return np.full(np.broadcast_shapes(*(x.shape for x in lps)), floor, np.float32)
        i, j, k = (
            slice(
                int(np.clip(np.floor(index.min()), 0, count - 1)), int(np.clip(np.ceil(index.max()), 0, count - 1)) + 1
            )
            for index, count in zip(indices, self.geometry.shape, strict=True)
        )
        block = np.maximum(self.read((i, j, k)), floor, dtype=np.float32)
        if not np.isfinite(block).all():
            raise InputError(f"{self.source} has voxels that are not numbers (NaN or infinite) near this point.")
        values = interpolate(block, [index - part.start for index, part in zip(indices, (i, j, k), strict=True)])
        return values if covered.all() else np.where(covered, values, np.float32(floor))

    def contains(self, points: Floats) -> bool:
        """Whether all LPS points `(..., 3)` lie within the scan."""
        return bool(self.geometry.covers(self.geometry.voxel_from_lps(*np.moveaxis(points, -1, 0))).all())

    def thickness_at(self, points: Floats) -> float:
        """The coarsest resolution among points `(N, 3)` in mm: slice thickness, slice spacing or pixel size."""
        geometry = self.geometry
        steps = np.diff(geometry.heights)[geometry.steps_across(points) & ~geometry.gaps]
        return float(max(self.thickness, steps.max(initial=0), np.linalg.norm(geometry.axes, axis=1).max()))

    def gap_at(self, points: Floats) -> str | None:
        """Words for the first run of missing slices among points `(N, 3)`, if there is one."""
        geometry = self.geometry
        for step in np.flatnonzero(geometry.gaps & geometry.steps_across(points)):
            axis = int(np.argmax(np.abs(geometry.normal)))
            low, high = sorted(geometry.origins[step : step + 2, axis])
            return f"a gap of {np.diff(geometry.heights)[step]:.1f} mm, from {'LPS'[axis]} {low:.1f} to {high:.1f}"
        return None
