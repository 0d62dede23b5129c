"""Whether a model's out-of-fold scores rank the malignant nodules first, by chance alone, or backwards."""

from __future__ import annotations

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.evaluation.cross_fitting import cross_fitted, fit
from monai_nodule.evaluation.metrics import Bootstrap, interval
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.rules import labels_of
from monai_nodule.evaluation.tables import span

CHANCE = 0.5


def ranks_backwards(seen: Observations, model: str) -> str | None:
    """Return the AUC and its 95% interval, in words, if all of that interval lies below chance."""
    figure = _uncalibrated_auc(seen, model)
    return span(figure) if interval(figure)[2] < CHANCE else None


def doubt_about(seen: Observations, model: str) -> str | None:
    """Return why the model may give no verdict but `uncertain`; None if its AUC's interval lies above chance.

    That must hold for the AUC that a run reports, and for that of the logits.
    """
    reported = Bootstrap(seen.patients).auc(labels_of(seen.cases), cross_fitted(seen, model)[0])
    for figure in (reported, _uncalibrated_auc(seen, model)):
        if not interval(figure)[1] > CHANCE:
            return (
                f"This model's out-of-fold AUC was {span(figure)}. With an interval that reaches {CHANCE}, it may do "
                "no better than chance, so its verdict is always uncertain."
            )
    return None


def _uncalibrated_auc(seen: Observations, model: str) -> Floats:
    """Calibration flattens a model that ranks backwards, so only its logits show it. Unscored cases are left out."""
    logits = np.full(len(seen.cases), np.nan)
    for fold in np.unique(seen.folds):
        logits = np.where(seen.folds == fold, fit(seen, model, seen.folds != fold).logits(seen, "click"), logits)
    return Bootstrap(seen.patients).auc(np.where(np.isnan(logits), np.nan, labels_of(seen.cases)), logits)
