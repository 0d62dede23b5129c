"""Splits a cohort by patient."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from monai_nodule.cohorts.labels import Case
from monai_nodule.errors import InputError


def assign_folds(cases: Sequence[Case], folds: int) -> list[int]:
    """Each case's fold: the table's modulo `folds`, or else patients dealt out in order of their worst nodule."""
    by_patient: dict[str | None, list[Case]] = defaultdict(list)
    for case in cases:
        by_patient[case.mark.patient_id].append(case)
    if all(case.fold is None for case in cases):
        shuffled = [list(by_patient)[index] for index in np.random.default_rng(0).permutation(len(by_patient))]
        ranked = sorted(shuffled, key=lambda patient: max(case.target for case in by_patient[patient]))
        fold_of = {patient: rank % folds for rank, patient in enumerate(ranked)}
    else:
        fold_of = {patient: _stated_fold(rows, folds) for patient, rows in by_patient.items()}
    return [fold_of[case.mark.patient_id] for case in cases]


def _stated_fold(cases: list[Case], folds: int) -> int:
    for case in cases:
        if case.fold is None:
            raise InputError(f"{case.record.where} has no fold. Give every row one, or none.")
        if case.fold != cases[0].fold:
            raise InputError(f"{case.record.where} puts its patient into a second fold. Split by patient.")
    return (cases[0].fold or 0) % folds


def split(cases: Sequence[Case], fold: int | None, folds: int) -> tuple[list[Case], list[Case]]:
    """The cases to train on, and those of `fold`. With no fold, all are trained on."""
    if fold is None:
        return list(cases), []
    assigned = assign_folds(cases, folds)
    held_out = [case for case, case_fold in zip(cases, assigned, strict=True) if case_fold == fold]
    if not held_out or len(held_out) == len(cases):
        raise InputError(
            f"Fold {fold} of {folds} holds {len(held_out)} of the {len(cases)} nodules; it can't be held out."
        )
    return [case for case, case_fold in zip(cases, assigned, strict=True) if case_fold != fold], held_out
