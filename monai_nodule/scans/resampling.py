"""Trilinear interpolation."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Floats


def linear_weights(positions: Floats, count: int) -> Floats:
    """The matrix `(len(positions), count)` that reads `count` samples at fractional indices, holding the ends."""
    inside = np.clip(positions, 0, count - 1)
    return np.maximum(1 - np.abs(inside[:, None] - np.arange(count)), 0).astype(np.float32)


def interpolate(block: Floats, indices: list[Floats]) -> Floats:
    """`block` at three arrays of fractional indices that broadcast to a 3D grid, holding the edges."""
    grid_axes = [int(np.argmax(index.shape)) for index in indices]
    if sorted(grid_axes) != [0, 1, 2] or any(index.size != max(index.shape) for index in indices):
        sampled: Floats = ndimage.map_coordinates(block, np.broadcast_arrays(*indices), order=1, mode="nearest")
        return sampled
    # The grid is parallel to the block, so three small matrix products do the job ten times faster.
    for index in indices:
        block = np.tensordot(block, linear_weights(index.ravel(), len(block)), (0, 1))
    return np.ascontiguousarray(block.transpose(np.argsort(grid_axes)))
