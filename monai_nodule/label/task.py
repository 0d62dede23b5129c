"""A model as a MONAI Label task: from a request's `params` to the result and its label volume."""

from __future__ import annotations

import gzip
import secrets
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fastapi import HTTPException
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from monai_nodule.clinical.facts import Facts
from monai_nodule.errors import InputError
from monai_nodule.points.point import Point
from monai_nodule.reports.page import as_html
from monai_nodule.reports.wording import score_note
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.itk_formats import write_with_itk
from monai_nodule.scans.nifti import nifti_bytes
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.mask import Mask
from monai_nodule.scoring.prior import Prior
from monai_nodule.scoring.scorer import Scorer

MAX_POINTS = 1000
_LONGEST_NAME = 200
_FORM = '{"points": [{"name": "F-1", "lps": [72.0, 77.3, -191.1]}]}'

# A label takes several copies of the scan's whole grid while it is written.
_one_at_a_time = threading.Lock()


class NoduleTask(InferTask):  # type: ignore[misc]
    """Of type `deepgrow`, because stock clients send clicks to that type and list no classifier."""

    def __init__(self, scorer: Scorer, label_folder: Path) -> None:
        super().__init__(InferType.DEEPGROW, ["nodule"], 3, score_note(scorer.model))
        self.scorer = scorer
        self._label_folder = label_folder

    def is_valid(self) -> bool:
        """Tell MONAI Label that the model is ready; it was loaded before the task was made."""
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """The label's file, unless `output` is "json", and the result. `image` is an open scan, in `prior` too."""
        scan, earlier = _scan_of(request), request.get("prior")
        prior = None
        if earlier:
            prior = Prior(
                _scan_of(earlier), points_of(earlier), earlier.get("days"), earlier.get("ignore_dates") is True
            )
        facts, hints = Facts.of(request), bool(request.get("frame_hints", True))
        try:
            result = self.scorer.score(scan, points_of(request), facts=facts, prior=prior, frame_hints=hints)
        except (torch.OutOfMemoryError, MemoryError):
            torch.cuda.empty_cache()
            raise HTTPException(
                503, "The server ran out of memory for this request. Try again, or with fewer points."
            ) from None
        document = result.to_dict()
        for entry, nodule in zip(document["nodules"], result.nodules, strict=True):
            entry["outline"] = nodule.mask and nodule.mask.to_dict()
        if request.get("report"):
            document["report"] = as_html(result, identified=False)
        if request.get("output") == "json":
            return None, document
        ending = ".nrrd" if request.get("result_extension") == ".nrrd" else ".nii.gz"
        path = self._label_folder / f"{secrets.token_hex(16)}{ending}"
        write_label(filter(None, (nodule.mask for nodule in result.nodules)), scan.geometry, path)
        return str(path), document


def _scan_of(request: dict[str, Any]) -> Scan:
    scan: Scan = request["image"]
    return replace(scan, thickness=max(scan.thickness, thickness_of(request)))


def points_of(params: Mapping[str, Any]) -> list[Point]:
    """`points`, each in a stated frame, then the stock clients' `foreground` voxels."""
    stated, foreground = params.get("points") or [], params.get("foreground") or []
    if not (isinstance(stated, list) and isinstance(foreground, list) and (stated or foreground)):
        raise InputError(f"No list of points was given. Expected params such as {_FORM}.")
    if len(stated) + len(foreground) > MAX_POINTS:
        raise InputError(f"A request takes at most {MAX_POINTS:,} points.")
    return [*map(_point, stated), *(Point(voxel=voxel) for voxel in foreground)]


def _point(stated: Any) -> Point:
    if not isinstance(stated, dict):
        raise InputError(f"A point must state its frame (lps, ras or voxel), as in {_FORM}.")
    name = "" if stated.get("name") is None else str(stated["name"])
    if len(name) > _LONGEST_NAME:
        raise InputError(f"A point's name takes at most {_LONGEST_NAME} characters.")
    # JSON can carry half a character, which no reply could.
    name = name.encode(errors="replace").decode()
    return Point(name, lps=stated.get("lps"), ras=stated.get("ras"), voxel=stated.get("voxel"), facts=Facts.of(stated))


def thickness_of(params: Mapping[str, Any]) -> float:
    """The slices' thickness, which a client may know though the file that it sent doesn't record it."""
    thickness = params.get("slice_thickness_mm") or 0
    if not isinstance(thickness, int | float) or not 0 <= thickness < 1000:
        raise InputError(f"slice_thickness_mm must be a number of millimetres, and is {thickness!r:.40}.")
    return float(thickness)


def write_label(masks: Iterable[Mask], geometry: Geometry, path: Path) -> None:
    """All outlines as label 1 on the scan's own grid, as `.nrrd` or `.nii.gz`."""
    with _one_at_a_time:
        _write(masks, geometry, path)


def _write(masks: Iterable[Mask], geometry: Geometry, path: Path) -> None:
    label = np.zeros(geometry.shape, np.uint8, order="F")
    for mask in masks:
        block, inside = mask.on(geometry)
        label[block] |= inside
    if path.suffix == ".nrrd":
        write_with_itk(path, label, geometry.affine)
    else:
        path.write_bytes(gzip.compress(nifti_bytes(label, geometry.affine), 1))
