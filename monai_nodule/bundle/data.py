"""A cohort table as the items of a bundle's datasets."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from monai_nodule.bundle.errors import exiting_on_bad_input
from monai_nodule.cohorts.examples import cut_background, cut_examples
from monai_nodule.cohorts.folds import assign_folds, split
from monai_nodule.cohorts.labels import Case, read_cases
from monai_nodule.cohorts.table import read_cohort
from monai_nodule.errors import InputError


class CohortData:
    """A cohort, split by patient.

    Args:
        cohort: the table.
        fold: the fold to hold out, of `folds`; with none, every row is trained on.
        background: a table of places without a nodule, added to the training items.
    """

    @exiting_on_bad_input()
    def __init__(
        self, cohort: str | None, fold: int | None, folds: int, size: int, spacing: float, background: str | None = None
    ) -> None:
        if not cohort:
            raise InputError("No cohort was given. Add --cohort COHORT.csv.")
        self.trained_on, self.held_out = split(read_cases(str(cohort)), fold, folds)
        self._size, self._spacing = size, spacing
        unseen = {case.mark.patient_id for case in self.held_out}
        marks = read_cohort(str(background)) if background else []
        self._background = [mark for mark in marks if mark.patient_id not in unseen]

    @exiting_on_bad_input()
    def training_items(self) -> list[dict[str, Any]]:
        background = cut_background(self._background, size=self._size, spacing=self._spacing)
        return self._items(self.trained_on) + [{"example": example} for example in background]

    def inner_split(self, items: list[dict[str, Any]], folds: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """The training items less one of `folds` groups of patients, and that group; with 0, all items twice."""
        if not folds:
            return items, items
        inner = assign_folds([replace(case, fold=None) for case in self.trained_on], folds)
        pairs = list(zip(items, inner, strict=True))
        return [item for item, fold in pairs if fold], [item for item, fold in pairs if not fold]

    @exiting_on_bad_input()
    def validation_items(self) -> list[dict[str, Any]]:
        return self._items(self.held_out)

    @exiting_on_bad_input()
    def evaluation_items(self) -> list[dict[str, Any]]:
        """The fold that is held out or, with none, every row."""
        return self._items(self.held_out or self.trained_on)

    def _items(self, cases: Sequence[Case]) -> list[dict[str, Any]]:
        return [{"example": example} for example in cut_examples(cases, size=self._size, spacing=self._spacing)]

    @property
    def digest(self) -> str:
        """Changes with the rows that are trained on."""
        rows = [case.record.cells for case in self.trained_on] + [mark.name for mark in self._background]
        return hashlib.sha256(repr(rows).encode()).hexdigest()
