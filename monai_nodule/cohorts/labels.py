"""What a cohort's rows say of their nodules."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from monai_nodule.cohorts.table import read_rows
from monai_nodule.errors import InputError
from monai_nodule.outline.traits import ATTRIBUTES
from monai_nodule.points.table import Record, parse_number
from monai_nodule.scoring.mark import Mark

_LOWEST_RATING, _HIGHEST_RATING = 1, 5
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class Case:
    """A row of a labelled cohort.

    Attributes:
        ratings: each radiologist's malignancy rating, 1 to 5; empty where the cohort has `malignant`.
        attributes: the radiologists' mean ratings of texture, spiculation and so on.
    """

    mark: Mark
    record: Record
    fold: int | None
    malignant: bool | None
    ratings: tuple[float, ...]
    attributes: dict[str, float]

    @property
    def target(self) -> float:
        """From 0 to 1. Ratings give a soft target, so that the ambiguous nodules teach too."""
        if self.malignant is not None:
            return float(self.malignant)
        return (fmean(self.ratings) - _LOWEST_RATING) / (_HIGHEST_RATING - _LOWEST_RATING)


def read_cases(path: str | Path, images: str | Path | None = None) -> list[Case]:
    """Unlike scoring, training refuses a table with any bad row. Paths are absolute, for workers in other folders."""
    return [
        _case(mark, record) for mark, record in read_rows(Path(path).absolute(), images and Path(images).absolute())
    ]


def read_cases_to_evaluate(path: Path, images: Path | None = None) -> list[Case]:
    """Return each row with its label, if it has one. As in scoring, a row that can't be scored stops no other.

    A label that can't be understood is refused, and so is a table without any.
    """
    cases = []
    for mark, record in read_rows(path, images):
        # After a stray separator, the label's column holds another column's cell.
        malignant, ratings = (None, ()) if record.overlong else _label(record)
        cases.append(Case(mark, record, None, malignant, ratings, {}))
    if not any(case.ratings or case.malignant is not None for case in cases):
        raise InputError(f"{path} has no labels. Add a column 'malignant' (0 or 1) or 'ratings' (such as '4 5 3').")
    return cases


def _case(mark: Mark, record: Record) -> Case:
    if mark.problem:
        raise InputError(mark.problem)
    if not mark.patient_id:
        raise InputError(f"{record.where} has no patient_id, which training needs to keep patients apart.")
    malignant, ratings = _label(record)
    if malignant is None and not ratings:
        raise _no_label(record)
    return Case(
        mark=mark,
        record=record,
        fold=int(record.number("fold")) if record.text("fold") else None,
        malignant=malignant,
        ratings=ratings,
        attributes={name: record.number(name) for name in ATTRIBUTES if record.text(name)},
    )


def _label(record: Record) -> tuple[bool | None, tuple[float, ...]]:
    """A row's `malignant`, or else its ratings. Empty cells give neither, and any other value is refused."""
    column = "label" if record.from_luna and "malignant" not in record.cells else "malignant"
    malignant = _TRUTHS.get(record.text(column).lower())
    if malignant is None and record.text(column):
        malignant = record.number(column)
    cell = record.text("ratings") if malignant is None else ""
    ratings = tuple(parse_number(text, f"{record.where}, column ratings") for text in re.findall(r"[^\s;,|]+", cell))
    if malignant not in (None, 0, 1) or not all(_LOWEST_RATING <= rating <= _HIGHEST_RATING for rating in ratings):
        raise _no_label(record)
    return None if malignant is None else bool(malignant), ratings


def _no_label(record: Record) -> InputError:
    return InputError(f"{record.where} needs 'malignant' (0 or 1) or 'ratings' (such as '4 5 3', each 1 to 5).")
