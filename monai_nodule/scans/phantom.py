"""A synthetic chest with a few nodules, for the demo and for tests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Floats, Vector
from monai_nodule.scans.scan import Scan

_SHAPE, _SPACING = (260, 180, 100), (1.0, 1.0, 1.25)
_AIR, _LUNG, _TISSUE, _BONE = -1000.0, -850.0, 40.0, 600.0
_NOISE_HU = 20.0


@dataclass(frozen=True)
class DrawnNodule:
    """A nodule to draw into the synthetic chest."""

    name: str
    lps: Vector
    diameter: float
    hu: float = _TISSUE
    spicules: int = 0


DEMO_NODULES = (
    DrawnNodule("small, smooth", (-70.0, -15.0, 25.0), 4.5),
    DrawnNodule("calcified", (-75.0, 25.0, -20.0), 7.0, hu=1000.0),
    DrawnNodule("large, spiculated", (68.0, 10.0, 10.0), 19.0, spicules=16),
)


def chest_phantom(nodules: Sequence[DrawnNodule] = DEMO_NODULES) -> tuple[Floats, Floats]:
    """Hounsfield units indexed i, j, k, and their affine to LPS. The chest is centred on the origin."""
    affine = np.diag([*_SPACING, 1.0])
    affine[:3, 3] = -(np.array(_SHAPE) - 1) / 2 * _SPACING
    canvas = _Canvas(affine)
    canvas.ellipsoid((0, 0, 0), (126, 86, 1e4), _TISSUE)
    canvas.ellipsoid((0, 58, 0), (14, 14, 1e4), _BONE)
    rng = np.random.default_rng(0)
    for side in (-1, 1):
        canvas.ellipsoid((side * 64, 0, 0), (47, 66, 160), _LUNG)
        for _ in range(14):
            end = np.array([side * rng.uniform(45, 100), rng.uniform(-50, 50), rng.uniform(-60, 60)])
            canvas.taper(np.array([side * 18, 0, end[2] / 3]), end, 1.8, [nodule.lps for nodule in nodules])
    for nodule in nodules:
        canvas.ellipsoid(nodule.lps, (nodule.diameter / 2,) * 3, nodule.hu)
        for direction in rng.normal(size=(nodule.spicules, 3)):
            tip = nodule.lps + direction / np.linalg.norm(direction) * nodule.diameter * 0.85
            canvas.taper(np.array(nodule.lps), tip, nodule.diameter / 7, [])
    hu = ndimage.gaussian_filter(canvas.hu, 0.55, truncate=2) + _NOISE_HU * rng.standard_normal(
        _SHAPE, dtype=np.float32
    )
    return np.rint(hu), affine


def phantom_scan(nodules: Sequence[DrawnNodule] = DEMO_NODULES) -> Scan:
    """Return the synthetic chest as a scan in memory."""
    hu, affine = chest_phantom(nodules)
    return Scan.from_array(hu, affine_lps=affine, source="synthetic phantom")


class _Canvas:
    def __init__(self, affine: Floats) -> None:
        self.hu = np.full(_SHAPE, _AIR, np.float32)
        self.axes = [
            (affine[i, 3] + np.arange(count) * affine[i, i]).astype(np.float32) for i, count in enumerate(_SHAPE)
        ]

    def ellipsoid(self, centre: Sequence[float], radii: Sequence[float], hu: float) -> None:
        spans = zip(self.axes, centre, radii, strict=True)
        box = tuple(
            slice(*np.searchsorted(axis, (middle - radius - 1, middle + radius + 1))) for axis, middle, radius in spans
        )
        x, y, z = np.ix_(
            *(
                (axis[part] - np.float32(middle)) / np.float32(radius)
                for axis, part, middle, radius in zip(self.axes, box, centre, radii, strict=True)
            )
        )
        share = np.clip((1 - np.sqrt(x * x + y * y + z * z)) * min(radii) + 0.5, 0, 1)
        self.hu[box] += share * (hu - self.hu[box])

    def taper(self, start: Floats, end: Floats, radius: float, avoided: Sequence[Vector]) -> None:
        """A vessel or a spicule, unless it would pass close to one of `avoided`."""
        ways = np.linspace(0, 1, int(np.linalg.norm(end - start)) + 2)
        places = start + ways[:, None] * (end - start)
        if all(np.linalg.norm(places - place, axis=1).min() > 12 for place in avoided):
            for place, way in zip(places.tolist(), ways.tolist(), strict=True):
                self.ellipsoid(place, (radius * (1 - way) + 0.4 * way,) * 3, _TISSUE)
