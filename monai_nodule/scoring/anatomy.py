"""Where a point lies within the lungs, so that points in two scans can be told to be different nodules."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Bools, Floats, Vector
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.scan import Scan

_STEP_MM = 5.0
_SLICE_STEP_MM = 15.0
_MOST_STEPS = 500
_TISSUE_HU = -500
_BOTH_LUNGS_MM = 150  # one lung is narrower
_APEX_FRACTION = 0.1  # of the widest slice's lung: at most this lies in a slice above the apex, as the trachea does
_MIDLINE_MM = 10
# How far one nodule can move within the lungs between two breaths, along L, P and S.
_BREATHING_MM = (40, 50, 60)
_AXES = ("from side to side", "from front to back", "from head to foot")


@dataclass(frozen=True)
class Lungs:
    """The middle of both lungs along L and P, and their apex along S, in mm. NaN is what the scan doesn't show."""

    origin_lps: Floats
    geometry: Geometry

    @classmethod
    def of(cls, scan: Scan) -> Lungs:
        """From a sparse sample of the scan: the air that the body encloses."""
        sparse = _sparse(scan)
        corners = sparse.geometry.lps_from_voxel(list(product(*((0, count - 1) for count in sparse.geometry.shape))))
        low, high = corners.min(axis=0), corners.max(axis=0)
        steps = np.maximum([_STEP_MM, _STEP_MM, _SLICE_STEP_MM], (high - low) / _MOST_STEPS)
        axes = [np.arange(start, stop + 1e-3, step) for start, stop, step in zip(low, high, steps, strict=True)]
        tissue = sparse.values_at(*np.ix_(*axes)) > _TISSUE_HU
        air = np.stack([_enclosed_air(plane) for plane in np.moveaxis(tissue, 2, 0)], axis=2)
        origin = np.full(3, np.nan)
        if air.any():
            i, j, _ = (axis[index] for axis, index in zip(axes, np.nonzero(air), strict=True))
            (right, left), (front, back) = np.percentile(i, [1, 99]), np.percentile(j, [1, 99])
            areas = air.sum(axis=(0, 1))
            if left - right >= _BOTH_LUNGS_MM:
                origin[:2] = (right + left) / 2, (front + back) / 2
                if areas[-1] <= _APEX_FRACTION * areas.max():
                    origin[2] = axes[2][areas > _APEX_FRACTION * areas.max()].max()
        return cls(origin, scan.geometry)

    def difference(self, point: Vector, other: Lungs, other_point: Vector) -> str | None:
        """Words for why a point here and one in another scan can't be the same nodule; None if they may be."""
        here, there = point - self.origin_lps, other_point - other.origin_lps
        if np.isnan(here[0] + there[0]):
            # A patient lies near the middle of the scanner, though not near enough to decide more than this.
            here[0], there[0] = point[0], other_point[0]
            if here[0] * there[0] < 0 and abs(here[0] - there[0]) > 2 * _BREATHING_MM[0]:
                return "they lie on opposite sides"
            here[0] = np.nan
        elif here[0] * there[0] < 0 and min(abs(here[0]), abs(there[0])) > _MIDLINE_MM:
            return "they lie in opposite lungs"
        apart = np.abs(here - there)
        if self.geometry.shape == other.geometry.shape and np.allclose(self.geometry.affine, other.geometry.affine):
            apart = np.where(np.isnan(apart), np.abs(np.subtract(point, other_point)), apart)
        for distance, limit, axis in zip(apart, _BREATHING_MM, _AXES, strict=True):
            if distance > limit:
                return f"they lie {distance:.0f} mm apart {axis}"
        return None


def _sparse(scan: Scan) -> Scan:
    """Every few voxels of every few slices, so that most of a series stays unread."""
    geometry = scan.geometry
    spacing = np.linalg.norm(geometry.affine[:3, :3], axis=0)
    wanted = np.array([_STEP_MM, _STEP_MM, _SLICE_STEP_MM]) // spacing
    i, j, k = np.clip(wanted, 1, np.subtract(geometry.shape, 1)).astype(int)
    slices = np.unique([*range(0, geometry.shape[2], k), geometry.shape[2] - 1])
    planes = [scan.read((slice(None, None, i), slice(None, None, j), slice(n, n + 1))).copy() for n in slices]
    voxels = np.nan_to_num(np.concatenate(planes, axis=2))
    shape = voxels.shape[0], voxels.shape[1], len(slices)
    return Scan(Geometry(shape, geometry.axes * [[i], [j]], geometry.origins[slices]), voxels.__getitem__)


def _enclosed_air(tissue: Bools) -> Bools:
    """The holes in an axial slice's largest piece of tissue, which leaves out the table and the room."""
    pieces, count = ndimage.label(tissue, np.ones((3, 3)))
    if not count:
        return tissue
    body = pieces == np.bincount(pieces[tissue]).argmax()
    air: Bools = ndimage.binary_fill_holes(body) & ~tissue
    return air
