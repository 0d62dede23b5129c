"""An outline as the figures that guidelines ask for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import vector
from monai_nodule.clinical.finding import SMALLEST_CORE_MM
from monai_nodule.outline.outline import Outline
from monai_nodule.outline.traits import ATTRIBUTES, MARKED, SUBSOLID_TEXTURE
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.mask import Mask
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.safeguards import CALCIUM_HU, scan_warnings, thick_slices

_NON_SOLID_TEXTURE = 2.5
_CALCIFIED_FRACTION = 0.02  # of the outline; 98% of LIDC-IDRI's calcified nodules have more, and 4% of the others
_FAT_HU = (-200, -30)
_FAT_VOXELS = 4
_FAT_SHOWS_FROM_MM = 8


def predicted_type(outline: Outline) -> str:
    """Non-solid has the lowest categories, so both the texture and the lack of a core must say so."""
    texture = outline.traits["texture"]
    if texture >= SUBSOLID_TEXTURE:
        return "solid"
    hazy = texture < _NON_SOLID_TEXTURE and outline.measurements.core_mm < SMALLEST_CORE_MM
    return "non-solid" if hazy else "part-solid"


def shows_benign_sign(outline: Outline, sign: str | None) -> bool | None:
    """Whether the image bears out a benign sign; None where it can't tell, as of a fissure or a small nodule's fat."""
    inside = outline.shares >= 0.5
    if sign == "calcification":
        return bool(np.mean(outline.hu[inside] >= CALCIUM_HU) >= _CALCIFIED_FRACTION)
    if sign == "fat" and outline.measurements.mean_diameter_mm >= _FAT_SHOWS_FROM_MM:
        # Soft tissue mixed with air has the density of fat, so only voxels away from any air count.
        airless = ndimage.minimum_filter(outline.hu, 5) > _FAT_HU[0]
        return bool((inside & airless & (ndimage.uniform_filter(outline.hu, 3) < _FAT_HU[1])).sum() >= _FAT_VOXELS)
    return False if sign == "juxtapleural" and outline.traits["spiculation"] >= MARKED else None


def measured(nodule: Nodule, scan: Scan, outline: Outline) -> Nodule:
    """In thick slices a small solid nodule fades to ground glass, so only the user gives its type."""
    size = outline.measurements
    kind = nodule.facts.nodule_type or (None if thick_slices(scan, outline) else predicted_type(outline))
    long_ends, short_ends = np.round(outline.grid.lps_from_voxel(size.ends), 2).tolist()
    core, has_core = round(min(size.core_mm, size.mean_diameter_mm), 1), kind in ("part-solid", None)
    return replace(
        nodule,
        status="outlined",
        warnings=scan_warnings(scan, outline, nodule.facts),
        centre_lps=vector(np.round(outline.grid.lps_from_voxel(outline.centre), 2)),
        long_axis_mm=round(size.long_axis_mm, 1),
        short_axis_mm=round(size.short_axis_mm, 1),
        mean_diameter_mm=round(size.mean_diameter_mm, 1),
        long_axis_lps=long_ends,
        short_axis_lps=short_ends,
        volume_mm3=round(size.volume_mm3, 1),
        mean_hu=round(size.mean_hu),
        type=kind,
        solid_core_mm=core if has_core else None,
        solid_core_long_axis_mm=round(min(size.core_long_axis_mm, size.long_axis_mm), 1) if has_core else None,
        dense_part_mm=core,
        benign_sign_seen=shows_benign_sign(outline, nodule.facts.benign_sign),
        attributes={name: round(outline.traits[name], 2) for name in ATTRIBUTES},
        outline_source=outline.source,
        mask=Mask.of(outline),
    )
