"""A researcher's own data: an outside cohort, and another model's scores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.cohorts.labels import Case
from monai_nodule.errors import InputError
from monai_nodule.evaluation.cross_fitting import SIZE_ALONE, UNSCORED
from monai_nodule.evaluation.metrics import calibration_error
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.observing import observe
from monai_nodule.evaluation.summary import model_titles
from monai_nodule.evaluation.tables import Table, value
from monai_nodule.points.table import read_table
from monai_nodule.scoring.bundles import find_bundle, overlap_note
from monai_nodule.scoring.calibration import Calibration
from monai_nodule.scoring.models import Models
from monai_nodule.study import figures
from monai_nodule.study.comparisons import SIZE, Claim, Comparison
from monai_nodule.study.context import Section
from monai_nodule.study.own_experiments import MODELS
from monai_nodule.training.run_folder import RunFolder


def check_apart(cases: Sequence[Case], test: Sequence[Case]) -> None:
    """Refuse a test cohort that shares a patient or a scan with `cases`, or names a missing scan."""
    patients, scans = {case.mark.patient_id for case in cases}, {case.mark.path.resolve() for case in cases}
    for case in test:
        if case.mark.patient_id in patients or case.mark.path.resolve() in scans:
            raise InputError(
                f"{case.record.where} is of a patient or a scan that is trained on. A test cohort must share none."
            )
        if not case.mark.path.exists():
            raise InputError(f"{case.record.where}: {case.mark.path} does not exist.")


def read_scores(path: Path, cases: Sequence[Case]) -> dict[str, Floats]:
    """Each column whose name starts with `score`, in the order of `cases`; NaN where the table has no score."""
    records = read_table(path, by_column="name")
    columns = [column for column in (records[0].cells if records else ()) if column.startswith("score")]
    if not columns:
        raise InputError(f"{path} has no scores: expected rows with a column 'score', or several such as 'score_a'.")
    by_patient = all(record.text("patient_id") for record in records)
    keys = [(case.mark.patient_id if by_patient else "", case.mark.name) for case in cases]
    rows, counts, seen = {key: row for row, key in enumerate(keys)}, Counter(keys), set()
    scores = {column: np.full(len(cases), np.nan) for column in columns}
    for record in records:
        key = record.text("patient_id") if by_patient else "", record.text("name")
        if counts[key] > 1 or key in seen:
            raise InputError(
                f"{record.where}: several nodules are named {key[1]!r}. Make names unique, or add patient_id."
            )
        seen.add(key)
        record.refuse_extra_cells()
        for column in columns:
            if key in rows and record.text(column).lower() not in ("", "na", "nan", "#n/a"):
                scores[column][rows[key]] = record.number(column)
    if not seen & set(rows):
        raise InputError(f"{path} names none of the cohort's nodules.")
    return {f"Theirs ({column})": own for column, own in scores.items()}


def score_test_cohort(test: Sequence[Case], run: RunFolder, device: str) -> tuple[dict[str, Floats], str | None]:
    """The final models' probabilities, NaN where unscored, and a note if any weights have seen these patients."""
    bundles = find_bundle("combined", run.root).with_dependencies()
    seen = Observations(test, np.zeros(len(test), int), observe(test, Models(bundles, device), ["click"]))
    scalings = {SIZE_ALONE: bundles["combined"].size_alone, **{model: bundles[model].calibration for model in MODELS}}
    titles = model_titles()
    scores = {
        titles[name]: np.array([(own or Calibration()).probability(x) for x in seen.column(name)])
        for name, own in scalings.items()
    }
    return scores, overlap_note(seen.patients, bundles.values())


def test_section(test: Sequence[Case], scores: dict[str, Floats], note: str | None) -> Section:
    """Report the test cohort's figures and curves. A score that is NaN counts as 0.5."""
    scored = np.isfinite(scores[SIZE]).sum()
    scores = {name: np.nan_to_num(own, nan=UNSCORED) for name, own in scores.items()}
    comparison = Comparison(test, scores[SIZE])
    errors = [[name, value(calibration_error(comparison.labels, own))] for name, own in scores.items()]
    both = (comparison.labels == 0).any() and (comparison.labels == 1).any()
    curves = {"ROC curves": figures.roc_curves, "Calibration curves": figures.calibration_curves} if both else {}
    return Section(
        "The test cohort",
        f"The models that were trained on all folds scored {scored} of its {len(test)} nodules. {note or ''}",
        [
            comparison.table("The test cohort", scores),
            comparison.claims(
                "Gains on the test cohort", scores, [Claim(name, SIZE) for name in scores if name != SIZE]
            ),
            Table("Calibration on the test cohort", [["Model", "Expected calibration error"], *errors]),
        ],
        {f"{caption}, on the test cohort": draw(comparison.labels, scores) for caption, draw in curves.items()},
    )


def rivals_section(cohort: str, cases: Sequence[Case], ours: dict[str, Floats], theirs: dict[str, Floats]) -> Section:
    """`ours` are NaN where a nodule wasn't scored."""
    scores = ours | theirs
    shared = np.isfinite(np.sum(list(scores.values()), axis=0))
    comparison = Comparison(cases, scores[SIZE], among=shared)
    claims = [Claim(name, other) for name in theirs for other in ours]
    tables = [
        comparison.table(f"Other models, on {cohort}", scores, decisions=False),
        comparison.claims(f"Other models' gains, on {cohort}", scores, claims, decisions=False),
    ]
    text = (
        f"On the {shared.sum()} of {len(cases)} nodules that every model scored. A higher score means more malignant."
    )
    return Section(f"Other models, on {cohort}", text, tables)
