"""Runs the product's own path on a cohort's nodules and notes what it finds."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from monai_nodule.arrays import Floats
from monai_nodule.cohorts.labels import Case
from monai_nodule.errors import InputError
from monai_nodule.outline.descriptors import describe
from monai_nodule.outline.outline import NotOutlinedError, Outline, Source
from monai_nodule.points.point import Point
from monai_nodule.scans.masks import open_mask
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.mark import Mark, with_scans
from monai_nodule.scoring.models import Models
from monai_nodule.scoring.safeguards import thick_slices, too_large_to_reassure
from monai_nodule.study.observations import STARTS, Observation


def observe(
    cases: Sequence[Case], models: Models, starts: Sequence[str] = STARTS
) -> Iterator[tuple[int, str, Observation]]:
    """Each case's index, start and observation. Clicks fall at seeded random places inside the mask."""
    pairs = tqdm(with_scans(case.mark for case in cases), "Scoring", len(cases), leave=False, disable=None)
    for index, (mark, scan) in enumerate(pairs):
        if not isinstance(scan, Scan):
            raise InputError(scan)
        if mark.mask is None:
            yield index, "click", _observation(models, scan, mark, "click", None)
            continue
        truth = open_mask(mark.mask, near=mark.point.lps_in(scan.geometry) if mark.point else None)
        rng = np.random.default_rng(zlib.crc32(f"{mark.patient_id}/{mark.name}".encode()))
        for start in starts:
            if start == "mask":
                yield index, start, _observation(models, scan, mark, "mask", truth)
            else:
                click = Point(lps=rng.choice(truth[1]) + rng.uniform(-0.5, 0.5, 3))
                yield (
                    index,
                    start,
                    _observation(
                        models, scan, replace(mark, point=click, mask=None, frame_hints=False), "click", truth
                    ),
                )


def _observation(
    models: Models, scan: Scan, mark: Mark, source: Source, truth: tuple[Scan, Floats] | None
) -> Observation:
    try:
        outline = models.finder.find(scan, mark, source)
    except NotOutlinedError as error:
        return Observation(error.status, {})
    values = {
        **(_against(truth[0], outline) if truth else {}),
        "mean_diameter_mm": outline.measurements.mean_diameter_mm,
        "safeguarded": float(bool(too_large_to_reassure(outline) or thick_slices(scan, outline))),
        **models.logits(outline),
        **describe(outline),
    }
    return Observation("scored", values)


def _against(mask: Scan, outline: Outline) -> dict[str, float]:
    geometry = mask.geometry
    voxel_mm3 = np.linalg.norm(np.cross(*geometry.axes)) * np.diff(geometry.heights).mean()
    # The whole mask counts, also where it lies outside the outline's cube.
    true_mm3 = float(mask.read((slice(None),) * 3).sum() * voxel_mm3)
    inside = outline.shares >= 0.5
    own_mm3, shared_mm3 = (
        float(part.sum()) * outline.grid.spacing**3 for part in (inside, mask.sample(outline.grid, floor=0)[inside])
    )
    return {"dice": 2 * shared_mm3 / (own_mm3 + true_mm3), "volume_ratio": outline.measurements.volume_mm3 / true_mm3}
