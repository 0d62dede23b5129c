"""The radiologists' XML, and their outlines on the scan: grouped into nodules as pylidc does, with masks and sizes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from matplotlib.path import Path as Polygon
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from monai_nodule.arrays import Bools, Floats, Ints
from monai_nodule.errors import InputError, reading
from monai_nodule.scans.geometry import Geometry

CHARACTERISTICS = ("subtlety", "calcification", "sphericity", "margin", "lobulation", "spiculation", "texture")
MAX_BYTES = 2**26
_SERIES = re.compile(rb"<SeriesInstanceUid>\s*([\d.]+)\s*<")

_RADIOLOGISTS = 4
_LEAST_TOLERANCE = 0.1
_FINER = 2


@dataclass(frozen=True, eq=False)
class Contour:
    """`points` are `(N, 2)` columns and rows. Without `inclusion`, they ring a hole in the nodule."""

    z: float
    points: Ints
    inclusion: bool


@dataclass(frozen=True, eq=False)
class Annotation:
    """One radiologist's outline of one nodule of 3 mm or more."""

    malignancy: int
    characteristics: dict[str, int]
    contours: list[Contour]


def series_of(path: Path) -> str | None:
    """The CT series that the file annotates. Those of radiographs, and all other XML, give None."""
    with reading(path), path.open("rb") as file:
        head = file.read(8192)
    return match[1].decode() if b"LidcReadMessage" in head and (match := _SERIES.search(head)) else None


def read_annotations(path: Path) -> list[Annotation]:
    """Smaller nodules and other marks have no rating and no outline, and are left out."""
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB for annotations.")
        found = []
        for nodule in ElementTree.parse(path).iterfind("{*}readingSession/{*}unblindedReadNodule"):
            rated = {name: _rating(nodule, name) for name in (*CHARACTERISTICS, "malignancy")}
            contours = [ring for roi in nodule.iterfind("{*}roi") if len((ring := _contour(roi)).points) > 1]
            if (malignancy := rated.pop("malignancy")) and any(contour.inclusion for contour in contours):
                found.append(Annotation(malignancy, {name: value for name, value in rated.items() if value}, contours))
        return found


def _rating(nodule: ElementTree.Element, name: str) -> int:
    return int(nodule.findtext(f"{{*}}characteristics/{{*}}{name}", "").strip() or 0)


def _contour(roi: ElementTree.Element) -> Contour:
    points = [[int(edge.findtext(f"{{*}}{axis}Coord", "")) for axis in "xy"] for edge in roi.iterfind("{*}edgeMap")]
    inclusion = roi.findtext("{*}inclusion", "TRUE").strip().upper() == "TRUE"
    return Contour(float(roi.findtext("{*}imageZposition", "")), np.array(points), inclusion)


@dataclass(frozen=True, eq=False)
class Drawn:
    """An annotation, with the slice of each of its contours."""

    annotation: Annotation
    geometry: Geometry
    slices: Ints

    @classmethod
    def on(cls, geometry: Geometry, annotation: Annotation) -> Drawn:
        """Place an annotation on a scan's slices, and refuse one that lies outside them."""
        apart = np.abs(np.subtract.outer([contour.z for contour in annotation.contours], geometry.origins[:, 2]))
        drawn = cls(annotation, geometry, apart.argmin(axis=1))
        on_a_slice = apart.min(axis=1).max() < np.diff(geometry.heights).min() / 2
        if not on_a_slice or drawn.points.min() < 0 or (drawn.points >= geometry.shape).any():
            raise InputError("an outline lies outside the series' slices. Download the whole series again")
        return drawn

    @property
    def contours(self) -> list[tuple[Contour, int]]:
        """Each contour with the index of its slice."""
        return list(zip(self.annotation.contours, self.slices.tolist(), strict=True))

    @cached_property
    def points(self) -> Ints:
        """`(N, 3)` voxel indices."""
        return np.concatenate([np.insert(contour.points, 2, k, axis=1) for contour, k in self.contours])

    @property
    def diameter_mm(self) -> float:
        """The longest chord between two points of one contour."""
        return float(max(pdist(contour.points @ self.geometry.axes).max() for contour, _ in self.contours))

    @property
    def volume_mm3(self) -> float:
        """Each contour's area, times the distance to halfway between its neighbours."""
        levels = np.unique(self.slices)
        heights = self.geometry.heights
        depths = np.gradient(heights[levels]) if len(levels) > 1 else np.gradient(heights)[levels]
        total = 0.0
        for contour, k in self.contours:
            x, y = contour.points.T
            area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
            total += (area if contour.inclusion else -area) * depths[np.searchsorted(levels, k)]
        return float(total * np.linalg.norm(np.cross(*self.geometry.axes)))

    def mask(self, start: Ints, shape: Ints) -> Bools:
        """A box of the scan's voxels, each pixel split in four, so that the edge can run through a contour's points."""
        mask = np.zeros(shape * [_FINER, _FINER, 1], bool)
        # The nudge keeps a place from lying exactly on a diagonal edge.
        places = (np.argwhere(np.ones(mask.shape[:2])) + 0.5) / _FINER - 0.5 + start[:2] + [1e-3, 0]
        for contour, k in sorted(self.contours, key=lambda pair: not pair[0].inclusion):
            inside = Polygon(contour.points).contains_points(places).reshape(mask.shape[:2])
            mask[inside, k - start[2]] = contour.inclusion
        return mask


def nodules_of(outlines: Sequence[Drawn], thickness: float) -> list[list[Drawn]]:
    """Joins outlines that come within a tolerance, which shrinks until no nodule has more than four."""
    trees = [KDTree(outline.points) for outline in outlines]
    apart = np.array([[tree.query(outline.points)[0].min() for outline in outlines] for tree in trees])
    tolerance, groups = thickness, np.zeros(0, int)
    while outlines and tolerance >= _LEAST_TOLERANCE:
        groups = connected_components(apart <= tolerance, directed=False)[1]
        if np.bincount(groups).max() <= _RADIOLOGISTS:
            break
        tolerance *= 0.9
    nodules = [[outlines[index] for index in np.flatnonzero(groups == group)] for group in np.unique(groups)]
    return sorted(nodules, key=lambda readings: readings[0].points[:, 2].mean())


def consensus(outlines: Sequence[Drawn]) -> tuple[Bools, Floats]:
    """The voxels inside at least half of the outlines, and their affine to LPS."""
    points, geometry = np.concatenate([outline.points for outline in outlines]), outlines[0].geometry
    start, shape = points.min(axis=0) - 1, np.ptp(points, axis=0) + 3
    mask = 2 * np.sum([outline.mask(start, shape) for outline in outlines], axis=0) >= len(outlines)
    first = start + np.array([1, 1, 0]) * (0.5 / _FINER - 0.5)
    origins = geometry.lps_from_voxel(first + np.arange(shape[2])[:, None] * [0, 0, 1])
    # A file has one spacing, so uneven slices are repeated at the finest.
    heights = origins @ geometry.normal
    even = np.linspace(heights[0], heights[-1], round(np.ptp(heights) / np.diff(heights).min()) + 1)
    mask = mask[:, :, np.abs(even[:, None] - heights).argmin(axis=1)]
    affine = np.eye(4)
    affine[:3] = np.array([*geometry.axes / _FINER, (origins[-1] - origins[0]) / (len(even) - 1), origins[0]]).T
    return mask, affine
