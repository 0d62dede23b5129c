"""A scan as other hospitals' scanners might show it. These add to whatever the scan's own scanner did."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Floats, Vector
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.scan import AIR_HU, Scan
from monai_nodule.scans.thickening import thickened

Scanner = Callable[[Scan, np.random.Generator], Scan]

_REACH_MM = 60
_NOISE_HU = 30
_KERNEL_MM = 0.8


def cropped(scan: Scan, centre: Vector) -> Scan:
    """The part that scoring can see from `centre`, in memory."""
    geometry = scan.geometry
    reach = _REACH_MM / np.linalg.norm(geometry.affine[:3, :3], axis=0)
    middle = np.clip(np.array(geometry.voxel_from_lps(*centre)), 0, np.subtract(geometry.shape, 1))
    start = np.maximum(middle - reach, 0).astype(int)
    i, j, k = map(slice, start, (middle + reach + 1).astype(int))
    hu = np.maximum(scan.read((i, j, k)), AIR_HU, dtype=np.float32)
    origins = geometry.origins[k] + start[:2] @ geometry.axes
    return replace(
        scan,
        geometry=Geometry((hu.shape[0], hu.shape[1], hu.shape[2]), geometry.axes, origins),
        read=hu.__getitem__,
        frames=(),
    )


def _whole(scan: Scan) -> Floats:
    return scan.read((slice(None),) * 3)


def _blurred(scan: Scan) -> Floats:
    return ndimage.gaussian_filter(_whole(scan), [*(_KERNEL_MM / np.linalg.norm(scan.geometry.axes, axis=1)), 0])


def noisier(scan: Scan, rng: np.random.Generator) -> Scan:
    """Return the scan with Gaussian noise of 30 HU."""
    noise = _NOISE_HU * rng.standard_normal(scan.geometry.shape, dtype=np.float32)
    return replace(scan, read=(_whole(scan) + noise).__getitem__)


SCANNERS: dict[str, Scanner] = {
    f"Noise of {_NOISE_HU} HU": noisier,
    "A sharper kernel": lambda scan, _: replace(scan, read=(2 * _whole(scan) - _blurred(scan)).__getitem__),
    "A softer kernel": lambda scan, _: replace(scan, read=_blurred(scan).__getitem__),
    "2.5 mm slices": lambda scan, rng: thickened(scan, 2.5, phase=rng.random()),
    "5 mm slices": lambda scan, rng: thickened(scan, 5.0, phase=rng.random()),
}
