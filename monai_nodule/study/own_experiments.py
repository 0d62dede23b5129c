"""What neither paper did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from monai_nodule.arrays import Bools, Floats
from monai_nodule.evaluation.cross_fitting import SIZE_ALONE
from monai_nodule.evaluation.diagnoses import patient_diagnoses
from monai_nodule.evaluation.metrics import Bootstrap
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.rules import by_patient, rgd_rule
from monai_nodule.evaluation.scanners import SCANNERS
from monai_nodule.evaluation.summary import Summary
from monai_nodule.evaluation.tables import Table, span, value
from monai_nodule.study import figures
from monai_nodule.study.comparisons import SIZE, Claim, finding
from monai_nodule.study.context import Context, Section
from monai_nodule.training.out_of_fold import out_of_fold

MODELS = ("mcn", "rgd", "combined")
_SPACINGS = {"slices under 1.5 mm": (0, 1.5), "slices of 1.5 mm or more": (1.5, np.inf)}
_READERS = 4
_RANKS = {"low_suspicion": 0, "uncertain": 1, "suspicious": 2, "unscored": np.nan}


def headline(context: Context) -> Section:
    """Report the out-of-fold figures, and the models against each other."""
    comparison, scores = context.comparison(), context.scores(SIZE_ALONE, *MODELS)
    claims = [Claim("Combined", "RGD"), Claim("Combined", "3D-MCN"), Claim("RGD", "3D-MCN"), Claim("Combined", SIZE)]
    return Section(
        "The product's models",
        "Size alone is the outline's long axis.",
        [*context.summary.tables(), comparison.claims("The models against each other", scores, claims)],
        {
            "ROC curves": figures.roc_curves(comparison.labels, scores),
            "Calibration curves": figures.calibration_curves(comparison.labels, scores),
        },
    )


def click_against_mask(context: Context) -> Section:
    """Compare scores from a click with scores from the cohort's masks."""
    title = "A click against the mask"
    if not context.seen.has(SIZE_ALONE, "mask"):
        return Section(title, "This needs masks, which the cohort doesn't have.")
    clicked = context.scores(SIZE_ALONE, *MODELS)
    masked = {f"{name}, from the mask": own for name, own in context.scores(SIZE_ALONE, *MODELS, start="mask").items()}
    claims = [Claim(*pair) for pair in zip(masked, clicked, strict=True)]
    table = context.comparison().claims("Gains from the cohort's mask", clicked | masked, claims)
    return Section(title, "Both papers start from radiologists' outlines, which a user doesn't have.", [table])


def subgroups(context: Context) -> Section:
    """Report each model's AUC in subgroups of the nodules."""
    comparison, scores = context.comparison(), context.scores(SIZE_ALONE, *MODELS)
    spacing = context.seen.column("thickness_mm")
    stated = [
        case.record.number("scan_slice_spacing") if case.record.text("scan_slice_spacing") else own
        for case, own in zip(context.cases, spacing, strict=True)
    ]
    groups: dict[str, Bools] = context.summary.size_bands() | context.summary.textures()
    groups |= {name: (np.array(stated) >= low) & (np.array(stated) < high) for name, (low, high) in _SPACINGS.items()}

    def rows() -> Iterator[Sequence[object]]:
        yield "Nodules", "Benign", "Malignant", *scores
        for name, group in groups.items():
            labels = np.where(group, comparison.labels, np.nan)
            aucs = (span(comparison.bootstrap.auc(labels, own)) for own in scores.values())
            yield name, (labels == 0).sum(), (labels == 1).sum(), *aucs

    text = "Within one size band, size itself says little, so these AUCs are lower than the pooled one."
    return Section("By size, texture and slices", text, [Table(f"AUC by subgroup ({comparison.rule})", rows())])


def real_diagnoses(context: Context) -> Section:
    """Return each score's AUC against the patients' diagnoses."""
    title, diagnoses = "Against real diagnoses", patient_diagnoses(context.cases)
    truth = diagnoses.cancer
    left_out = f" Patients left out for an unclear diagnosis: {diagnoses.unclear}." if diagnoses.unclear else ""
    if not (known := np.isfinite(truth)).any():
        return Section(title, f"This needs diagnoses in the cohort's column `diagnosis`.{left_out}")
    scores = context.scores(SIZE_ALONE, *MODELS) | (
        {"The radiologists' mean rating": context.targets} if context.rated else {}
    )
    bootstrap = Bootstrap(range(known.sum()))
    aucs = {name: bootstrap.auc(truth[known], by_patient(context.cases, own)[known]) for name, own in scores.items()}
    text = "A diagnosis is the patient's, and doesn't say which nodule it concerns, so the highest score counts."
    return Section(
        title,
        text + left_out,
        [_against(f"{known.sum()} patients, {(truth == 1).sum()} of them with cancer", aucs, SIZE)],
    )


def readers(context: Context) -> Section:
    """Compare one radiologist with the models, against the other three radiologists' ratings."""
    title = "One radiologist against the other three"
    pairs = [
        (row, reader)
        for row, case in enumerate(context.cases)
        if len(case.ratings) == _READERS
        for reader in range(_READERS)
    ]
    if not pairs:
        return Section(title, "This needs four ratings of a nodule, which the cohort doesn't have.")
    rows, ratings = [row for row, _ in pairs], [(context.cases[row].ratings, reader) for row, reader in pairs]
    labels = np.array([rgd_rule(own[:reader] + own[reader + 1 :]) for own, reader in ratings], float)
    scores = {"One radiologist": np.array([own[reader] for own, reader in ratings])}
    scores |= {name: own[rows] for name, own in context.scores(SIZE_ALONE, *MODELS).items()}
    bootstrap = Bootstrap([context.seen.patients[row] for row in rows])
    aucs = {name: bootstrap.auc(labels, own) for name, own in scores.items()}
    text = (
        "Each of a nodule's four radiologists is left out in turn, and the mean of the other three gives the label, "
        "under RGD's rule. A rating has only five steps, and its ties lower a radiologist's AUC."
    )
    return Section(
        title, text, [_against(f"{len(pairs) // _READERS} nodules with four ratings", aucs, "One radiologist")]
    )


def _against(title: str, aucs: dict[str, Floats], baseline: str) -> Table:
    rows = [["Score", "AUC", f"Gained over {baseline.lower()}", "Finding"]]
    for name, own in aucs.items():
        gain = own - aucs[baseline]
        rows.append([name, span(own), *(("", "") if name == baseline else (span(gain), finding(gain)))])
    return Table(title, rows)


def scanners(context: Context) -> Section:
    """Report how scores, volumes and verdicts move on simulated other scanners."""
    seen, networks = context.seen, context.networks
    bundles_of, device = partial(networks.run.bundles, ["mcn", "rgd"]), networks.recipe.scoring_device
    further = out_of_fold(seen.cases, seen.folds, bundles_of, networks.run, networks.jobs, device, list(SCANNERS))
    summary = Summary(Observations(seen.cases, seen.folds, seen.found | further.found))

    def rows() -> Iterator[Sequence[object]]:
        yield (
            "Model",
            "Scanner",
            "AUC",
            "Mean change of score",
            "Median volume ratio",
            "Verdict moves down",
            "Down to low",
            "Up",
            "Newly unscored",
        )
        for model in (SIZE_ALONE, "combined"):
            before = np.array([_RANKS[verdict] for verdict in summary.verdicts(model)])
            for name in SCANNERS:
                scores, after = (
                    summary.fitted(model, name)[0],
                    np.array([_RANKS[own] for own in summary.verdicts(model, name)]),
                )
                both = np.isfinite(before + after)
                growth = (summary.seen.column("log_volume", name) - seen.column("log_volume"))[both]
                moves = (
                    after < before,
                    (after < before) & (after == 0),
                    after > before,
                    np.isnan(after) & np.isfinite(before),
                )
                yield (
                    summary.titles[model],
                    name,
                    value(summary.bootstrap.auc(summary.labels, scores)),
                    value(np.abs(scores - summary.fitted(model)[0])[both].mean()),
                    value(np.exp(np.median(growth)), ".2f"),
                    *(f"{own.sum()} ({own.mean():.1%})" for own in moves),
                )

    text = (
        "The same click on each scan as it is, and after a simulated change. The kernels add or take away the detail "
        "that a Gaussian of 0.8 mm removes. The change of score is an absolute one. "
        "Slices over 2.5 mm never get the low verdict."
    )
    return Section("Other scanners", text, [Table("Scores and verdicts under other scanners", rows())])
