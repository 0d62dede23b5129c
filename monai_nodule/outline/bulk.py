"""Notices solid tissue that is too wide to be a nodule: a mass, or an organ, which looks the same from inside."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Bools, Floats

_SOLID_HU = -500
_BULK_MM3 = 12_000  # a little under a ball of 30 mm
_REACH_MM = 4.5
_BURIED_SHARE = 0.9
_SOFT_TISSUE_HU = -200


def touches_bulk(hu: Floats, spacing: float) -> bool:
    """Whether the cube's middle lies in or on such tissue, or in a cavity of it."""
    # Smoothing over 5 mm removes the vessels that would join everything to everything.
    solid = (ndimage.uniform_filter(np.minimum(hu, 100), round(5 / spacing)) > _SOLID_HU)[::2, ::2, ::2]
    pieces, _ = ndimage.label(ndimage.binary_fill_holes(solid))
    offsets = (np.indices(pieces.shape) * 2 - (len(hu) - 1) / 2) * spacing
    near = pieces[np.linalg.norm(offsets, axis=0) <= _REACH_MM]
    return bool(np.isin(pieces, near[near > 0]).sum() * (2 * spacing) ** 3 >= _BULK_MM3)


def is_buried(hu: Floats, inside: Bools) -> bool:
    """Whether an outline has next to no lung around it, as a patch within a mass or an organ has none."""
    rim = ndimage.maximum_filter(inside, 5) & ~inside
    return bool(np.mean(hu[rim] > _SOFT_TISSUE_HU) > _BURIED_SHARE)
