"""Size and density of an outline, given as the fraction of each voxel that is nodule."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Bools, Floats
from monai_nodule.scans.resampling import linear_weights

SOLID_HU = -300  # what stays visible of a part-solid nodule is its core
_OTHER_AXES = ((1, 2), (0, 2), (0, 1))

_ANGLES = np.radians(np.arange(0, 180, 2))
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SMOOTHING_VOXELS = 1.0
_FINER = 3
_LEAST_AREA = 0.4  # of the largest slice's; a smaller slice is a cap, whose edge is mostly partial volume


@dataclass(frozen=True, eq=False)
class Measurements:
    """The axes lie in the axial slice where the nodule is longest, at right angles to each other.

    Attributes:
        ends: `(2, 2, 3)`, the two ends of the long and of the short axis, in voxels.
        core_mm: the mean of the two axes of the largest piece from `SOLID_HU` up; 0 if there is none.
        core_long_axis_mm: the longer of those two axes.
    """

    long_axis_mm: float
    short_axis_mm: float
    ends: Floats
    volume_mm3: float
    mean_hu: float
    peak_hu: float
    core_mm: float
    core_long_axis_mm: float

    @property
    def mean_diameter_mm(self) -> float:
        """The mean of the long and the short axis."""
        return (self.long_axis_mm + self.short_axis_mm) / 2


def measure(hu: Floats, fractions: Floats, spacing: float) -> Measurements:
    """Measure an outline, from a cube in HU and its partial-volume fractions, with voxels of `spacing` mm."""
    box = box_of(fractions > 0.01, 1)
    hu, fractions = hu[box], fractions[box]
    inside, ends = fractions >= 0.5, calipers(fractions)
    long, short = _lengths(ends) * spacing
    core = _core_axes(hu, fractions) * spacing
    return Measurements(
        long_axis_mm=float(long),
        short_axis_mm=float(short),
        ends=ends + np.array([part.start for part in box]),
        volume_mm3=float(fractions.sum()) * spacing**3,
        mean_hu=float(np.average(hu[inside], weights=fractions[inside])),
        peak_hu=float(hu[inside].max()),
        core_mm=float(core.mean()),
        core_long_axis_mm=float(core[0]),
    )


def box_of(inside: Bools, margin: int) -> tuple[slice, ...]:
    """The slices that hold all true voxels and `margin` more."""
    spans = (np.flatnonzero(inside.any(axis=others)) for others in _OTHER_AXES)
    return tuple(slice(max(int(span[0]) - margin, 0), int(span[-1]) + 1 + margin) for span in spans)


def _lengths(ends: Floats) -> Floats:
    return np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)


def _core_axes(hu: Floats, fractions: Floats) -> Floats:
    pieces, count = ndimage.label((hu >= SOLID_HU) & (fractions >= 0.5))
    if not count:
        return np.zeros(2)
    largest = pieces == np.bincount(pieces[pieces > 0]).argmax()
    return _lengths(calipers(largest.astype(np.float32)))


def centroid(fractions: Floats) -> Floats:
    """The centre of mass, in voxels."""
    profiles = [fractions.sum(axis=others) for others in _OTHER_AXES]
    return np.array([profile @ np.arange(len(profile)) / profile.sum() for profile in profiles])


def soft_box(fractions: Floats) -> Floats:
    """The bounding box `(3, 2)` in voxels. A slice that is partly nodule moves its edge by that part."""
    edges = []
    for others in _OTHER_AXES:
        profile = fractions.max(axis=others)
        middle = int(np.median(np.flatnonzero(profile >= profile.max() / 2)))
        edges.append([middle - 0.5 - profile[:middle].sum(), middle + 0.5 + profile[middle + 1 :].sum()])
    return np.array(edges)


def calipers(fractions: Floats) -> Floats:
    """`(2, 2, 3)`, in voxels: the ends of the widest reading in any slice, and of the one at right angles to it.

    An axis spans the distance between the caliper's jaws, so its ends needn't both lie on the outline.
    """
    areas = np.where(fractions.max(axis=(0, 1)) >= 0.5, fractions.sum(axis=(0, 1)), 0)
    slices = np.flatnonzero(areas >= _LEAST_AREA * areas.max())
    edges = _smooth_edges(fractions[:, :, slices])
    widths = np.array([np.ptp(edge @ _DIRECTIONS, axis=0) for edge in edges])
    best, longest = np.unravel_index(widths.argmax(), widths.shape)
    ends = []
    for direction in _DIRECTIONS.T[[longest, longest - len(_ANGLES) // 2]]:
        along = edges[best] @ direction
        middle = edges[best][[along.argmin(), along.argmax()]].mean(axis=0)
        ends.append([[*(middle + side * np.ptp(along) / 2 * direction), slices[best]] for side in (-1, 1)])
    return np.array(ends)


def _smooth_edges(fractions: Floats) -> list[Floats]:
    """Each slice's edge as points `(N, 2)`, smoothed without a change of area.

    On the voxels' own staircase, the widest of all readings is half a voxel too long.
    """
    smooth = ndimage.gaussian_filter(np.pad(fractions, ((3, 3), (3, 3), (0, 0))), _SMOOTHING_VOXELS, axes=(0, 1))
    rows, columns = (linear_weights((np.arange(_FINER * n) + 0.5) / _FINER - 0.5, n) for n in smooth.shape[:2])
    edges = []
    for plane, area in zip(np.moveaxis(smooth, 2, 0), fractions.sum(axis=(0, 1)), strict=True):
        count = round(area * _FINER**2)
        level = np.partition((rows @ plane @ columns.T).ravel(), -count)[-count]
        edges.append(_crossings(plane, min(level, 0.99 * plane.max())) - 3)
    return edges


def _crossings(plane: Floats, level: float) -> Floats:
    crossings = []
    for step in ((1, 0), (0, 1)):
        here, there = plane[: len(plane) - step[0], : plane.shape[1] - step[1]], plane[step[0] :, step[1] :]
        crossed = (here >= level) != (there >= level)
        way = (level - here[crossed]) / (there[crossed] - here[crossed])
        crossings.append(np.argwhere(crossed) + way[:, None] * step)
    return np.concatenate(crossings)
