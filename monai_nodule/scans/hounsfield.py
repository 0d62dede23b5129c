"""Tells a CT in Hounsfield units from everything else that is saved in the same formats."""

from __future__ import annotations

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.errors import InputError
from monai_nodule.scans.scan import Scan

_BELOW_AIR_HU = -1300  # only padding lies lower
_LUNG_HU = -400
_SMALLEST_CHEST_MM = 150
_AIR_HU, _HARMLESS_FLOOR_HU, _DENSEST_DRAWN_LUNG_HU, _HARMLESS_CEILING_HU = -1000, -900, -750, 0
_PILED_SHARE, _FEWEST_PILED, _FEWEST_MAXIMA = 0.01, 10, 15


def check_hounsfield(scan: Scan) -> None:
    """Refuses stored values without their rescale, normalised or 8-bit images, MR, PET and label maps, and a CT
    that was clipped to a window within the range from lung to soft tissue.
    """
    geometry = scan.geometry
    slices = {geometry.shape[2] * quarter // 4 for quarter in (1, 2, 3)}
    step = slice(None, None, max(1, min(geometry.shape[:2]) // 100))
    planes = np.concatenate([scan.read((step, step, slice(k, k + 1))) for k in slices], axis=2).astype(np.float32)
    values = planes[np.isfinite(planes)]
    if not len(values):
        raise InputError(f"{scan.source} has voxels that are not numbers (NaN or infinite) throughout.")
    cropped = (np.linalg.norm(geometry.axes, axis=1) * geometry.shape[:2]).max() < _SMALLEST_CHEST_MM
    if _is_shifted_down(values) or not (_has_air(values) or (cropped and _is_soft_tissue(values))):
        raise InputError(
            f"{scan.source} is not a CT in Hounsfield units: its values run from {values.min():g} to "
            f"{values.max():g}, where air should be near -1000 and soft tissue near 0. Use the original CT."
        )
    if (limit := _window_limit(planes)) is not None:
        raise InputError(
            f"{scan.source} is not a CT in Hounsfield units but a window of one: its values were clipped at "
            f"{limit:g} HU, which changes a nodule's size and look. Use the original CT."
        )


def _window_limit(planes: Floats) -> float | None:
    """The value at which lung was raised or soft tissue lowered, from a few slices `(i, j, slices)`.

    Clipping piles voxels up at one value, with nothing beyond it but padding. So does a drawing without noise,
    which is told apart by its lack of local maxima.
    """
    values, counts = np.unique(np.rint(planes[np.isfinite(planes) & (planes > _AIR_HU)]), return_counts=True)
    piled = counts > max(_PILED_SHARE * counts.sum(), _FEWEST_PILED)
    if len(values) < 2:
        return None
    middle = planes[1:-1, 1:-1]
    around = planes[2:, 1:-1], planes[:-2, 1:-1], planes[1:-1, 2:], planes[1:-1, :-2]
    noisy = np.logical_and.reduce([middle > side for side in around]).sum() > _FEWEST_MAXIMA
    if piled[0] and values[0] > (_HARMLESS_FLOOR_HU if noisy else _DENSEST_DRAWN_LUNG_HU):
        return float(values[0])
    return float(values[-1]) if piled[-1] and noisy and values[-1] < _HARMLESS_CEILING_HU else None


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
