"""The comparisons of Afshar et al. 2020."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from monai_nodule.arrays import Array, Floats, sigmoid
from monai_nodule.evaluation.metrics import Bootstrap
from monai_nodule.evaluation.rules import by_patient
from monai_nodule.evaluation.tables import Table, share, span, value
from monai_nodule.mcn.capsules import length
from monai_nodule.study import figures
from monai_nodule.study.comparisons import SIZE, Claim, finding
from monai_nodule.study.context import Context, Section
from monai_nodule.study.heads import Samples, capsule_head, hand_crafted_head

RULE = "3D-MCN's rule"
MEASURES = {"Volume": "log_volume", "Diameter": "log_long_axis", "Centre x": "centre_l", "Centre y": "centre_p"}
_PAPER_AUCS = {"Scale 1": 0.9633, "Scale 2": 0.96, "Scale 3": 0.96, "3D-CNN": 0.9562, "Hand-crafted": 0.9524}
_WEIGHTS = ((1, 1), (2, 1), (1, 2))
_SPREADS = {"0 or 1": (0, 1), "2": (2, 2), "3 or 4": (3, 4)}


def scale_scores(context: Context) -> Floats:
    """`(cases, scales)`, from how much longer each scale's malignant capsule is than its benign one."""

    def head(samples: Samples) -> Floats:
        return samples.by_nodule(length(samples.all["features"]).diff(dim=-1)[..., 0])

    leads = context.out_of_fold(head, partial(context.features.of, "mcn"))
    return np.stack([context.calibrated(lead) for lead in leads.T], axis=1)


def measures(context: Context) -> Floats:
    """`(cases, len(MEASURES))`, of each nodule's outline from a click."""
    return np.stack([context.seen.column(column) for column in MEASURES.values()], axis=1)


def _variant(context: Context, name: str) -> Floats:
    logits = context.out_of_fold(
        lambda samples: samples.by_nodule(samples.all["logits"][:, 0]), partial(context.features.of, name)
    )
    return context.calibrated(logits)


def baselines(context: Context) -> Section:
    """Compare 3D-MCN with each of its scales, a CNN and hand-crafted features."""
    values = measures(context)
    rows = np.flatnonzero(np.isfinite(values).all(axis=1))
    arrays: dict[str, Array] = {"rows": rows, "features": values[rows, None]}
    widths = context.networks.config("mcn")["settings#fusion"]
    scores = {
        **context.scores("mcn"),
        **{f"Scale {scale}": own for scale, own in enumerate(scale_scores(context).T, 1)},
        "3D-CNN": _variant(context, "cnn"),
        "Hand-crafted": context.calibrated(
            context.out_of_fold(partial(hand_crafted_head, widths=widths), lambda _: arrays)
        ),
    }
    claims = [
        *(Claim("3D-MCN", name, f"AUC 0.964 against {auc}") for name, auc in _PAPER_AUCS.items()),
        Claim("3D-MCN", SIZE),
    ]
    comparison = context.comparison(RULE)
    return Section(
        "3D-MCN's scales and baselines",
        "The 3D-CNN has the same convolutions, views and recipe. The hand-crafted baseline has the fusion's layers, on "
        "the outline's volume, diameter and centre.",
        [
            comparison.table("3D-MCN's scales and baselines", scores),
            comparison.claims("Gains from 3D-MCN", scores, claims),
        ],
        {
            f"ROC curves, under {comparison.rule}": figures.roc_curves(
                comparison.labels, {SIZE: comparison.size, **scores}
            )
        },
    )


def inputs(context: Context) -> Section:
    """Compare 3D-MCN with one that sees only the central slice, and one trained on each radiologist's label."""
    variants = {
        "The central slice alone": "central_slice",
        **({"Each radiologist's label": "each_reader"} if context.rated else {}),
    }
    scores = context.scores("mcn") | {title: _variant(context, name) for title, name in variants.items()}
    comparison, claims = context.comparison(RULE), [Claim("3D-MCN", title, "A gain") for title in variants]
    tables = [
        comparison.table("Other inputs and labels", scores),
        comparison.claims("Gains over other inputs and labels", scores, claims),
    ]
    text = "For each radiologist's label as a sample, every draw of a nodule takes one of its ratings other than 3."
    return Section("3D-MCN's inputs and labels", text, tables)


def loss_weights(context: Context) -> Section:
    """Show how the loss's class weights trade sensitivity against specificity."""

    def build() -> Any:
        return context.networks.config("mcn").get_parsed_content("network_def")

    scores = {}
    for alpha, beta in _WEIGHTS:
        logits = context.out_of_fold(
            partial(capsule_head, build=build, alpha=alpha, beta=beta), partial(context.features.of, "mcn")
        )
        scores[f"Weights {alpha}/{beta}"] = sigmoid(np.nan_to_num(logits))
    comparison = context.comparison(RULE)
    equal, *others = (comparison.bootstrap.decisions(comparison.labels, own > 0.5) for own in scores.values())
    rows = [["Weights", "Figure", "Gained over 1/1", "Finding", "The paper"]]
    for weights, figure, own, paper in zip(
        ("2/1", "1/2"), ("Sensitivity", "Specificity"), others, ("+1.55%", "+2%"), strict=True
    ):
        rows.append([weights, figure, span(own[figure] - equal[figure]), finding(own[figure] - equal[figure]), paper])
    text = "The fusion is trained again on the frozen capsules. It is not calibrated, which would undo the weights."
    tables = [comparison.table("Loss weights, malignant/benign", scores), Table("Gains from the loss weights", rows)]
    return Section("3D-MCN's loss weights", text, tables)


def patients(context: Context) -> Section:
    """Report results by patient, from each one's highest score."""
    comparison = context.comparison(RULE)
    labels = by_patient(context.cases, comparison.labels)
    bootstrap, rows = Bootstrap(range(len(labels))), []
    for name, scores in {SIZE: comparison.size, **context.scores("mcn", "rgd", "combined")}.items():
        worst = by_patient(context.cases, np.where(np.isfinite(comparison.labels), scores, np.nan))
        decisions = bootstrap.decisions(labels, worst > 0.5)
        rows.append([name, span(bootstrap.auc(labels, worst)), *map(value, decisions.values())])
    table = Table(f"{np.isfinite(labels).sum()} patients ({comparison.rule})", [["Model", "AUC", *decisions], *rows])
    return Section(
        "Results by patient", "A patient is malignant if any labelled nodule is, and gets their highest score.", [table]
    )


def failures(context: Context) -> Section:
    """Count wrong decisions by how far the radiologists disagree."""
    if not context.rated:
        return Section("Failures", "This needs each radiologist's rating, which the cohort doesn't have.")
    comparison = context.comparison(RULE)
    scores = {SIZE: comparison.size, **context.scores("mcn", "rgd", "combined")}
    spread = np.array([np.ptp(case.ratings) if len(case.ratings) > 1 else np.nan for case in context.cases]).round()

    def rows() -> Iterator[Sequence[object]]:
        yield "Highest less lowest rating", "Nodules", *scores
        for name, (low, high) in _SPREADS.items():
            among = (spread >= low) & (spread <= high) & np.isfinite(comparison.labels)
            yield name, among.sum(), *(share((own > 0.5) != comparison.labels, among) for own in scores.values())

    table = Table(f"Wrong decisions, by the radiologists' disagreement ({comparison.rule})", rows())
    return Section("Failures", "The share of nodules on the wrong side of 0.5.", [table])
