"""A few parallel slices through a cube, which is what both models look at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Array, Floats
from monai_nodule.scans.resampling import linear_weights

PIXEL_MM = 0.7  # the papers count in scanner pixels; this is LIDC-IDRI's median
AXIAL = 2
WINDOW_HU = (-1000.0, 600.0)  # wide enough to tell calcium from soft tissue


def windowed(hu: Array, window: Sequence[float] = WINDOW_HU) -> Floats:
    """Clip to the window's two HU values, and map it to 0 to 1."""
    low, high = map(float, window)
    return ((np.clip(hu, low, high) - low) / (high - low)).astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class Plane:
    """Slices across `axis` of a cube, or, with `turn`, of the cube turned about its middle."""

    axis: int = AXIAL
    turn: Floats | None = None

    def of_voxels(self, voxels: Array, size: int) -> Floats:
        """Indices `(N, 3)` of the cube as the slab's: across the slices, then along their rows and columns."""
        if self.turn is not None:
            voxels = (voxels - (size - 1) / 2) @ self.turn + (size - 1) / 2
        return voxels[:, [self.axis, *(axis for axis in range(3) if axis != self.axis)]]

    def slab(self, hu: Array, middle: float, count: int, spacing: float) -> Floats:
        """`count` slices 1 mm apart around the index `middle`, as `(count, S, S)`."""
        across = middle + (np.arange(count) - (count - 1) / 2) / spacing
        if self.turn is None:
            return np.tensordot(linear_weights(across, len(hu)), hu, (1, self.axis))
        centre = (len(hu) - 1) / 2
        steps = np.arange(len(hu)) - centre
        directions = self.turn[:, [self.axis, *(axis for axis in range(3) if axis != self.axis)]]
        a, b, c = np.ix_(across - centre, steps, steps)
        places = [u * a + centre + v * b + w * c for u, v, w in directions]
        slab: Floats = ndimage.map_coordinates(hu, places, np.float32, order=1, mode="mirror")
        return slab
