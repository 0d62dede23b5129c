"""The result, which is the same through every interface."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.patients import Patient, rows_by_patient
from monai_nodule.scoring.table import tabulate

if TYPE_CHECKING:
    import pandas

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Model:
    """`parts` has the version of each other bundle that it runs."""

    name: str
    version: str
    score_meaning: str
    parts: dict[str, str] = field(default_factory=dict)


def score_note(model: Model) -> str:
    """Return the sentences, which every report carries, on what the model's score means."""
    return f"The score ({model.name} {model.version}) is {model.score_meaning}. It is for research use."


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
        """Each patient's result, in order of first appearance."""
        groups = rows_by_patient(self.nodules)
        return [Patient.of([self.nodules[row] for row in rows], self.prior_only) for rows in groups]

    def table(self) -> tuple[list[str], Iterator[dict[str, Any]]]:
        """Return the columns of `scores.csv`, and its rows."""
        note = " ".join([score_note(self.model), *self.warnings[:1]])
        return tabulate(self.nodules, self.scored_by, {"note": note, "format_version": FORMAT_VERSION})

    def to_pandas(self) -> pandas.DataFrame:
        """Return the table of `scores.csv`, a row for each nodule. A cohort's other columns are text."""
        import pandas

        columns, rows = self.table()
        return pandas.DataFrame(rows, columns=columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `scores.json` has it."""
        return {
            "format_version": FORMAT_VERSION,
            "model": asdict(self.model),
            "warnings": self.warnings,
            "prior_only": self.prior_only,
            "nodules": [nodule.to_dict() for nodule in self.nodules],
            "patients": [asdict(patient) for patient in self.patients],
        }
