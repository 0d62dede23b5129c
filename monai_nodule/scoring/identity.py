"""Keeps a cohort's rows with the right patient: rows of one scan together, and two patients' scans apart."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path

from monai_nodule.clinical.facts import disagreements, shared_by
from monai_nodule.errors import InputError
from monai_nodule.scans.exam import Exam
from monai_nodule.scans.opening import ITK_ENDINGS, NIFTI_ENDINGS, open_volume
from monai_nodule.scoring.mark import Mark

ScanKey = tuple[Path, str]


def scan_key(mark: Mark) -> ScanKey:
    """What tells a row's scan from another: its path and its series."""
    return mark.path, mark.series or ""


def with_one_patient_a_scan(marks: Sequence[Mark]) -> list[Mark]:
    """Gives a row without a patient ID that of its scan's other rows, since a merged cell fills only its first.

    A row that lacks its image too can't be scored. It joins the row above, whose patient is then incomplete.
    """
    # `ct`, `./ct/` and a link to it are one scan.
    resolved, first = cache(os.path.realpath), dict[str, Mark]()
    scans = (first.setdefault(resolved(mark.path), mark) if mark.image else mark for mark in marks)
    marks = [replace(mark, image=scan.image, path=scan.path) for mark, scan in zip(marks, scans, strict=True)]
    ids: dict[ScanKey | Path, set[str]] = defaultdict(set)
    for mark in marks:
        if mark.image and mark.patient_id:
            ids[scan_key(mark)].add(mark.patient_id)
            ids[mark.path].add(mark.patient_id)
    done: list[Mark] = []
    for mark in marks:
        found = sorted(ids.get(scan_key(mark)) or ids.get(mark.path) or ())
        if mark.patient_id:
            done.append(mark)
        elif not mark.image:
            done.append(replace(mark, image=done[-1].image, patient_id=done[-1].patient_id) if done else mark)
        elif len(found) > 1:
            problem = f"The row has no patient_id, and its scan's other rows have {found[0]!r} and {found[1]!r}."
            done.append(replace(mark, problem=mark.problem or problem))
        elif found:
            done.append(replace(mark, patient_id=found[0]))
        else:
            done.append(mark)
    return done


def with_shared_facts(marks: Sequence[Mark]) -> list[Mark]:
    """What one row says of the patient holds in its scan's other rows, unless rows disagree."""
    scans, done = defaultdict(list), list(marks)
    for row, mark in enumerate(marks):
        scans[mark.patient_id, scan_key(mark)].append(row)
    for rows in scans.values():
        if len(rows) > 1 and (shared := shared_by([marks[row].facts for row in rows])).stated():
            for row in rows:
                try:
                    done[row] = replace(marks[row], facts=shared | marks[row].facts)
                except InputError as error:
                    done[row] = replace(marks[row], problem=str(error))
    return done


def with_checked_patients(marks: Sequence[Mark], wanted: Container[ScanKey]) -> list[Mark]:
    """Refuses the rows of a patient whose DICOM scans are of different people.

    Only a patient with several scans, one of them among `wanted`, has any header read.
    """
    patients: dict[object, dict[ScanKey, Mark]] = defaultdict(dict)
    for mark in marks:
        if not mark.problem and not mark.path.name.lower().endswith((*NIFTI_ENDINGS, *ITK_ENDINGS)):
            patients[mark.patient_id or mark.path][scan_key(mark)] = mark
    problems = {
        patient: _mix_up(list(scans.values()))
        for patient, scans in patients.items()
        if len(scans) > 1 and any(scan in wanted for scan in scans)
    }
    return [
        replace(mark, problem=problem) if (problem := problems.get(mark.patient_id or mark.path)) else mark
        for mark in marks
    ]


def identity_notes(marks: Sequence[Mark]) -> list[str]:
    """Notes on rows that may be meant for another patient: those that lack an ID, or that contradict one another."""
    scans, notes = defaultdict(list), []
    for mark in marks:
        scans[mark.patient_id, mark.image, mark.series].append(mark.facts)
    torn = [(image, names) for (_, image, _), rows in scans.items() if len(rows) > 1 and (names := disagreements(rows))]
    if torn:
        notes.append(
            f"The rows of {len(torn)} scan(s) contradict one another, as those of {torn[0][0]} do in "
            f"{', '.join(torn[0][1])}. Each row followed its own value, so check them."
        )
    unnamed = {mark.path for mark in marks if not mark.patient_id}
    if unnamed and any(mark.patient_id for mark in marks):
        notes.append(
            f"{len(unnamed)} scan(s) have no patient_id, so each counts as a patient of its own. If cells were merged "
            "across scans, fill in the ID in each row."
        )
    return notes


def _mix_up(marks: Sequence[Mark]) -> str | None:
    exams: dict[Exam, Mark] = {}
    for mark in marks:
        with suppress(InputError):
            exam = open_volume(mark.path, series=mark.series).exam
            exams.setdefault(Exam(patient_id=exam.patient_id, born=exam.born, sex=exam.sex), mark)
    for (exam, mark), (other_exam, other) in combinations(exams.items(), 2):
        if difference := exam.differs_in(other_exam):
            first, second = (f"{m.image} (series {m.series})" if m.series else m.image for m in (mark, other))
            return (
                f"The table makes {first} and {second} one patient, but their DICOM headers differ in {difference}. "
                "Give each its own patient_id."
            )
    return None
