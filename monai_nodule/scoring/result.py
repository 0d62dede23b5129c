"""The result, which is the same through every interface."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.patients import Patient, rows_by_patient

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Model:
    """`parts` has the version of each other bundle that it runs."""

    name: str
    version: str
    score_meaning: str
    parts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """Nodules come in input order. `warnings` concern no single one of them.

    Attributes:
        prior_only: after a comparison, the names of the prior's nodules that are not accounted for today.
        scored_by: the models in each scored nodule's `scores`, known even if no nodule could be scored.
    """

    model: Model
    nodules: list[Nodule]
    warnings: list[str] = field(default_factory=list)
    prior_only: list[str] = field(default_factory=list)
    scored_by: tuple[str, ...] = field(default=(), compare=False)

    @cached_property
    def patients(self) -> list[Patient]:
        groups = rows_by_patient(self.nodules)
        return [Patient.of([self.nodules[row] for row in rows], self.prior_only) for rows in groups]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "model": asdict(self.model),
            "warnings": self.warnings,
            "prior_only": self.prior_only,
            "nodules": [nodule.to_dict() for nodule in self.nodules],
            "patients": [asdict(patient) for patient in self.patients],
        }
