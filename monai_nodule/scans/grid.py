"""The lattice that every model sees."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from monai_nodule.arrays import Floats, Vector, vector


@dataclass(frozen=True)
class Grid:
    """A cube of `size` voxels a side along L, P and S, whose first voxel is centred on `origin`."""

    origin: Vector
    size: int
    spacing: float

    @classmethod
    def around(cls, centre: ArrayLike, *, size: int = 50, spacing: float = 1.0) -> Grid:
        """The grid whose middle is nearest to `centre`, with voxel centres on whole multiples of `spacing`."""
        # The nudge keeps a point typed in whole millimetres off the boundary between two grids.
        first = np.floor(np.asarray(centre) / spacing - (size - 1) / 2 + 0.501)
        return cls(vector(first * spacing), size, spacing)

    @property
    def affine(self) -> Floats:
        """The 4 x 4 matrix from voxel indices to LPS mm."""
        affine = np.diag([self.spacing] * 3 + [1.0])
        affine[:3, 3] = self.origin
        return affine

    def coordinates(self) -> tuple[Floats, ...]:
        """L, P and S of the voxels, as three arrays that broadcast."""
        return np.ix_(*(start + np.arange(self.size) * self.spacing for start in self.origin))  # type: ignore[return-value]

    def lps_from_voxel(self, voxels: ArrayLike) -> Floats:
        """Return the LPS positions `(..., 3)`, in mm, of fractional indices `(..., 3)`."""
        return np.asarray(self.origin) + np.asarray(voxels) * self.spacing

    def voxel_from_lps(self, lps: ArrayLike) -> Floats:
        """Return the fractional indices `(..., 3)` of LPS positions `(..., 3)`."""
        return (np.asarray(lps) - np.asarray(self.origin)) / self.spacing
