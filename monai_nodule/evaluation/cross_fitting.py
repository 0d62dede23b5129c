"""Scores and verdicts for which nothing, not even a threshold, was fitted on the nodule's own fold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from monai_nodule.arrays import Array, Bools, Floats
from monai_nodule.evaluation.fitting import fit_calibration, fit_linear
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.rules import labels_of
from monai_nodule.linear import LinearModel
from monai_nodule.outline.descriptors import DESCRIPTORS
from monai_nodule.scoring.calibration import Calibration

# The one combination that training fits, and the values that it joins, in its network's order.
COMBINED, COMBINED_PARTS = "combined", ("rgd", "mcn")
EVIDENCE = (*COMBINED_PARTS, *DESCRIPTORS)
_NETWORKS = (*COMBINED_PARTS, "outline_rating")
_LEFT_OUT_C = 1e-12
# The networks have seen all that the measurements say, so given a free hand these only fit noise.
_COMBINATION_C = np.array([0.1 if name in _NETWORKS else 0.001 for name in EVIDENCE])
UNSCORED = 0.5
SIZE_ALONE = "log_long_axis"


@dataclass(frozen=True)
class Fit:
    """All that is fitted to out-of-fold scores for one model."""

    model: str
    calibration: Calibration
    combination: LinearModel | None

    def logits(self, seen: Observations, start: str) -> Floats:
        """Return each case's logit before calibration; NaN where it wasn't scored."""
        return _logits(seen, self.model, self.combination, start)


def fit(seen: Observations, model: str, rows: Bools | None = None) -> Fit:
    """Fits on the clicks of `rows`, or of all cases."""
    left_out = np.zeros(len(seen.cases), bool) if rows is None else ~rows
    labels = np.where(left_out, np.nan, labels_of(seen.cases))
    combination = None
    # A combination that was observed came with its bundle, and is only calibrated.
    if model == COMBINED and not seen.has(model):
        targets = np.where(left_out, np.nan, [case.target for case in seen.cases])
        combination = fit_combination(evidence_of(seen, "click"), targets)
    return Fit(model, fit_calibration(_logits(seen, model, combination, "click"), labels), combination)


def cross_fitted(seen: Observations, model: str, start: str = "click") -> tuple[Floats, Array]:
    """Each case's probability and its verdict before the safeguards. Unscored cases get 0.5 and no verdict."""
    probabilities, verdicts = np.full(len(seen.cases), UNSCORED), np.full(len(seen.cases), "unscored", dtype=object)
    for fold in np.unique(seen.folds):
        others = fit(seen, model, seen.folds != fold)
        logits = others.logits(seen, start)
        for index in np.flatnonzero((seen.folds == fold) & ~np.isnan(logits)):
            probabilities[index] = others.calibration.probability(logits[index])
            verdicts[index] = others.calibration.verdict(probabilities[index])
    return probabilities, verdicts


def fit_combination(evidence: Floats, targets: Floats) -> LinearModel:
    """Fit the logistic regression of `targets` on `evidence`, `(N, len(EVIDENCE))`.

    A network that ranks backwards is left out, not turned round: it was trained on the fold that this is scored on,
    so its sign would carry that fold's labels.
    """
    c = _COMBINATION_C
    while True:
        model = fit_linear(EVIDENCE, evidence, targets, c=c)
        backwards = [name in _NETWORKS and model.weights[name] < 0 for name in EVIDENCE] & (c > _LEFT_OUT_C)
        if not backwards.any():
            return model
        c = np.where(backwards, _LEFT_OUT_C, c)


def evidence_of(seen: Observations, start: str) -> Floats:
    """Return each case's `EVIDENCE`; NaN where it wasn't scored."""
    return np.stack([seen.column(name, start) for name in EVIDENCE], axis=1)


def _logits(seen: Observations, model: str, combination: LinearModel | None, start: str) -> Floats:
    return combination(evidence_of(seen, start))[0][:, 0] if combination else seen.column(model, start)
