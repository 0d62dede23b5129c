"""The three ways of turning radiologists' ratings into a label. The rule moves the AUC more than the model does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean, median

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.cohorts.labels import Case

Rule = Callable[[Sequence[float]], bool | None]


def rgd_rule(ratings: Sequence[float]) -> bool | None:
    """Benign up to a mean of 2.75, and malignant from 3.125."""
    mean = fmean(ratings)
    return False if mean <= 2.75 else True if mean >= 3.125 else None


def mcn_rule(ratings: Sequence[float]) -> bool | None:
    """The mean rounded half up, with 3 left out."""
    mean = fmean(ratings)
    return False if mean < 2.5 else True if mean >= 3.5 else None


def median_rule(ratings: Sequence[float]) -> bool | None:
    """Malignant above a median of 3, and benign below it."""
    return None if median(ratings) == 3 else median(ratings) > 3


RULES: dict[str, Rule] = {"RGD's rule": rgd_rule, "3D-MCN's rule": mcn_rule, "Median rule": median_rule}


def labels_of(cases: Sequence[Case], rule: Rule = rgd_rule) -> Floats:
    """1, 0, or NaN where the rule leaves a nodule out or it has no label. A stated `malignant` needs no rule."""
    labels = [rule(case.ratings) if case.malignant is None and case.ratings else case.malignant for case in cases]
    return np.array(labels, dtype=float)


def labels_by_rule(cases: Sequence[Case]) -> dict[str, Floats]:
    """Return the labels under each rule, or under the one name "Label" if no case has ratings."""
    rated = any(case.ratings for case in cases)
    return {name: labels_of(cases, rule) for name, rule in RULES.items()} if rated else {"Label": labels_of(cases)}


def by_patient(cases: Sequence[Case], values: Floats) -> Floats:
    """Each patient's highest value, in order of first appearance; NaN if the patient has none."""
    highest: dict[str | None, float] = {}
    for case, value in zip(cases, values, strict=True):
        highest[case.mark.patient_id] = np.fmax(highest.get(case.mark.patient_id, np.nan), value)
    return np.array(list(highest.values()))
