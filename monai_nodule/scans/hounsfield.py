"""Tells a CT in Hounsfield units from everything else that is saved in the same formats."""

from __future__ import annotations

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.errors import InputError
from monai_nodule.scans.scan import Scan

_BELOW_AIR_HU = -1300  # only padding lies lower
_LUNG_HU = -400
_SMALLEST_CHEST_MM = 150


def check_hounsfield(scan: Scan) -> None:
    """Refuses stored values without their rescale, normalised or 8-bit images, MR, PET and label maps."""
    geometry = scan.geometry
    slices = {geometry.shape[2] * quarter // 4 for quarter in (1, 2, 3)}
    step = slice(None, None, max(1, min(geometry.shape[:2]) // 100))
    values = np.concatenate([scan.read((step, step, slice(k, k + 1))).ravel() for k in slices]).astype(np.float32)
    values = values[np.isfinite(values)]
    if not len(values):
        raise InputError(f"{scan.source} has voxels that are not numbers (NaN or infinite) throughout.")
    cropped = (np.linalg.norm(geometry.axes, axis=1) * geometry.shape[:2]).max() < _SMALLEST_CHEST_MM
    if _is_shifted_down(values) or not (_has_air(values) or (cropped and _is_soft_tissue(values))):
        raise InputError(
            f"{scan.source} is not a CT in Hounsfield units: its values run from {values.min():g} to "
            f"{values.max():g}, where air should be near -1000 and soft tissue near 0. Use the original CT."
        )


def _has_air(values: Floats) -> bool:
    """Stored values may be padded with a negative number too, but their soft tissue lies near 1000."""
    air = np.mean((values > _BELOW_AIR_HU) & (values < _LUNG_HU))
    return bool(air > 0.005 and np.mean((values > 850) & (values < 1200)) < 0.1)


def _is_soft_tissue(values: Floats) -> bool:
    return bool(abs(np.median(values)) < 300 and values.min() < -10)


def _is_shifted_down(values: Floats) -> bool:
    """Padding is a few values; an intercept applied twice puts all of the lung below air."""
    counts = np.sort(np.unique(values[values < _BELOW_AIR_HU], return_counts=True)[1])
    return bool(counts[:-4].sum() > 0.1 * len(values))
