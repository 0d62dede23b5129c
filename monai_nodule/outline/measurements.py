"""Size and density of an outline. An outline holds, for each voxel, the share of it that is nodule."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Bools, Floats
from monai_nodule.outline.calipers import calipers

SOLID_HU = -300  # what stays visible of a part-solid nodule is its core
_OTHER_AXES = ((1, 2), (0, 2), (0, 1))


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
        return (self.long_axis_mm + self.short_axis_mm) / 2


def measure(hu: Floats, shares: Floats, spacing: float) -> Measurements:
    box = box_of(shares > 0.01, 1)
    hu, shares = hu[box], shares[box]
    inside, ends = shares >= 0.5, calipers(shares)
    long, short = _lengths(ends) * spacing
    core = _core_axes(hu, shares) * spacing
    return Measurements(
        long_axis_mm=float(long),
        short_axis_mm=float(short),
        ends=ends + np.array([part.start for part in box]),
        volume_mm3=float(shares.sum()) * spacing**3,
        mean_hu=float(np.average(hu[inside], weights=shares[inside])),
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


def _core_axes(hu: Floats, shares: Floats) -> Floats:
    pieces, count = ndimage.label((hu >= SOLID_HU) & (shares >= 0.5))
    if not count:
        return np.zeros(2)
    largest = pieces == np.bincount(pieces[pieces > 0]).argmax()
    return _lengths(calipers(largest.astype(np.float32)))


def centroid(shares: Floats) -> Floats:
    """The centre of mass, in voxels."""
    profiles = [shares.sum(axis=others) for others in _OTHER_AXES]
    return np.array([profile @ np.arange(len(profile)) / profile.sum() for profile in profiles])


def soft_box(shares: Floats) -> Floats:
    """The bounding box `(3, 2)` in voxels. A slice that is partly nodule moves its edge by that part."""
    edges = []
    for others in _OTHER_AXES:
        profile = shares.max(axis=others)
        middle = int(np.median(np.flatnonzero(profile >= profile.max() / 2)))
        edges.append([middle - 0.5 - profile[:middle].sum(), middle + 0.5 + profile[middle + 1 :].sum()])
    return np.array(edges)
