"""Where a point lies within the lungs, so that points in two scans can be told to be different nodules."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from monai_nodule.arrays import Bools, Floats, Vector
from monai_nodule.errors import InputError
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
_CONTEXT, _CONTEXT_SHIFT, _CONTEXT_STEP_MM = 25, 3, 2.0  # voxels a side, voxels each way, and their spacing
_NODULE_RADIUS_MM, _FEWEST_VOXELS, _ALIKE = 12, 1000, 0.85
_AXES = ("from side to side", "from front to back", "from head to foot")


@dataclass(frozen=True)
class Lungs:
    """The middle of both lungs along L and P, and their apex along S, in mm. NaN is what the scan doesn't show."""

    origin_lps: Floats
    scan: Scan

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
        return cls(origin, scan)

    def distances(self, point: Vector, other: Lungs, other_point: Vector) -> Floats:
        """How far apart within the lungs a point here and one in another scan lie, along L, P and S; or NaN."""
        return np.abs((point - self.origin_lps) - (other_point - other.origin_lps))


@dataclass(frozen=True)
class Doubt:
    """Why two points may not be one nodule. If it `is_certain`, they aren't."""

    reason: str
    is_certain: bool = True


def doubt_about(lungs: Lungs, point: Vector, other: Lungs, other_point: Vector) -> Doubt | None:
    """Check that points in two scans lie at one place of the lungs.

    Where a scan shows too little of the lungs, the points must agree in their positions or in their surroundings.
    """
    sides = point[0] - lungs.origin_lps[0], other_point[0] - other.origin_lps[0]
    if sides[0] * sides[1] < 0 and min(map(abs, sides)) > _MIDLINE_MM:
        return Doubt("they lie in opposite lungs")
    apart = lungs.distances(point, other, other_point)
    if reason := _too_far(apart):
        return Doubt(reason)
    reason = _too_far(np.where(np.isnan(apart), np.abs(np.subtract(point, other_point)), 0))
    if not reason or _surroundings_agree(lungs.scan, point, other.scan, other_point):
        return None
    one, two = lungs.scan.geometry, other.scan.geometry
    if one.shape == two.shape and np.allclose(one.affine, two.affine):
        return Doubt(reason)
    # A patient lies near the middle of the scanner, though not near enough to decide more than this.
    if np.isnan(apart[0]) and point[0] * other_point[0] < 0 and abs(point[0] - other_point[0]) > 2 * _BREATHING_MM[0]:
        return Doubt("they lie on opposite sides")
    return Doubt(f"{reason}, and a scan shows too little of the lungs to tell whether that matters", is_certain=False)


def _too_far(apart: Floats) -> str | None:
    axes = zip(apart, _BREATHING_MM, _AXES, strict=True)
    return next(
        (f"they lie {distance:.0f} mm apart {axis}" for distance, limit, axis in axes if distance > limit), None
    )


def _surroundings_agree(scan: Scan, point: Vector, other: Scan, other_point: Vector) -> bool:
    """Whether the tissue around the points correlates, at some small shift. The nodule itself is left out."""

    def around(source: Scan, centre: Vector, size: int) -> Floats:
        steps = (np.arange(size) - size // 2) * _CONTEXT_STEP_MM
        places = np.ix_(*(middle + steps for middle in centre))
        hu = ndimage.gaussian_filter(np.minimum(source.values_at(*places), 100), 1.5)
        covered = source.geometry.covers(source.geometry.voxel_from_lps(*places))
        return np.where(ndimage.minimum_filter(np.broadcast_to(covered, hu.shape), 5), hu, np.nan)

    try:
        here, there = around(scan, point, _CONTEXT), around(other, other_point, _CONTEXT + 2 * _CONTEXT_SHIFT)
    except InputError:
        return False
    here[np.linalg.norm(np.indices(here.shape) - _CONTEXT // 2, axis=0) * _CONTEXT_STEP_MM < _NODULE_RADIUS_MM] = np.nan
    for shifted in sliding_window_view(there, here.shape).reshape(-1, *here.shape):
        seen = ~np.isnan(here + shifted)
        if seen.sum() > _FEWEST_VOXELS:
            one, two = (values[seen] - values[seen].mean() for values in (here, shifted))
            if one @ two > _ALIKE * np.linalg.norm(one) * np.linalg.norm(two):
                return True
    return False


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
