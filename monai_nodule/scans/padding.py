"""Finds the padding that stands for what lies outside a scan's field of view."""

from __future__ import annotations

from itertools import product

import numpy as np

from monai_nodule.arrays import Array, Bools, Floats, Ints
from monai_nodule.scans.scan import AIR_HU, Scan

_SURROUNDINGS_MM = 12.0
_NEAR_MM = 2.0
_ONLY_PADDING_HU, _AIR_HU, _LUNG_HU = -1500, -1000, -500
_FEWEST_VOXELS = 50
_LEAST_LUNG_SHARE = 0.03


def touches_padding(scan: Scan, points: Floats) -> bool:
    """Whether any of the LPS points `(N, 3)`, which lie in and around one nodule, falls on padding.

    Scanners and converters pad with any value, and seldom say which. But a field of view is convex, so from a
    padded voxel to one of the slices' corners, every voxel has exactly that value, which no real tissue does.
    """
    geometry = scan.geometry
    shape, steps = np.array(geometry.shape), np.linalg.norm(geometry.affine[:3, :3], axis=0)
    voxels = np.clip(np.rint(np.stack(geometry.voxel_from_lps(*points.T), axis=1)).astype(int), 0, shape - 1)
    margin = np.ceil(_SURROUNDINGS_MM / steps).astype(int)
    start, stop = np.maximum(voxels.min(axis=0) - margin, 0), voxels.max(axis=0) + 1 + margin
    i, j, k = map(slice, start, stop)
    block, at = scan.read((i, j, k)), tuple((voxels - start).T)
    if (block[at] < _ONLY_PADDING_HU).any():
        return True
    block, beyond = np.maximum(block, AIR_HU), np.ones(block.shape, bool)
    beyond[_around(voxels - start, np.ceil(_NEAR_MM / steps).astype(int))] = False
    for corner in product((0, -1), repeat=3):
        touched = (block[at] == block[corner]).any() and _plateau(block, corner)[at].any()
        if touched and _is_foreign(block[corner], block[beyond]):
            # Only now are the whole slices worth reading.
            slab = np.maximum(scan.read((slice(None), slice(None), k)), AIR_HU)
            if _plateau(slab, corner)[tuple((voxels - start * [0, 0, 1]).T)].any():
                return True
    return False


def _around(voxels: Ints, margin: Ints) -> tuple[slice, ...]:
    return tuple(map(slice, np.maximum(voxels.min(axis=0) - margin, 0), voxels.max(axis=0) + 1 + margin))


def _plateau(block: Array, corner: tuple[int, ...]) -> Bools:
    """The voxels from which all the way to a corner, in a box that isn't tiny, the block has one value."""
    turned = tuple(slice(None, None, -1 if end else 1) for end in corner)
    same = block[turned] == block[corner]
    for axis in range(3):
        same = np.logical_and.accumulate(same, axis)
    i, j, k = np.ix_(*(np.arange(1, count + 1) for count in same.shape))
    return (same & (i * j >= _FEWEST_VOXELS / k))[turned]


def _is_foreign(value: float, surroundings: Array) -> bool:
    """Whether a plateau is no part of the picture. In a drawing without noise, the lung and the wall are flat too."""
    lung = surroundings[(surroundings < _LUNG_HU) & (surroundings != value)]
    if len(lung) <= _LEAST_LUNG_SHARE * len(surroundings):
        return False
    return bool(value <= _AIR_HU or np.mean(lung == np.median(lung)) < 0.5)
