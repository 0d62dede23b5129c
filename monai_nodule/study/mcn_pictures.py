"""What Afshar et al. 2020 show of the capsules."""

from __future__ import annotations

from functools import partial

import numpy as np

from monai_nodule.evaluation.tables import Table, value
from monai_nodule.mcn.patches import SLICES, McnPatches
from monai_nodule.outline.measurements import soft_box
from monai_nodule.sampling.slabs import AXIAL
from monai_nodule.study import figures
from monai_nodule.study.context import Context, Section
from monai_nodule.study.mcn_experiments import MEASURES, RULE, measures, scale_scores

_SHOWN = 6
_STRONG = 0.5


def disagreement(context: Context) -> Section:
    """Show the nodules on which the three scales' scores lie furthest apart."""
    scores, outlined = scale_scores(context), np.isfinite(context.seen.column("mcn"))
    split = (scores > 0.5).any(axis=1) & (scores <= 0.5).any(axis=1)
    rows = [row for row in np.argsort(-np.ptp(scores, axis=1)) if outlined[row]][:_SHOWN]
    settings = context.networks.config("mcn")["settings"]
    cut, nodules = McnPatches.of(settings | {"planes": [AXIAL], "mirrored": False}), []
    for fold in np.unique(context.seen.folds[rows]):
        for row, hu, shares in context.features.clicked(int(fold)):
            if row in rows:
                case = context.cases[row]
                label = f"rated {np.mean(case.ratings):.1f}" if case.ratings else f"label {case.target:.0f}"
                nodules.append(
                    (f"{case.mark.name:.14}\n{label}", cut(hu, soft_box(shares))[0, :, SLICES // 2], scores[row])
                )
    text = f"The three scales decide differently on {split.sum()} of {outlined.sum()} nodules."
    caption = "The nodules on which the scales' scores lie furthest apart, as each scale sees their central slice"
    return Section("Where the scales disagree", text, figures={caption: figures.patches(nodules)})


def capsules(context: Context) -> Section:
    """Correlate the capsules' features with the nodules' measures."""
    features = context.out_of_fold(
        lambda samples: samples.by_nodule(samples.all["features"].flatten(1)), partial(context.features.of, "mcn")
    )
    values = measures(context)
    known, strengths = np.isfinite(features[:, 0] + values[:, 0]), []
    for fold in np.unique(context.seen.folds):
        rows = known & (context.seen.folds == fold)
        with np.errstate(invalid="ignore", divide="ignore"):
            strengths.append(
                np.nan_to_num(np.abs(np.corrcoef(values[rows].T, features[rows].T)))[: len(MEASURES), len(MEASURES) :]
            )
    highest, strong = np.max(strengths, axis=2).mean(axis=0), (np.array(strengths) > _STRONG).sum(axis=2).mean(axis=0)
    table = [
        ["Measure", "Highest absolute r", f"Features of {features.shape[1]} above {_STRONG}"],
        *zip(MEASURES, map(value, highest), (value(count, ".0f") for count in strong), strict=True),
    ]
    first = known & (context.seen.folds == 0)
    return Section(
        "Capsule features",
        "Pearson's r on held-out nodules, averaged over the folds; sizes are logarithms. The figures show one fold.",
        [Table("Capsule features against size and position", table)],
        {
            "Each capsule feature's correlation with size and position": figures.correlations(
                strengths[0], list(MEASURES)
            ),
            "t-SNE of the capsules": figures.embeddings(
                context.comparison(RULE).labels[first], {"3D-MCN's capsules": features[first]}
            ),
        },
    )


def confidence(context: Context) -> Section:
    """Show 3D-MCN's scores for benign, indeterminate and malignant nodules."""
    labels, (scores,) = context.comparison(RULE).labels, context.scores("mcn").values()
    groups = {"Benign": labels == 0, "Indeterminate": np.isnan(labels), "Malignant": labels == 1}
    figure = figures.histograms(scores, {name: rows for name, rows in groups.items() if rows.any()})
    text = f"Indeterminate nodules are those that {RULE} leaves out."
    return Section("3D-MCN's confidence", text, figures={"3D-MCN's scores, by label": figure})
