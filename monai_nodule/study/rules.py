"""The three ways of turning radiologists' ratings into a label. The rule moves the AUC more than the model does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean, median

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.cohorts.labels import Case

Rule = Callable[[Sequence[float]], bool | None]


def rgd_rule(ratings: Sequence[float]) -> bool | None:
    mean = fmean(ratings)
    return False if mean <= 2.75 else True if mean >= 3.125 else None


def mcn_rule(ratings: Sequence[float]) -> bool | None:
    """The mean rounded half up, with 3 left out."""
    mean = fmean(ratings)
    return False if mean < 2.5 else True if mean >= 3.5 else None


def median_rule(ratings: Sequence[float]) -> bool | None:
    return None if median(ratings) == 3 else median(ratings) > 3


RULES: dict[str, Rule] = {"RGD's rule": rgd_rule, "3D-MCN's rule": mcn_rule, "Median rule": median_rule}


def labels_of(cases: Sequence[Case], rule: Rule = rgd_rule) -> Floats:
    """1, 0, or NaN where the rule leaves a nodule out. A stated `malignant` needs no rule."""
    return np.array([rule(case.ratings) if case.malignant is None else case.malignant for case in cases], dtype=float)
