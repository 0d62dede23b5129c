"""The result, which is the same through every interface."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

import numpy as np

from monai_nodule.arrays import Bools, Floats, Vector
from monai_nodule.outline.outline import Outline, Refusal, Source
from monai_nodule.scoring.calibration import Verdict

FORMAT_VERSION = 1
RESEARCH_USE = "for research use"

Status = Literal["scored", "outlined"] | Refusal
_RANK = {"low_suspicion": 0, "uncertain": 1, "incomplete": 2, "suspicious": 3}


@dataclass(frozen=True, eq=False)
class Mask:
    """An outline cut to its box and one voxel more. `affine_lps` takes its indices to LPS."""

    voxels: Bools
    affine_lps: Floats

    @classmethod
    def of(cls, outline: Outline) -> Mask:
        inside = np.argwhere(outline.shares >= 0.5)
        start = inside.min(axis=0) - 1
        voxels = np.zeros(inside.max(axis=0) - start + 2, bool)
        voxels[tuple((inside - start).T)] = True
        affine = outline.grid.affine
        affine[:3, 3] = outline.grid.lps_from_voxel(start)
        return cls(voxels, affine)

    @property
    def positions(self) -> Floats:
        """`(N, 3)`: the LPS positions of the voxels inside."""
        return np.argwhere(self.voxels) @ self.affine_lps[:3, :3].T + self.affine_lps[:3, 3]

    def overlap(self, other: Mask) -> int:
        """How many voxels the two share; both lie on one lattice."""
        shift = np.rint((other.affine_lps[:3, 3] - self.affine_lps[:3, 3]) / self.affine_lps[0, 0]).astype(int)
        start, stop = np.maximum(shift, 0), np.minimum(shift + other.voxels.shape, self.voxels.shape)
        if (start >= stop).any():
            return 0
        own = self.voxels[tuple(map(slice, start, stop))]
        return int((own & other.voxels[tuple(map(slice, start - shift, stop - shift))]).sum())


@dataclass(frozen=True, kw_only=True)
class Nodule:
    """The answer for one mark. If it couldn't be outlined, `message` says why and the figures are None."""

    name: str
    image: str
    patient_id: str | None = None
    point_lps: Vector | None = None
    status: Status
    message: str | None = None
    warnings: list[str] = field(default_factory=list)
    score: float | None = None
    verdict: Verdict | None = None
    scores: dict[str, float] = field(default_factory=dict)
    centre_lps: Vector | None = None
    long_axis_mm: float | None = None
    short_axis_mm: float | None = None
    volume_mm3: float | None = None
    mean_hu: float | None = None
    attributes: dict[str, float] = field(default_factory=dict)
    outline: str | None = None
    outline_source: Source | None = None
    radiomics: dict[str, float | None] | None = None
    mask: Mask | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        values = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.name != "mask"}
        if self.radiomics is None:
            del values["radiomics"]
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


@dataclass(frozen=True, kw_only=True)
class Patient:
    """The worst of a patient's marked nodules. Without a `patient_id`, each image is a patient of its own."""

    patient_id: str | None
    images: list[str]
    marked: int
    unscored: int
    score: float | None
    verdict: Verdict | Literal["incomplete"]
    basis: str


@dataclass(frozen=True)
class Model:
    name: str
    version: str
    score_meaning: str


@dataclass(frozen=True)
class Result:
    """Nodules come in input order."""

    model: Model
    nodules: list[Nodule]

    @property
    def patients(self) -> list[Patient]:
        groups = defaultdict(list)
        for nodule in self.nodules:
            groups[nodule.patient_id, None if nodule.patient_id else nodule.image].append(nodule)
        return [_patient(nodules) for nodules in groups.values()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "model": asdict(self.model),
            "nodules": [nodule.to_dict() for nodule in self.nodules],
            "patients": [asdict(patient) for patient in self.patients],
        }


def _patient(nodules: list[Nodule]) -> Patient:
    scores = [nodule.score for nodule in nodules if nodule.score is not None]
    distinct, unscored = _count_distinct(nodules), len(nodules) - len(scores)
    basis = f"the worst of {distinct} marked nodule(s), not of the whole scan"
    return Patient(
        patient_id=nodules[0].patient_id,
        images=list(dict.fromkeys(nodule.image for nodule in nodules)),
        marked=distinct + unscored,
        unscored=unscored,
        score=max(scores, default=None),
        verdict=max((nodule.verdict or "incomplete" for nodule in nodules), key=_RANK.__getitem__),
        basis=basis + (f"; {unscored} point(s) not scored" if unscored else ""),
    )


def _count_distinct(nodules: list[Nodule]) -> int:
    """Two outlines in one image are one nodule if half of the smaller lies in the larger."""
    kept: dict[str, list[Mask]] = defaultdict(list)
    for nodule in nodules:
        if (mask := nodule.mask) and not any(
            2 * mask.overlap(other) >= min(mask.voxels.sum(), other.voxels.sum()) for other in kept[nodule.image]
        ):
            kept[nodule.image].append(mask)
    return sum(map(len, kept.values()))
