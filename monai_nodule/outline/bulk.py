"""Notices solid tissue that is too wide to be a nodule: a mass, or an organ, which looks the same from inside."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Bools, Floats, Vector
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.scan import Scan

_STEP_MM, _WIDE_VOXELS, _NEAR_VOXELS = 2.0, 55, 25
_SOLID_HU = -500
_BULK_MM3 = 12_000  # a little under a ball of 30 mm
_REACH_MM = 4.5
_BURIED_SHARE = 0.9
_SOFT_TISSUE_HU = -200


def touches_bulk(scan: Scan, click: Vector) -> bool:
    """Whether the click lies in or on such tissue, or in a cavity of it."""
    grid = Grid.around(click, size=_WIDE_VOXELS, spacing=_STEP_MM)
    # Smoothing removes the vessels that would join everything to everything.
    solid = ndimage.uniform_filter(np.minimum(scan.sample(grid), 100), 3) > _SOLID_HU
    # A cavity closes only in the wide view; what is bulky is judged close by.
    close_by = (slice((_WIDE_VOXELS - _NEAR_VOXELS) // 2, (_WIDE_VOXELS + _NEAR_VOXELS) // 2),) * 3
    pieces, _ = ndimage.label(ndimage.binary_fill_holes(solid)[close_by])
    places = grid.lps_from_voxel(np.moveaxis(np.mgrid[close_by], 0, -1))
    near = pieces[np.linalg.norm(places - click, axis=-1) <= _REACH_MM]
    return bool(np.isin(pieces, near[near > 0]).sum() * _STEP_MM**3 >= _BULK_MM3)


def is_buried(hu: Floats, inside: Bools) -> bool:
    """Whether an outline has next to no lung around it, as a patch within a mass or an organ has none."""
    rim = ndimage.maximum_filter(inside, 5) & ~inside
    return bool(np.mean(hu[rim] > _SOFT_TISSUE_HU) > _BURIED_SHARE)
