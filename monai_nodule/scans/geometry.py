"""Where a scan's voxels lie in the patient, in LPS millimetres."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from monai_nodule.arrays import Bools, Floats
from monai_nodule.errors import InputError

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back again

_NEGLIGIBLE = 1e-6  # voxels a millimetre: rounding in a header, not a slant
_WIDEST_VOXEL_MM, _FARTHEST_MM = 1e3, 1e6
_GAP_RATIO = 1.75  # one missing slice doubles a step
_STEPS_COMPARED = 8


@dataclass(frozen=True, eq=False)
class Geometry:
    """A stack of parallel slices, each at its own position, so tilt and uneven spacing are no special case.

    Attributes:
        shape: voxels along i, j and k, where k counts slices.
        axes: `(2, 3)`, the steps from one voxel to the next along i and j.
        origins: `(slices, 3)`, the centre of each slice's first voxel, in order.
    """

    shape: tuple[int, int, int]
    axes: Floats
    origins: Floats

    def __post_init__(self) -> None:
        finite = np.abs(self.axes).max() < _WIDEST_VOXEL_MM and np.abs(self.origins).max() < _FARTHEST_MM
        if not (finite and np.linalg.norm(np.cross(*self.axes)) > 1e-6 and (np.diff(self.heights) > 1e-4).all()):
            raise InputError("The scan's header gives no usable position, direction or spacing for its voxels.")

    @classmethod
    def from_affine(cls, affine: Floats, shape: tuple[int, ...]) -> Geometry:
        """From a 4 x 4 matrix that takes voxel indices to LPS."""
        origins = affine[:3, 3] + np.arange(shape[2])[:, None] * affine[:3, 2]
        return cls((shape[0], shape[1], shape[2]), affine[:3, :2].T, origins)

    @cached_property
    def normal(self) -> Floats:
        """The unit vector across the slices, in the direction of rising k."""
        across = np.cross(*self.axes)
        normal: Floats = across / np.linalg.norm(across) * np.sign(across @ (self.origins[-1] - self.origins[0]))
        return normal

    @cached_property
    def heights(self) -> Floats:
        """Each slice's position along the normal."""
        return self.origins @ self.normal

    @cached_property
    def gaps(self) -> Bools:
        """For each step between slices, whether slices are missing there: it is far longer than those around it."""
        steps = np.diff(self.heights)
        if len(steps) < 3 or steps.max() < _GAP_RATIO * steps.min():
            return np.zeros(len(steps), bool)
        windows = sliding_window_view(np.pad(steps, _STEPS_COMPARED, mode="reflect"), _STEPS_COMPARED)
        usual = np.percentile(windows, 70, axis=1, method="lower")
        gaps: Bools = steps > _GAP_RATIO * np.maximum(usual[: len(steps)], usual[-len(steps) :])
        return gaps

    @property
    def affine(self) -> Floats:
        """The 4 x 4 matrix from indices to LPS that meets the first and the last slice."""
        affine = np.eye(4)
        affine[:3] = np.array(
            [*self.axes, (self.origins[-1] - self.origins[0]) / (self.shape[2] - 1), self.origins[0]]
        ).T
        return affine

    def steps_across(self, points: Floats) -> Bools:
        """Which steps between slices the points `(N, 3)` span."""
        heights = points @ self.normal
        return (self.heights[1:] >= heights.min()) & (self.heights[:-1] <= heights.max())

    def lps_from_voxel(self, voxels: ArrayLike) -> Floats:
        """Positions `(..., 3)` of fractional indices `(..., 3)`."""
        voxels = np.asarray(voxels, dtype=float)
        slices = np.arange(self.shape[2], dtype=float)
        origins = np.stack([_through(voxels[..., 2], slices, column) for column in self.origins.T], axis=-1)
        positions: Floats = origins + voxels[..., :2] @ self.axes
        return positions

    def voxel_from_lps(self, *lps: ArrayLike) -> list[Floats]:
        """Fractional indices i, j, k of coordinates l, p, s that broadcast.

        An index that doesn't depend on a coordinate isn't broadcast along it, which lets sampling see
        that a grid is parallel to the scan.
        """
        slices = np.arange(self.shape[2], dtype=float)
        k = _through(_dot(self.normal, lps), self.heights, slices)
        in_plane = []
        for dual in np.linalg.pinv(self.axes).T:
            shifts = self.origins @ dual
            shift = shifts.mean() if np.ptp(shifts) < 1e-3 else _through(k, slices, shifts)
            in_plane.append(_dot(dual, lps) - shift)
        return [*in_plane, k]

    def covers(self, voxels: list[Floats]) -> Bools:
        """Whether fractional indices lie within the outermost voxels."""
        i, j, k = (
            np.abs(index - (count - 1) / 2) <= count / 2 + 1e-3 for index, count in zip(voxels, self.shape, strict=True)
        )
        covered: Bools = i & j & k
        return covered

    def describe_extent(self) -> str:
        """Word the range of L, P and S that the voxels span, for a message."""
        corners = self.lps_from_voxel(list(product(*((0, count - 1) for count in self.shape))))
        spans = zip("LPS", corners.min(axis=0), corners.max(axis=0), strict=True)
        return ", ".join(f"{axis} {low:.0f} to {high:.0f}" for axis, low, high in spans) + " mm"


def _dot(weights: Floats, coordinates: tuple[ArrayLike, ...]) -> Floats:
    """A dot product in which a negligible weight meets only its coordinate's mean, and so adds no axis."""
    pairs = zip(weights, map(np.asarray, coordinates), strict=True)
    terms = (weight * (x if abs(weight) > _NEGLIGIBLE else x.mean()) for weight, x in pairs)
    return np.asarray(sum(terms))


def _through(x: Floats, known_x: Floats, known_y: Floats) -> Floats:
    """Piecewise linear interpolation that carries on straight past both ends."""
    before = np.minimum(x - known_x[0], 0) * (known_y[1] - known_y[0]) / (known_x[1] - known_x[0])
    after = np.maximum(x - known_x[-1], 0) * (known_y[-1] - known_y[-2]) / (known_x[-1] - known_x[-2])
    return np.asarray(np.interp(x, known_x, known_y) + before + after)
