"""The one way from a mark to a result, behind every interface."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from monai_nodule import __version__, ranks
from monai_nodule.arrays import vector
from monai_nodule.clinical.facts import UNSTATED, Facts, shared_by
from monai_nodule.errors import InputError
from monai_nodule.outline.outline import NotOutlinedError, Source
from monai_nodule.outline.pyradiomics import Radiomics
from monai_nodule.points.point import Point
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.advising import advised
from monai_nodule.scoring.batching import map_in_batches
from monai_nodule.scoring.bundles import default_model, find_bundle, overlap_note
from monai_nodule.scoring.chain import load_chain
from monai_nodule.scoring.comparing import compared, not_compared
from monai_nodule.scoring.identity import identity_notes, scan_key, with_checked_patients, with_shared_facts
from monai_nodule.scoring.journal import Journal
from monai_nodule.scoring.judging import judged
from monai_nodule.scoring.mark import Mark, marks_from_points, with_scans
from monai_nodule.scoring.measuring import measured
from monai_nodule.scoring.models import Loader, Models
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.prior import Prior
from monai_nodule.scoring.result import Model, Result
from monai_nodule.scoring.runtime import resolve_device
from monai_nodule.scoring.saliency import Saliency
from monai_nodule.scoring.scan_file import OpenScan, ScanFile, state_at
from monai_nodule.scoring.threads import map_in_threads, quiet_blas

Progress = Callable[[], object]


class Scorer:
    """Outlines, measures and scores nodules. Make one and keep it: it holds the networks.

        result = Scorer().score(open_scan("ct/"), read_points("F.mrk.json"))

    Args:
        model: "combined", "rgd", "mcn" or a model of your own; or "outline", which measures without scoring.
            By default the first that `bundles` holds.
        bundles: a folder with the model's bundle. Those that it depends on default to the shipped ones.
        device: "auto", "cpu" or "cuda".
        radiomics: whether to add pyradiomics' standard features of each outline; or a pyradiomics parameter file.
        embeddings: whether to keep each model's features of each nodule. They need torch.
        saliency: whether to map what each model's score rests on, which takes seconds for each nodule.
        load: gives a bundle's chain on a device, in place of `load_chain`.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        bundles: str | PathLike[str] | None = None,
        device: str = "auto",
        radiomics: bool | str | PathLike[str] = False,
        embeddings: bool = False,
        saliency: bool = False,
        load: Loader | None = None,
    ) -> None:
        model = model or default_model(bundles)
        self.device = resolve_device(device)
        self._bundle = bundle = find_bundle(model, bundles)
        load = load or partial(load_chain, embeddings=embeddings)
        self._models = Models(bundle.with_dependencies(), self.device, load)
        self._embeddings, self._saliency = embeddings, saliency
        if embeddings and not any(part.config.get("embedding_layers") for part in self._models.parts.values()):
            raise InputError(f"{bundle.root} has no embeddings: its inference config names no embedding_layers.")
        self._radiomics = Radiomics(radiomics if isinstance(radiomics, str | PathLike) else None) if radiomics else None
        versions = {name: part.metadata["version"] for name, part in self._models.bundles.items()}
        self.model = Model(model, versions.pop(model), bundle.score_meaning, versions)

    def score(
        self,
        scan: Scan,
        points: Iterable[Point],
        *,
        facts: Facts = UNSTATED,
        prior: Prior | None = None,
        frame_hints: bool = True,
        on_progress: Progress = lambda: None,
    ) -> Result:
        """Scores points on an open scan. `facts` hold for each point that doesn't state otherwise.

        A viewer, whose frame is beyond doubt, turns `frame_hints` off.
        """
        points = list(points)
        facts = facts | shared_by([point.facts for point in points])
        points = [Point.in_frame(point.frame, point.position, point.name, facts | point.facts) for point in points]
        if not prior:
            return self._result(self._on_scan(scan, points, frame_hints, on_progress), [scan.exam.patient_id])
        days, pairs = prior.days_before(scan), prior.pairs(scan, points)
        if any(point.facts.setting == "baseline" for point in points):
            raise InputError("A baseline scan has no earlier one, so a comparison needs the setting follow-up.")
        partners = [pair.point for pair in pairs if pair and not pair.mismatch]
        earlier = iter(self._on_scan(prior.scan, partners, frame_hints, lambda: None))
        nodules = self._on_scan(scan, points, frame_hints, on_progress)
        for row, pair in enumerate(pairs):
            if pair and pair.doubt and pair.mismatch:
                reason = f"The two points of this name are not one nodule: {pair.doubt.reason}. Check the names."
                nodules[row] = not_compared(nodules[row], reason)
            elif pair:
                nodules[row] = compared(nodules[row], next(earlier), days, self._models.finder.outliner, pair.doubt)
        unmatched = prior.unmatched(pairs)
        warnings = [*(f"{name} is marked in the prior scan alone." for name in unmatched), *prior.warnings(scan)]
        return replace(self._result(nodules, [scan.exam.patient_id], warnings), prior_only=unmatched)

    def score_cohort(
        self,
        marks: Sequence[Mark],
        *,
        facts: Facts = UNSTATED,
        source: Source = "click",
        resume_in: str | PathLike[str] | None = None,
        shared: bool = False,
        on_progress: Progress = lambda: None,
    ) -> Result:
        """Scores the rows of `read_cohort`. Each scan is opened once, and a bad row stops no other.

        Args:
            resume_in: a folder that keeps the progress until `save_result` writes the result there.
            shared: whether `torchrun`'s ranks share the scans. The first then gets all rows, and the others none.
        """
        scans = sorted(set(map(scan_key, marks)))
        mine = scans[ranks.rank() :: ranks.world_size()] if shared else scans
        files = {scan: ScanFile.at(scan[0], scan[1] or None) for scan in mine}
        marks = with_checked_patients(with_shared_facts(marks), files)
        nodules, waiting = {}, []
        weights = [state_at(bundle.root) for bundle in self._models.bundles.values()]
        extras = self._radiomics and self._radiomics.parameters, self._embeddings, self._saliency
        recipe = __version__, self.model, weights, facts, source, extras
        with Journal(Path(resume_in) if resume_in else None) as journal:
            for row, mark in enumerate(marks):
                if file := files.get(scan_key(mark)):
                    key = journal.key(recipe, row, mark, file.state, mark.mask and state_at(mark.mask))
                    if kept := journal.take(key):
                        nodules[row] = replace(kept, scan=file, columns=mark.columns, mask_file=mark.mask)
                        on_progress()
                    else:
                        waiting.append((file, row, key))
            waiting.sort(key=lambda entry: (entry[0].path, entry[0].series or ""))
            answers = self._score_marks(with_scans(marks[row] for _, row, _ in waiting), facts, source, on_progress)
            for (file, row, key), nodule in zip(waiting, answers, strict=True):
                journal.add(key, nodule)
                nodules[row] = replace(nodule, scan=file, columns=marks[row].columns, mask_file=marks[row].mask)
        if shared:
            nodules = {row: nodule for share in ranks.gathered("scores", nodules) for row, nodule in share.items()}
        return self._result(
            [nodules.pop(row) for row in sorted(nodules)], [mark.patient_id for mark in marks], identity_notes(marks)
        )

    def _result(self, nodules: list[Nodule], patients: list[str | None], warnings: Sequence[str] = ()) -> Result:
        overlap = overlap_note(patients, self._models.bundles.values())
        notes = [*warnings, *filter(None, [overlap])]
        return Result(self.model, advised(nodules), notes, scored_by=tuple(self._models.parts))

    def _on_scan(self, scan: Scan, points: list[Point], hints: bool, on_progress: Progress) -> list[Nodule]:
        pairs = ((replace(mark, frame_hints=hints), scan) for mark in marks_from_points(scan.source, points))
        nodules, opened = self._score_marks(pairs, UNSTATED, "click", on_progress), OpenScan(scan)
        return [replace(nodule, scan=opened) for nodule in nodules]

    def _score_marks(
        self, pairs: Iterator[tuple[Mark, Scan | str]], facts: Facts, source: Source, on_progress: Progress
    ) -> Iterator[Nodule]:
        def work(pair: tuple[Mark, Scan | str]) -> Nodule:
            return self._score_mark(*pair, facts, source)

        with quiet_blas:
            for nodule in (map_in_threads if self.device == "cpu" else map_in_batches)(work, pairs):
                on_progress()
                yield nodule

    def _score_mark(self, mark: Mark, scan: Scan | str, facts: Facts, source: Source) -> Nodule:
        nodule = _unscored(mark, scan if isinstance(scan, Scan) else None)
        try:
            nodule = replace(nodule, facts=nodule.facts | facts | mark.facts)
            if not isinstance(scan, Scan):
                return replace(nodule, message=scan)
            outline = self._models.finder.find(scan, mark, source)
        except NotOutlinedError as error:
            return replace(nodule, status=error.status, message=str(error))
        except InputError as error:
            return replace(nodule, message=str(error))
        nodule = measured(nodule, scan, outline)
        if self._radiomics:
            try:
                nodule = replace(nodule, radiomics=self._radiomics(outline))
            except InputError as error:
                nodule = replace(nodule, radiomics={}, warnings=[*nodule.warnings, str(error)])
        if not self._models.parts:
            return nodule
        predictions = self._models.predict(outline)
        if self._embeddings:
            nodule = replace(nodule, features=self._models.embeddings(predictions))
        if self._saliency:
            nodule = replace(nodule, saliency_map=Saliency.of(outline, self._models))
        return judged(nodule, scan, outline, predictions, self._models.parts, self._bundle)


def _unscored(mark: Mark, scan: Scan | None) -> Nodule:
    point = None
    if mark.point and (scan or mark.point.frame == "lps"):
        point = vector(np.round(mark.point.lps_in(scan.geometry) if scan else mark.point.position, 3))
    facts = UNSTATED | Facts(age=scan.exam.age, sex=scan.exam.sex) if scan else UNSTATED
    return Nodule(
        name=mark.name,
        image=mark.image,
        series=mark.series,
        patient_id=mark.patient_id,
        point_lps=point,
        status="unreadable",
        facts=facts,
    )
