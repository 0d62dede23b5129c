"""Size and density of an outline. An outline holds, for each voxel, the share of it that is nodule."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from monai_nodule.arrays import Floats

_ANGLES = np.radians(np.arange(0, 180, 2))
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class Measurements:
    """The axes lie in the axial slice where the nodule is longest, at right angles to each other."""

    long_axis_mm: float
    short_axis_mm: float
    volume_mm3: float
    mean_hu: float
    peak_hu: float

    @property
    def mean_diameter_mm(self) -> float:
        return (self.long_axis_mm + self.short_axis_mm) / 2


def measure(hu: Floats, shares: Floats, spacing: float) -> Measurements:
    inside = shares >= 0.5
    widths = max((_widths(shares[:, :, k]) for k in np.flatnonzero(inside.any(axis=(0, 1)))), key=np.max)
    longest = int(widths.argmax())
    return Measurements(
        long_axis_mm=float(widths[longest]) * spacing,
        short_axis_mm=float(widths[longest - len(widths) // 2]) * spacing,
        volume_mm3=float(shares.sum()) * spacing**3,
        mean_hu=float(np.average(hu[inside], weights=shares[inside])),
        peak_hu=float(hu[inside].max()),
    )


def _widths(shares: Floats) -> Floats:
    """What a caliper reads across one slice, in each direction, between the places where the share is one half."""
    padded = np.pad(shares, 1)
    crossings = []
    for step in ((1, 0), (0, 1)):
        here, there = padded[: len(padded) - step[0], : padded.shape[1] - step[1]], padded[step[0] :, step[1] :]
        crossed = (here >= 0.5) != (there >= 0.5)
        way = (0.5 - here[crossed]) / (there[crossed] - here[crossed])
        crossings.append(np.argwhere(crossed) + way[:, None] * step)
    widths: Floats = np.ptp(np.concatenate(crossings) @ _DIRECTIONS, axis=0)
    return widths


def centroid(shares: Floats) -> Floats:
    """The centre of mass, in voxels."""
    profiles = [shares.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    return np.array([profile @ np.arange(len(profile)) / profile.sum() for profile in profiles])


def soft_box(shares: Floats) -> Floats:
    """The bounding box `(3, 2)` in voxels. A slice that is partly nodule moves its edge by that part."""
    edges = []
    for others in ((1, 2), (0, 2), (0, 1)):
        profile = shares.max(axis=others)
        middle = int(np.median(np.flatnonzero(profile >= profile.max() / 2)))
        edges.append([middle - 0.5 - profile[:middle].sum(), middle + 0.5 + profile[middle + 1 :].sum()])
    return np.array(edges)
