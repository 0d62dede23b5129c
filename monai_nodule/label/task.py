"""A model as a MONAI Label task."""

from __future__ import annotations

import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from fastapi import HTTPException
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from monai_nodule.clinical.facts import Facts
from monai_nodule.label.outlines import write_label
from monai_nodule.label.params import points_of, thickness_of
from monai_nodule.reports.page import as_html
from monai_nodule.reports.wording import score_note
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.prior import Prior
from monai_nodule.scoring.scorer import Scorer


class NoduleTask(InferTask):  # type: ignore[misc]
    """Of type `deepgrow`, because stock clients send clicks to that type and list no classifier."""

    def __init__(self, scorer: Scorer, label_folder: Path) -> None:
        super().__init__(InferType.DEEPGROW, ["nodule"], 3, score_note(scorer.model))
        self.scorer = scorer
        self._label_folder = label_folder

    def is_valid(self) -> bool:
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
