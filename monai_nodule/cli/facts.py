"""The flags for what only the user can say of a patient or a nodule."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from monai_nodule.clinical.facts import CHOICES, NAMES, OF_THE_PATIENT, UNSTATED, Facts
from monai_nodule.errors import InputError

if TYPE_CHECKING:
    from monai_nodule.points.point import Point

OF_THE_PRIOR = ("resolved",)
_OF_TODAY = tuple(name for name in NAMES if name not in (*OF_THE_PATIENT, *OF_THE_PRIOR))
_HELP = {
    "setting": "no guideline is given without it",
    "age": "in years; default: from DICOM",
    "sex": "default: from DICOM",
    "patient_risk": "for Fleischner",
    "family_history": "of lung cancer, for Brock",
    "emphysema": "for Brock",
    "nodule_count": "in the whole scan, for Fleischner and Brock",
    "incomplete_exam": "why the exam is Lung-RADS 0",
    "significant_finding": "other than lung cancer: Lung-RADS' modifier S",
    "nodule_type": "overrules the predicted type",
    "nodule_history": "at a follow-up",
    "previous_lung_rads": "the category on the scan before",
    "upper_lobe": "for Brock",
    "spiculated": "for Brock and Lung-RADS 4X",
    "benign_sign": "lowers the advice; perifissural counts as juxtapleural",
    "suspicious_signs": "such as enlarged lymph nodes, for Lung-RADS 4X",
    "stable_years": "how long it has been unchanged, for Fleischner",
    "slow_growth": "over several screenings, for Lung-RADS 4B",
    "airway": "where an airway nodule lies; segmental includes the larger airways",
    "cyst": "the kind of an atypical cyst",
    "cyst_growth": "what has grown in that cyst",
    "resolved": "a nodule of the prior scan is gone",
}


def add_facts(parser: ArgumentParser, *, with_prior: bool = False) -> None:
    """Adds a flag for each fact."""
    patient = parser.add_argument_group("the patient")
    nodule = parser.add_argument_group("each nodule", "With several nodules, write NAME=VALUE; repeatable.")
    for name in NAMES:
        form = "|".join(CHOICES.get(name, "N"))
        if name in OF_THE_PATIENT:
            patient.add_argument(_flag(name), metavar=form, help=_HELP[name])
        elif with_prior or name not in OF_THE_PRIOR:
            nodule.add_argument(_flag(name), action="append", default=[], metavar=form, help=_HELP[name])


def patient_facts(arguments: Namespace) -> Facts:
    """Return what the flags say of the patient."""
    return Facts(**{name: getattr(arguments, name) for name in OF_THE_PATIENT})


def nodule_facts(
    arguments: Namespace, rows: Sequence[tuple[str, Facts]], flags: Sequence[str] = _OF_TODAY
) -> list[Facts]:
    """The facts of each row, given by its name and its own facts, once the flags are added.

    A flag that names a row overrules it, and one that names none fills in only what a row leaves unstated.
    Said of all nodules at once, a type or a benign sign would lower the category of the wrong one.
    """
    counts, for_all = Counter(name for name, _ in rows), UNSTATED
    by_name: dict[str, Facts] = {}
    for fact in flags:
        for text in getattr(arguments, fact):
            name, named, value = text.rpartition("=")
            facts = Facts(**{fact: value})
            if named and not counts[name]:
                raise InputError(f"{_flag(fact)} names the nodule {name!r}, and no point has that name.")
            if named and counts[name] > 1:
                raise InputError(
                    f"{_flag(fact)} is ambiguous: {counts[name]} nodules are named {name!r}. Give each its own name, "
                    f"or put the value into a column {fact}."
                )
            if getattr(by_name.get(name, UNSTATED) if named else for_all, fact) not in (None, getattr(facts, fact)):
                raise InputError(f"{_flag(fact)} is given twice for one nodule, with different values.")
            if named:
                by_name[name] = by_name.get(name, UNSTATED) | facts
            elif len(rows) > 1 and fact != "nodule_history":
                raise InputError(f"There are several nodules, so name the one meant: {_flag(fact)} NAME={value}.")
            else:
                for_all |= facts
    return [for_all | facts | by_name.get(name, UNSTATED) for name, facts in rows]


def with_nodule_facts(arguments: Namespace, points: Sequence[Point], flags: Sequence[str] = _OF_TODAY) -> list[Point]:
    """The points with what the flags say of them. A point without a name goes by its number."""
    rows = [(point.name or str(number), point.facts) for number, point in enumerate(points, 1)]
    return [point.with_facts(facts) for point, facts in zip(points, nodule_facts(arguments, rows, flags), strict=True)]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
