"""Notices by its density what is no nodule: plain lung, or solid tissue as wide as a mass or an organ."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Array, Bools, Floats, Vector
from monai_nodule.outline.measurements import box_of
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.scan import Scan

_STEP_MM, _WIDE_VOXELS, _NEAR_VOXELS = 2.0, 55, 25
_SOLID_HU = -500
_REGION_MM3 = 12_000  # a little under a ball of 30 mm
_REACH_MM = 4.5
_BURIED_FRACTION = 0.9
_SOFT_TISSUE_HU = -200
_FAINTEST_HU = 45  # the faintest of LIDC-IDRI's ground glass is about 75 HU denser than its lung
_FILLED_HU = 150  # soft tissue in a sixth of an outline raises its mean by this much

ON_AIR = (
    "lies on air or plain lung: it is no denser than what is around it. That excludes nothing. "
    "Check that the mask belongs to this scan, and its orientation."
)


def touches_bulk(scan: Scan, click: Vector) -> bool:
    """Whether the click lies in or on a soft-tissue region of 12 mL or more, or in a cavity of it."""
    grid = Grid.around(click, size=_WIDE_VOXELS, spacing=_STEP_MM)
    # Smoothing removes the vessels that would join everything to everything.
    solid = ndimage.uniform_filter(np.minimum(scan.sample(grid), 100), 3) > _SOLID_HU
    # A cavity closes only in the wide view; the region's volume is measured close by.
    close_by = (slice((_WIDE_VOXELS - _NEAR_VOXELS) // 2, (_WIDE_VOXELS + _NEAR_VOXELS) // 2),) * 3
    pieces, _ = ndimage.label(ndimage.binary_fill_holes(solid)[close_by])
    places = grid.lps_from_voxel(np.moveaxis(np.mgrid[close_by], 0, -1))
    near = pieces[np.linalg.norm(places - click, axis=-1) <= _REACH_MM]
    return bool(np.isin(pieces, near[near > 0]).sum() * _STEP_MM**3 >= _REGION_MM3)


def is_buried(hu: Floats, inside: Bools) -> bool:
    """Whether an outline has next to no lung around it, as a patch within a mass or an organ has none."""
    rim = ndimage.maximum_filter(inside, 5) & ~inside
    return bool(np.mean(hu[rim] > _SOFT_TISSUE_HU) > _BURIED_FRACTION)


def is_plain_lung(hu: Array, inside: Bools) -> bool:
    """Whether an outline holds air or lung that is no denser than what lies around it. Both arrays are one cube.

    Medians are compared, so that a vessel that crosses the outline doesn't count. The wall of a cyst does, and so
    does a nodule in the middle of a generous outline.
    """
    box = box_of(inside, 6)
    hu, inside = hu[box], inside[box]
    depth = ndimage.distance_transform_edt(inside)
    density = max(np.median(hu[part]) for part in (inside, inside & (depth < 1.8), depth > depth.max() / 2))
    if density > _SOLID_HU:
        return False
    around = hu[ndimage.maximum_filter(inside, 11) & ~ndimage.maximum_filter(inside, 3)]
    lung = around[around < _SOLID_HU]
    return bool(len(lung) and density < np.median(lung) + _FAINTEST_HU and hu[inside].mean() < lung.mean() + _FILLED_HU)
