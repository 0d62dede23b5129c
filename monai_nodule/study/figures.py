"""The study's figures. Series differ in line or marker as well as in colour, so they print in grey too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from monai_nodule.arrays import Bools, Floats
from monai_nodule.evaluation.plots import COLOURS, calibration_curves, new_figure, roc_curves

__all__ = ["calibration_curves", "correlations", "embeddings", "histograms", "patches", "roc_curves"]


def embeddings(labels: Floats, features: Mapping[str, Floats]) -> Figure:
    """t-SNE of the labelled rows."""
    figure, panels = new_figure(len(features), size=(3.8 * len(features), 3.7))
    known = np.isfinite(labels)
    for axes, (title, values) in zip(panels, features.items(), strict=True):
        tsne = TSNE(perplexity=min(30, max((known.sum() - 1) / 3, 1)), init="random", random_state=0)
        places = tsne.fit_transform(values[known])
        for label, name, marker in ((0, "Benign", "o"), (1, "Malignant", "x")):
            axes.scatter(*places[labels[known] == label].T, s=16, color=COLOURS[1 + label], marker=marker, label=name)
        axes.set(title=title, xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)", xticks=[], yticks=[])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def histograms(scores: Floats, groups: Mapping[str, Bools]) -> Figure:
    """Plot the scores of each group of rows in a panel of its own."""
    figure, panels = new_figure(len(groups), size=(7.5, 2.7), sharey=True)
    for axes, (name, rows) in zip(panels, groups.items(), strict=True):
        axes.hist(scores[rows], np.linspace(0, 1, 11), color=COLOURS[1], edgecolor="white")
        axes.set(title=f"{name} ({rows.sum()})", xlabel="Score")
    panels[0].set(ylabel="Nodules")
    return figure


def correlations(strengths: Floats, names: Sequence[str]) -> Figure:
    """`strengths` is `(len(names), features)`, from 0 to 1."""
    figure, (axes,) = new_figure(size=(7.5, 2.4))
    image = axes.imshow(strengths, cmap="cividis", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    axes.set(
        xlabel="Capsule feature (32 for each scale, the smallest scale first)",
        yticks=range(len(names)),
        yticklabels=names,
    )
    figure.colorbar(image, label="|Pearson's r|")
    return figure


def patches(nodules: Sequence[tuple[str, Floats, Floats]]) -> Figure:
    """A column for each nodule: its title, its central slice at each scale, and each scale's score."""
    figure, panels = new_figure(len(nodules), 3, size=(1.25 * len(nodules) + 0.4, 4.7))
    for column, (title, images, scores) in zip(panels.reshape(3, -1).T, nodules, strict=True):
        for scale, (axes, image, score) in enumerate(zip(column, images, scores, strict=True), 1):
            axes.imshow(image.T, cmap="gray", vmin=0, vmax=0.8)
            axes.set(xticks=[], yticks=[], xlabel=f"Scale {scale}: {score:.2f}")
        column[0].set_title(title, fontsize=9, parse_math=False)
    return figure
