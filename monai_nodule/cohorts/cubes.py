"""Cuts each nodule's training cube once, through the reader that scoring uses, into a cache on disk."""

from __future__ import annotations

import hashlib
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from monai_nodule.arrays import Array, Bools, Floats, vector
from monai_nodule.errors import InputError
from monai_nodule.files import write_bytes
from monai_nodule.outline.bulk import ON_AIR, is_plain_lung
from monai_nodule.outline.outline import NotOutlinedError
from monai_nodule.scans.fingerprint import fingerprint
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.masks import open_mask
from monai_nodule.scans.opening import open_scan
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.bundles import find_bundle
from monai_nodule.scoring.finder import Finder
from monai_nodule.scoring.mark import Mark
from monai_nodule.scoring.models import Models

_FORMAT_VERSION = 2
_CENTRED_MM = 3


@dataclass(frozen=True)
class Cube:
    """`mask` is the cohort's own, or else model-labelled; it is empty where nothing could be outlined."""

    grid: Grid
    hu: Array
    mask: Bools


@dataclass(frozen=True)
class CubeCache:
    """A cube's file is named after all that it is cut from, so a changed scan, mask or point gets a new one."""

    folder: Path
    size: int
    spacing: float

    def fill(self, marks: Sequence[Mark], jobs: int = 1) -> list[Path]:
        """Each mark's file. A scan is opened only if one of its cubes is missing, and then once."""
        known, paths, missing = cache(fingerprint), [], defaultdict(list)
        for mark in marks:
            place = mark.point and (mark.point.frame, mark.point.position)
            key = _FORMAT_VERSION, self.size, self.spacing, known(mark.path), mark.series, place
            digest = hashlib.sha256(repr((key, mark.mask and known(mark.mask))).encode()).hexdigest()
            paths.append(self.folder / f"{digest[:32]}.npz")
            if not paths[-1].exists():
                missing[mark.path, mark.series].append((mark, paths[-1]))
        # Starting a worker takes as long as cutting a hundred small cubes.
        work = Parallel(jobs if len(missing) > 100 else 1, return_as="generator")
        done = work(delayed(self._cut_scan)(wanted) for wanted in missing.values())
        list(tqdm(done, "Cutting cubes", len(missing), leave=False, disable=None))
        return paths

    def read(self, marks: Sequence[Mark]) -> list[Cube]:
        """Return each row's cube, cutting those that aren't in the cache yet."""
        cubes = []
        for path in self.fill(marks):
            with np.load(path) as arrays:
                hu = arrays["hu"]
                mask = np.unpackbits(arrays["mask"], count=hu.size).reshape(hu.shape).view(bool)
                cubes.append(Cube(Grid(vector(arrays["origin"]), self.size, self.spacing), hu, mask))
        return cubes

    def _cut_scan(self, wanted: list[tuple[Mark, Path]]) -> None:
        scan = open_scan(wanted[0][0].path, series=wanted[0][0].series)
        for mark, path in wanted:
            cube, buffer = self._cut(scan, mark), io.BytesIO()
            np.savez(buffer, origin=cube.grid.origin, hu=cube.hu, mask=np.packbits(cube.mask))
            write_bytes(path, buffer.getvalue())

    def _cut(self, scan: Scan, mark: Mark) -> Cube:
        point = mark.point.lps_in(scan.geometry) if mark.point else None
        try:
            mask, positions = open_mask(mark.mask, near=point) if mark.mask else _outlined(scan, mark)
        except NotOutlinedError:
            return Cube(
                Grid((0, 0, 0), self.size, self.spacing), *(np.zeros((self.size,) * 3, t) for t in ("i2", bool))
            )
        centre = positions.mean(axis=0)
        grid = cube_grid(
            point if point and np.abs(centre - point).max() < _CENTRED_MM else centre, self.size, self.spacing
        )
        inside = mask.sample(grid, floor=0) >= 0.5
        if not inside.any():
            raise InputError(f"The mask of {mark.name!r} is too small to show at {self.spacing:g} mm.")
        hu = whole_hu(scan, grid)
        if mark.mask and is_plain_lung(hu, inside):
            raise InputError(f"The mask of {mark.name!r} {ON_AIR}")
        return Cube(grid, hu, inside)


def cube_grid(centre: Floats | Sequence[float], size: int, spacing: float) -> Grid:
    """`centre` falls into voxel `size // 2`, so a scan that is itself such a cube is taken whole."""
    return Grid.around(np.subtract(centre, spacing / 2), size=size, spacing=spacing)


def whole_hu(scan: Scan, grid: Grid) -> Array:
    """Return the scan on the grid, rounded to whole HU as int16."""
    return np.rint(scan.sample(grid)).clip(max=np.iinfo(np.int16).max).astype(np.int16)


def _outlined(scan: Scan, mark: Mark) -> tuple[Scan, Floats]:
    outline = _shipped_finder().find(scan, replace(mark, frame_hints=False))
    return Scan.from_array(outline.shares, affine_lps=outline.grid.affine), outline.positions


@cache
def _shipped_finder() -> Finder:
    return Models({"outline": find_bundle("outline")}, "cpu").finder
