"""Figures of merit, and their intervals over patients."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import rankdata

from monai_nodule.arrays import Floats, Ints

_RESAMPLES = 2000


def auc(labels: Floats, scores: Floats) -> float:
    """The area under the ROC curve; NaN without both classes. Rows whose label is NaN are left out."""
    known = ~np.isnan(labels)
    positive = labels[known] == 1
    count, others = int(positive.sum()), int((~positive).sum())
    if not count or not others:
        return float("nan")
    return float((rankdata(scores[known])[positive].sum() - count * (count + 1) / 2) / (count * others))


def calibration_error(labels: Floats, probabilities: Floats, bins: int = 10) -> float:
    """The expected calibration error, on bins of equal width."""
    known = ~np.isnan(labels)
    which = np.minimum((probabilities[known] * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, labels[known] - probabilities[known])).sum() / known.sum())


def interval(figure: Callable[[Ints], float], patients: Sequence[str | None]) -> tuple[float, float, float]:
    """`figure` of all rows, and its 95% interval from a bootstrap over patients. `figure` takes row indices."""
    owners = np.unique(np.array(patients, dtype=str), return_inverse=True)[1]
    rng, count, rows = np.random.default_rng(0), owners.max() + 1, np.arange(len(owners))
    draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
    values = np.array([figure(np.repeat(rows, times[owners])) for times in draws])
    low, high = np.nanpercentile(values, [2.5, 97.5]) if np.isfinite(values).any() else (np.nan, np.nan)
    return figure(rows), float(low), float(high)
