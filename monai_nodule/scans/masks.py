"""A user's mask of one nodule, on any grid."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Floats, Ints, Vector
from monai_nodule.errors import InputError
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.label_maps import flatten_layers, split_into_lesions
from monai_nodule.scans.opening import ITK_ENDINGS, NIFTI_ENDINGS, open_volume
from monai_nodule.scans.scan import Scan

_SPECK_VOXELS = 8  # a smaller piece beside a larger one is a slip of the brush
_REACH_MM = 5.0
_VOXEL_BLUR = 0.4


def open_mask(path: str | PathLike[str], *, near: Vector | None = None) -> tuple[Scan, Floats]:
    """The mask as a volume of 0 and 1, and the LPS positions `(N, 3)` of its voxels.

    Of several lesions in the file, `near` picks one. A mask that lies far from `near` is refused.
    """
    volume = _open_layers(Path(path))
    labels = flatten_layers(volume.read((slice(None),) * 3), path)
    if not labels.any():
        raise InputError(f"The mask {path} is empty.")
    voxels, lesions = split_into_lesions(labels, volume.geometry)
    positions = volume.geometry.lps_from_voxel(voxels)
    chosen = lesions == _choose(lesions, positions, near, path)

    start = voxels[chosen].min(axis=0) - 1
    kept = np.zeros(np.ptp(voxels[chosen], axis=0) + 3, np.uint8)
    kept[tuple((voxels[chosen] - start).T)] = 1
    origins = volume.geometry.lps_from_voxel(start + np.arange(kept.shape[2])[:, None] * [0, 0, 1])
    i, j, k = kept.shape
    geometry = Geometry((i, j, k), volume.geometry.axes, origins)
    warnings = tuple(f"Of the mask: {warning}" for warning in volume.warnings)
    return Scan(geometry, kept.__getitem__, str(path), warnings=warnings), positions[chosen]


def _open_layers(path: Path) -> Scan:
    try:
        return open_volume(path, layered=True)
    except InputError:
        if not path.exists() or path.name.lower().endswith((*NIFTI_ENDINGS, *ITK_ENDINGS)):
            raise
        raise InputError(
            f"The mask {path} must be a NIfTI, NRRD or MHA file. "
            "Export a DICOM SEG or RTSTRUCT as a label map, for example from Slicer."
        ) from None


def _choose(lesions: Ints, positions: Floats, near: Vector | None, path: object) -> int:
    names, counts = np.unique(lesions, return_counts=True)
    names = names[counts >= min(_SPECK_VOXELS, counts.max())]
    if near is None:
        if len(names) > 1:
            raise InputError(f"The mask {path} holds {len(names)} separate regions. Add a position in the one meant.")
        return int(names[0])
    distances = np.where(np.isin(lesions, names), np.linalg.norm(positions - near, axis=1), np.inf)
    nearest = int(lesions[distances.argmin()])
    offsets = positions[lesions == nearest] - near
    # The middle of a cavity may lie far from its wall, but the wall lies on all sides of it.
    enclosed = np.linalg.norm(offsets.mean(axis=0)) < offsets.std(axis=0).min()
    if distances.min() > _REACH_MM and not enclosed:
        which = f"The nearest of {len(names)} separate regions in the mask" if len(names) > 1 else "The mask"
        raise InputError(
            f"{which} {path} lies {distances.min():.0f} mm from the row's position. "
            "Check the mask's orientation and the position's frame."
        )
    return nearest


def is_flat(mask: Scan) -> bool:
    """Whether a mask from `open_mask` is one voxel thin along any axis."""
    return bool((np.ptp(np.argwhere(mask.read((slice(None),) * 3)), axis=0) == 0).any())


def shares_on(mask: Scan, grid: Grid) -> Floats:
    """How much of each of the grid's voxels a mask from `open_mask` fills.

    A finer mask is first blurred to the grid's resolution, so that none of its voxels is skipped.
    """
    affine = mask.geometry.affine
    steps = np.linalg.norm(affine[:3, :3], axis=0) / grid.spacing
    blur = _VOXEL_BLUR * np.sqrt(np.maximum(1 - steps**2, 0)) / steps
    if blur.max() < 0.1:
        return mask.sample(grid, floor=0)
    margin = int(np.ceil(3 * blur.max()))
    blurred = ndimage.gaussian_filter(np.pad(mask.read((slice(None),) * 3).astype(np.float32), margin), blur)
    i, j, k = blurred.shape
    origins = mask.geometry.lps_from_voxel(np.arange(k)[:, None] * [0, 0, 1] - margin)
    return Scan(Geometry((i, j, k), mask.geometry.axes, origins), blurred.__getitem__).sample(grid, floor=0)
