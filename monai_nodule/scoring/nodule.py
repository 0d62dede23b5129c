"""The answer for one mark."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Literal

from monai_nodule.arrays import Vector
from monai_nodule.clinical.advice import Advice
from monai_nodule.clinical.facts import UNSTATED, Facts
from monai_nodule.clinical.growth import Growth
from monai_nodule.errors import InputError
from monai_nodule.outline.outline import Refusal, Source
from monai_nodule.scans.exam import Exam
from monai_nodule.scans.scan import Scan
from monai_nodule.scoring.calibration import Verdict
from monai_nodule.scoring.mask import Mask
from monai_nodule.scoring.planes import Plane, sample_planes
from monai_nodule.scoring.saliency import Saliency
from monai_nodule.scoring.scan_file import OpenScan

Status = Literal["scored", "outlined"] | Refusal
_NO_ADVICE = Advice()
_NO_EXAM = Exam()


@dataclass(frozen=True, kw_only=True, slots=True)
class Nodule:
    """If it couldn't be outlined, `message` says why and the figures are None.

    The attributes from `mask` on are not written with it.

    Attributes:
        dense_part_mm: the mean diameter of its largest piece from -300 HU up, whatever its type.
        benign_sign_seen: whether the image shows the stated benign sign; None if none is stated or it can't tell.
        scan: opens the scan that it was found in.
        planes, exam: what a report shows of that scan. They are taken when the nodule is pickled, in its place.
        prior: the same nodule in an earlier scan.
        growth_unknown: whether it has a partner in an earlier scan that it couldn't be compared with.
        guidance: the advice in parts, from which the patient's is made.
        columns: the other cells of its row in a cohort, as text. Tables have them, and JSON doesn't.
        mask_file: the mask that its row in a cohort names.
        features, saliency_map: by model, what `save_result` writes into the files `embeddings` and `saliency`.
    """

    name: str
    image: str
    series: str | None = None
    patient_id: str | None = None
    point_lps: Vector | None = None
    status: Status
    message: str | None = None
    warnings: list[str] = field(default_factory=list)
    score: float | None = None
    verdict: Verdict | None = None
    scores: dict[str, float] = field(default_factory=dict)
    size_score: float | None = None
    explanation: str | None = None
    centre_lps: Vector | None = None
    long_axis_mm: float | None = None
    short_axis_mm: float | None = None
    mean_diameter_mm: float | None = None
    long_axis_lps: list[list[float]] | None = None
    short_axis_lps: list[list[float]] | None = None
    volume_mm3: float | None = None
    mean_hu: float | None = None
    type: str | None = None
    solid_core_mm: float | None = None
    solid_core_long_axis_mm: float | None = None
    dense_part_mm: float | None = None
    benign_sign_seen: bool | None = None
    attributes: dict[str, float] = field(default_factory=dict)
    facts: Facts = UNSTATED
    growth: Growth | None = None
    lung_rads: str | None = None
    fleischner: str | None = None
    brock_risk: float | None = None
    advice: tuple[str, ...] = ()
    outline: str | None = None
    outline_source: Source | None = None
    report: str | None = None
    dicom: str | None = None
    embeddings: str | None = None
    saliency: dict[str, str] = field(default_factory=dict)
    radiomics: dict[str, float | None] | None = None
    mask: Mask | None = field(default=None, repr=False, compare=False)
    scan: Callable[[], Scan] | None = field(default=None, repr=False, compare=False)
    planes: tuple[Plane, ...] = field(default=(), repr=False, compare=False)
    exam: Exam = field(default=_NO_EXAM, repr=False, compare=False)
    prior: Nodule | None = field(default=None, repr=False, compare=False)
    growth_unknown: bool = field(default=False, repr=False, compare=False)
    guidance: Advice = field(default=_NO_ADVICE, repr=False, compare=False)
    columns: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    mask_file: Path | None = field(default=None, repr=False, compare=False)
    features: dict[str, list[float]] = field(default_factory=dict, repr=False, compare=False)
    saliency_map: Saliency | None = field(default=None, repr=False, compare=False)

    def planes_in(self, scan: Scan) -> tuple[Plane, ...]:
        """Sample the measured axial slice, and two planes through the centre; none unless it was outlined."""
        if not (self.centre_lps and self.long_axis_lps):
            return ()
        return tuple(sample_planes(scan, self.centre_lps, self.long_axis_lps[0][2]))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the report's three planes with the nodule, since an open scan leaves its voxels behind."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        if isinstance(self.scan, OpenScan) and not self.planes:
            # A file that has changed gives no planes, and the report then says so.
            with suppress(InputError):
                values |= {"planes": self.planes_in(self.scan()), "exam": self.scan().exam}
        return partial(Nodule, **values), ()

    def to_dict(self) -> dict[str, Any]:
        """Return the nodule as `scores.json` has it."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.compare}
        if self.radiomics is None:
            del values["radiomics"]
        values |= {"facts": self.facts.stated(), "growth": self.growth and asdict(self.growth)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Nodule:
        """Undo `to_dict`."""
        tuples = {
            name: tuple(values[name]) for name in ("point_lps", "centre_lps", "advice") if values[name] is not None
        }
        parts = {"facts": Facts(**values["facts"]), "growth": values["growth"] and Growth(**values["growth"])}
        arguments: dict[str, Any] = values | tuples | parts
        return cls(**arguments)
