"""Figures of merit, and their intervals over patients. Rows whose label is NaN are left out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from monai_nodule.arrays import Array, Bools, Floats

_RESAMPLES = 2000


class Bootstrap:
    """Resamples patients. A figure is an array: its value on all rows, then on each resample.

    Two figures of one `Bootstrap` share their resamples, so their difference is a paired one.
    """

    def __init__(self, patients: Sequence[object], resamples: int = _RESAMPLES) -> None:
        owners = np.unique(np.array(patients, dtype=str), return_inverse=True)[1]
        rng, count = np.random.default_rng(0), owners.max() + 1
        draws = [np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(resamples)]
        self._times = np.array([np.ones(count), *draws], np.float32).T[owners]

    def mean(self, values: Array) -> Floats:
        """The mean of the values that aren't NaN."""
        known = ~np.isnan(values)
        return _ratio(values[known].astype(float) @ self._times[known], self._times[known].sum(axis=0))

    def auc(self, labels: Floats, scores: Floats) -> Floats:
        """The area under the ROC curve; NaN without both classes."""
        benign, malignant = np.flatnonzero(labels == 0), np.flatnonzero(labels == 1)
        benign = benign[np.argsort(scores[benign])]
        below = np.pad(np.cumsum(self._times[benign], axis=0), ((1, 0), (0, 0)))
        beaten = sum(below[np.searchsorted(scores[benign], scores[malignant], side)] for side in ("left", "right"))  # type: ignore[call-overload]
        weights = self._times[malignant]
        return _ratio((weights * beaten).sum(axis=0, dtype=float) / 2, weights.sum(axis=0, dtype=float) * below[-1])

    def decisions(self, labels: Floats, called: Bools) -> dict[str, Floats]:
        """The figures of calling these rows malignant."""
        tp, fn, fp, tn = (
            self._times[(labels == label) & (called == call)].sum(axis=0, dtype=float)
            for label in (1, 0)
            for call in (True, False)
        )
        return {
            "Accuracy": _ratio(tp + tn, tp + tn + fp + fn),
            "Sensitivity": _ratio(tp, tp + fn),
            "Specificity": _ratio(tn, tn + fp),
            "Precision": _ratio(tp, tp + fp),
            "F1": _ratio(2 * tp, 2 * tp + fp + fn),
        }


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.nan)


def interval(figure: Floats) -> tuple[float, float, float]:
    """The value, and the ends of its 95% interval."""
    low, high = np.nanpercentile(figure[1:], [2.5, 97.5]) if np.isfinite(figure[1:]).any() else (np.nan, np.nan)
    return float(figure[0]), float(low), float(high)


def auc(labels: Floats, scores: Floats) -> float:
    """The area under the ROC curve, without an interval."""
    return float(Bootstrap([0] * len(labels), 0).auc(labels, scores)[0])


def calibration_error(labels: Floats, probabilities: Floats, bins: int = 10) -> float:
    """The expected calibration error, on bins of equal width."""
    known = ~np.isnan(labels)
    which = np.minimum((probabilities[known] * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, labels[known] - probabilities[known])).sum() / known.sum())
