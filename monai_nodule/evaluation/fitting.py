"""Fits calibrations and linear models to out-of-fold scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from monai_nodule.arrays import Floats
from monai_nodule.errors import InputError
from monai_nodule.linear import LinearModel
from monai_nodule.scoring.calibration import FLAT_SLOPE, Calibration

LOW_TAKES_OF_MALIGNANT = 0.05
SUSPICIOUS_TAKES_OF_BENIGN = 0.10


def fit_calibration(logits: Floats, labels: Floats) -> Calibration:
    """Rows with a NaN are left out."""
    known = ~np.isnan(labels) & ~np.isnan(logits)
    logits, malignant = logits[known], labels[known] == 1
    if malignant.all() or not malignant.any():
        raise InputError("Too few nodules could be scored to calibrate: both labels are needed. Check the points.")
    slope, intercept = _logistic(logits[:, None], malignant.astype(float), c=10.0)
    scaling = Calibration(max(float(slope[0]), FLAT_SLOPE), intercept)
    probabilities = np.array([scaling.probability(logit) for logit in logits])
    low = float(np.quantile(probabilities[malignant], LOW_TAKES_OF_MALIGNANT))
    high = float(np.quantile(probabilities[~malignant], 1 - SUSPICIOUS_TAKES_OF_BENIGN))
    return replace(scaling, low_below=min(low, high), suspicious_from=high)


def fit_linear(names: Sequence[str], values: Floats, targets: Floats, *, c: float | Floats) -> LinearModel:
    """`values` is `(N, len(names))`; targets run from 0 to 1. Rows with a NaN are left out."""
    known = ~np.isnan(targets) & ~np.isnan(values).any(axis=1)
    values = values[known]
    weights, intercept = _logistic(values, targets[known], c=c)
    parts = (weights, values.min(axis=0), values.max(axis=0))
    return LinearModel(intercept, *(dict(zip(names, part.tolist(), strict=True)) for part in parts))


def _logistic(values: Floats, targets: Floats, *, c: float | Floats) -> tuple[Floats, float]:
    """A ridge logistic regression on standardised columns, given back in the columns' own units.

    `c` is the inverse of the penalty, for all columns or for each.
    """
    mean, spread = values.mean(axis=0), (values.std(axis=0) + 1e-9) / np.sqrt(c)
    # A soft target counts as a malignant and a benign row, weighted by its two shares.
    model = LogisticRegression(max_iter=1000).fit(
        np.tile((values - mean) / spread, (2, 1)),
        np.repeat([1, 0], len(values)),
        np.concatenate([targets, 1 - targets]),
    )
    weights = model.coef_[0] / spread
    return weights, float(model.intercept_[0] - weights @ mean)
