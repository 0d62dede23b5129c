"""ROC and calibration plots. Series differ in line or marker as well as in colour, so they print in grey too."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from monai_nodule.arrays import Floats
from monai_nodule.evaluation.metrics import auc

# Okabe and Ito's colours.
COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LINES = (":", "-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (2, 1)))
_MARKERS = "xos^vD+"


def new_figure(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (5.2, 4.4), **options: Any
) -> tuple[Figure, Any]:
    """Return a figure of `size` inches, and its axes as a flat array."""
    figure = Figure(size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def roc_curves(labels: Floats, scores: Mapping[str, Floats]) -> Figure:
    """Plot a ROC curve for each model, by its title. Rows whose label is NaN are left out."""
    figure, (axes,) = new_figure()
    known = np.isfinite(labels)
    for (name, values), colour, line in zip(scores.items(), cycle(COLOURS), cycle(_LINES)):
        false, true, _ = roc_curve(labels[known], values[known])
        axes.plot(false, true, color=colour, linestyle=line, label=f"{name} ({auc(labels, values):.3f})")
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    axes.legend(title="Model (AUC)", loc="lower right")
    return figure


def calibration_curves(labels: Floats, scores: Mapping[str, Floats], bins: int = 10) -> Figure:
    """Plot the fraction labelled malignant against the mean score, in `bins` groups of equal size."""
    figure, (axes,) = new_figure()
    known = np.isfinite(labels)
    axes.plot([0, 1], [0, 1], color="#999999", linewidth=0.8, label="Perfect")
    for (name, values), colour, line, marker in zip(scores.items(), COLOURS, _LINES, _MARKERS, strict=False):
        seen, said = calibration_curve(labels[known], values[known], n_bins=bins, strategy="quantile")
        axes.plot(said, seen, color=colour, linestyle=line, marker=marker, markersize=4, label=name)
    axes.set(xlabel=f"Mean score, in {bins} equal groups of the nodules", ylabel="Share labelled malignant")
    axes.legend()
    return figure
