"""The one way from a mark to a result, behind every interface."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from os import PathLike

import numpy as np

from monai_nodule.arrays import Network, Vector, vector
from monai_nodule.errors import InputError
from monai_nodule.linear import LinearModel
from monai_nodule.outline.descriptors import describe
from monai_nodule.outline.outline import NotOutlinedError, Outline, Source
from monai_nodule.outline.pyradiomics import standard_radiomics
from monai_nodule.outline.traits import ATTRIBUTES
from monai_nodule.points.point import Point
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.batching import map_batched
from monai_nodule.scoring.bundles import COMBINATION, default_model, find_bundle
from monai_nodule.scoring.mark import Mark, marks_from_points, with_scans
from monai_nodule.scoring.models import PARTS, Models
from monai_nodule.scoring.result import Mask, Model, Nodule, Result
from monai_nodule.scoring.runtime import resolve_device
from monai_nodule.scoring.safeguards import scan_warnings, thick_slices, too_large_to_reassure

_BATCH = 8


class Scorer:
    """Outlines, measures and scores nodules. Make one and keep it: it holds the networks.

        result = Scorer().score(open_scan("ct/"), read_points("F.mrk.json"))

    Args:
        model: "combined", "rgd" or "mcn"; or "outline", which measures without scoring. By default the
            first of these that `bundles` holds.
        bundles: a folder with the model's bundle. Those that it depends on default to the shipped ones.
        device: "auto", "cpu" or "cuda".
        radiomics: whether to add pyradiomics' standard features of each outline.
        networks: networks to run in place of those that the bundles would load, by model.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        bundles: str | PathLike[str] | None = None,
        device: str = "auto",
        radiomics: bool = False,
        networks: Mapping[str, Network] | None = None,
    ) -> None:
        model = model or default_model(bundles)
        if model not in PARTS:
            raise InputError(f"Unknown model {model!r}; expected one of {', '.join(PARTS)}.")
        self.device = resolve_device(device)
        self._bundle = bundle = find_bundle(model, bundles, required=True)
        self._models = Models(PARTS[model], bundles, self.device, networks)
        self._combination = LinearModel.read(bundle.root / COMBINATION) if model == "combined" else None
        self._join = (networks or {}).get("combined")
        self._radiomics = standard_radiomics() if radiomics else None
        self.model = Model(model, bundle.metadata["version"], bundle.score_meaning)

    def score(
        self,
        scan: Scan,
        points: Iterable[Point],
        *,
        frame_hints: bool = True,
        on_progress: Callable[[], object] = lambda: None,
    ) -> Result:
        """Scores points on an open scan. A viewer, whose frame is beyond doubt, turns `frame_hints` off."""
        marks = [replace(mark, frame_hints=frame_hints) for mark in marks_from_points(scan.source, points)]
        return Result(self.model, list(self._score_marks(((mark, scan) for mark in marks), "click", on_progress)))

    def score_cohort(
        self, marks: Sequence[Mark], *, source: Source = "click", on_progress: Callable[[], object] = lambda: None
    ) -> Result:
        """Scores the rows of `read_cohort`. Each scan is opened once, and a bad row stops no other."""
        order = sorted(range(len(marks)), key=lambda index: (marks[index].path, marks[index].series or ""))
        nodules = dict(
            zip(order, self._score_marks(with_scans(marks[i] for i in order), source, on_progress), strict=True)
        )
        return Result(self.model, [nodules[index] for index in range(len(marks))])

    def _score_marks(
        self, pairs: Iterator[tuple[Mark, Scan | str]], source: Source, on_progress: Callable[[], object]
    ) -> Iterator[Nodule]:
        # A CPU gains nothing from batches.
        while batch := list(islice(pairs, 1 if self.device == "cpu" else _BATCH)):
            for nodule in map_batched(lambda pair: self._score_mark(*pair, source), batch):
                on_progress()
                yield nodule

    def _score_mark(self, mark: Mark, scan: Scan | str, source: Source) -> Nodule:
        if not isinstance(scan, Scan):
            return replace(_unscored(mark, None), message=scan)
        nodule = _unscored(mark, scan)
        try:
            outline = self._models.finder.find(scan, mark, source)
        except NotOutlinedError as error:
            return replace(nodule, status=error.status, message=str(error))
        except InputError as error:
            return replace(nodule, message=str(error))
        if self._radiomics:
            nodule = replace(nodule, radiomics=self._radiomics(outline))
        nodule = _measured(nodule, outline)
        return self._judged(nodule, scan, outline) if self._models.parts else nodule

    def _probabilities(self, outline: Outline) -> tuple[float, dict[str, float]]:
        """The model's score, and each part's own."""
        logits = self._models.logits(outline)
        scores = {name: self._models.parts[name].probability(logit) for name, logit in logits.items()}
        if not self._combination:
            return scores[self.model.name], scores
        (joined,) = (self._join or self._combination)(self._combination.row(logits | describe(outline)))
        return self._bundle.probability(float(joined[0, 0])), scores

    def _judged(self, nodule: Nodule, scan: Scan, outline: Outline) -> Nodule:
        score, scores = self._probabilities(outline)
        warnings = scan_warnings(scan, outline)
        calibration = self._bundle.calibration
        verdict = calibration.verdict(score) if calibration else "uncertain"
        if not calibration:
            warnings.append("This bundle has no calibration, so its verdict is always uncertain.")
        if verdict == "low_suspicion":
            if reason := too_large_to_reassure(outline):
                warnings.append(reason)
            if reason or thick_slices(scan, outline):
                verdict = "uncertain"
        rounded = {name: round(value, 4) for name, value in scores.items()}
        return replace(
            nodule, status="scored", score=round(score, 4), verdict=verdict, scores=rounded, warnings=warnings
        )


def _unscored(mark: Mark, scan: Scan | None) -> Nodule:
    point = None
    if mark.point and (scan or mark.point.frame == "lps"):
        point = _rounded(mark.point.lps_in(scan.geometry) if scan else mark.point.position, 3)
    return Nodule(name=mark.name, image=mark.image, patient_id=mark.patient_id, point_lps=point, status="unreadable")


def _measured(nodule: Nodule, outline: Outline) -> Nodule:
    size = outline.measurements
    return replace(
        nodule,
        status="outlined",
        centre_lps=_rounded(vector(outline.grid.lps_from_voxel(outline.centre)), 2),
        long_axis_mm=round(size.long_axis_mm, 1),
        short_axis_mm=round(size.short_axis_mm, 1),
        volume_mm3=round(size.volume_mm3, 1),
        mean_hu=round(size.mean_hu),
        attributes={name: round(outline.traits[name], 2) for name in ATTRIBUTES},
        outline_source=outline.source,
        mask=Mask.of(outline),
    )


def _rounded(position: Vector, digits: int) -> Vector:
    return vector(np.round(position, digits))
