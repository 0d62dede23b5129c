"""The one way from a mark to a result, behind every interface."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike

import numpy as np

from monai_nodule.arrays import Network, Vector, vector
from monai_nodule.errors import InputError
from monai_nodule.outline.outline import NotOutlinedError, Outline, Source
from monai_nodule.outline.pyradiomics import standard_radiomics
from monai_nodule.outline.traits import ATTRIBUTES
from monai_nodule.points.point import Point
from monai_nodule.scans.opening import open_scan
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.bundles import find_bundle
from monai_nodule.scoring.combination import Combination, evidence_of
from monai_nodule.scoring.mark import Mark, marks_from_points
from monai_nodule.scoring.models import PARTS, Models
from monai_nodule.scoring.result import Mask, Model, Nodule, Result
from monai_nodule.scoring.runtime import resolve_device
from monai_nodule.scoring.safeguards import scan_warnings, thick_slices, too_large_to_reassure


class Scorer:
    """Outlines, measures and scores nodules. Make one and keep it: it holds the networks.

        result = Scorer().score(open_scan("ct/"), read_points("F.mrk.json"))

    Args:
        model: "combined", "rgd" or "mcn".
        bundles: a folder with the model's bundle. Those that it depends on default to the shipped ones.
        device: "auto", "cpu" or "cuda".
        radiomics: whether to add pyradiomics' standard features of each outline.
        networks: networks to run in place of those that the bundles would load, by model.
    """

    def __init__(
        self,
        model: str = "combined",
        *,
        bundles: str | PathLike[str] | None = None,
        device: str = "auto",
        radiomics: bool = False,
        networks: Mapping[str, Network] | None = None,
    ) -> None:
        if model not in PARTS:
            raise InputError(f"Unknown model {model!r}; expected one of {', '.join(PARTS)}.")
        self.device = resolve_device(device)
        self._bundle = bundle = find_bundle(model, bundles, required=True)
        self._models = Models(PARTS[model], bundles, self.device, networks)
        self._join = ((networks or {}).get(model) or Combination.read(bundle.root)) if model == "combined" else None
        self._radiomics = standard_radiomics() if radiomics else None
        meaning = bundle.metadata["score_meaning"] if bundle.calibration else "the model's raw, uncalibrated output"
        self.model = Model(model, bundle.metadata["version"], meaning)

    def score(self, scan: Scan, points: Iterable[Point], *, on_progress: Callable[[], object] = lambda: None) -> Result:
        """Scores points on an open scan."""
        nodules = []
        for mark in marks_from_points(scan.source, points):
            nodules.append(self._score_mark(scan, mark, "click"))
            on_progress()
        return Result(self.model, nodules)

    def score_cohort(
        self, marks: Sequence[Mark], *, source: Source = "click", on_progress: Callable[[], object] = lambda: None
    ) -> Result:
        """Scores the rows of `read_cohort`. Each scan is opened once, and a bad row stops no other."""
        nodules = {}
        for index, scan in scans_of(marks):
            mark = marks[index]
            if isinstance(scan, Scan):
                nodules[index] = self._score_mark(scan, mark, source)
            else:
                nodules[index] = replace(_unscored(mark, None), message=scan)
            on_progress()
        return Result(self.model, [nodules[index] for index in range(len(marks))])

    def _score_mark(self, scan: Scan, mark: Mark, source: Source) -> Nodule:
        nodule = _unscored(mark, scan)
        try:
            outline = self._models.finder.find(scan, mark, source)
        except NotOutlinedError as error:
            return replace(nodule, status=error.status, message=str(error))
        except InputError as error:
            return replace(nodule, message=str(error))
        if self._radiomics:
            nodule = replace(nodule, radiomics=self._radiomics(outline))
        return self._judged(_measured(nodule, outline), scan, outline)

    def _probabilities(self, outline: Outline) -> tuple[float, dict[str, float]]:
        """The model's score, and each part's own."""
        logits = self._models.logits(outline)
        scores = {name: self._models.parts[name].probability(logit) for name, logit in logits.items()}
        if not self._join:
            return scores[self.model.name], scores
        (joined,) = self._join(evidence_of(outline, logits)[None])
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


def scans_of(marks: Sequence[Mark]) -> Iterator[tuple[int, Scan | str]]:
    """Each mark's index with its open scan, or with why there is none; scan by scan."""
    by_scan = defaultdict(list)
    for index, mark in enumerate(marks):
        if mark.problem:
            yield index, mark.problem
        else:
            by_scan[mark.path, mark.series].append(index)
    for (path, series), indices in by_scan.items():
        scan: Scan | str
        try:
            scan = open_scan(path, series=series)
        except InputError as error:
            scan = str(error)
        for index in indices:
            yield index, scan


def _unscored(mark: Mark, scan: Scan | None) -> Nodule:
    point = None
    if mark.point and (scan or mark.point.frame == "lps"):
        point = _rounded(mark.point.lps_in(scan.geometry) if scan else mark.point.position, 3)
    return Nodule(name=mark.name, image=mark.image, patient_id=mark.patient_id, point_lps=point, status="unreadable")


def _measured(nodule: Nodule, outline: Outline) -> Nodule:
    size = outline.measurements
    return replace(
        nodule,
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
