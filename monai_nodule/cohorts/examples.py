"""Cuts a cohort's training cubes, through the same reader that scoring uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from statistics import fmean

import numpy as np
from tqdm import tqdm

from monai_nodule.arrays import Array, Floats
from monai_nodule.cohorts.labels import Case
from monai_nodule.errors import InputError
from monai_nodule.sampling.example import Example
from monai_nodule.scans.grid import Grid
from monai_nodule.scans.masks import open_mask
from monai_nodule.scans.opening import open_scan, open_volume
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.mark import Mark


def cut_examples(cases: Sequence[Case], *, size: int, spacing: float) -> list[Example]:
    """A cube around each case's mask."""
    opened = lru_cache(1)(open_scan)
    examples, grids = [], []
    for case in tqdm(cases, "Reading nodules", leave=False, disable=None):
        mark = case.mark
        if mark.mask is None:
            raise InputError(f"{case.record.where} has no mask, which training needs.")
        scan = opened(mark.path, series=mark.series)
        point = mark.point.lps_in(scan.geometry) if mark.point else None
        mask, positions = open_mask(mark.mask, near=point)
        centre = positions.mean(axis=0)
        grid = _grid(point if point and np.abs(centre - point).max() < 3 else centre, size, spacing)
        inside = mask.sample(grid, floor=0) >= 0.5
        if not inside.any():
            raise InputError(f"{case.record.where}: the mask is too small to show at {spacing:g} mm.")
        ratings = case.attributes | ({"rating": fmean(case.ratings)} if case.ratings else {})
        examples.append(Example(_cube(scan, grid), inside, np.zeros_like(inside), ratings, case.target, spacing))
        grids.append(grid)
    return _with_neighbours(examples, grids, [case.mark.patient_id for case in cases])


def cut_background(marks: Sequence[Mark], *, size: int, spacing: float) -> list[Example]:
    """A cube around each mark, none of which is near a nodule."""
    opened = lru_cache(1)(open_volume)
    nothing = np.zeros((size,) * 3, bool)
    examples = []
    for mark in marks:
        if mark.problem or not mark.point:
            raise InputError(mark.problem or f"The background place {mark.name!r} has no position.")
        scan = opened(mark.path, series=mark.series)
        cube = _cube(scan, _grid(mark.point.lps_in(scan.geometry), size, spacing))
        examples.append(Example(cube, nothing, nothing, spacing=spacing))
    return examples


def _grid(centre: Floats | Sequence[float], size: int, spacing: float) -> Grid:
    """`centre` falls into voxel `size // 2`, so a scan that is itself such a cube is taken whole."""
    return Grid.around(np.subtract(centre, spacing / 2), size=size, spacing=spacing)


def _cube(scan: Scan, grid: Grid) -> Array:
    return np.rint(scan.sample(grid)).clip(max=np.iinfo(np.int16).max).astype(np.int16)


def _with_neighbours(examples: list[Example], grids: list[Grid], patients: list[str | None]) -> list[Example]:
    """Marks each patient's nodules in one another's cubes, so that none is taught as a miss."""
    positions = defaultdict(list)
    for example, grid, patient in zip(examples, grids, patients, strict=True):
        positions[patient].append(grid.lps_from_voxel(np.argwhere(example.mask)))
    marked = []
    for example, grid, patient in zip(examples, grids, patients, strict=True):
        voxels = np.rint(grid.voxel_from_lps(np.concatenate(positions[patient]))).astype(int)
        every = np.zeros_like(example.mask)
        every[tuple(voxels[((voxels >= 0) & (voxels < grid.size)).all(axis=1)].T)] = True
        marked.append(replace(example, others=every & ~example.mask))
    return marked
