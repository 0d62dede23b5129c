"""How well a result's scores match a cohort's labels, with nothing fitted to that cohort."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import rankdata

from monai_nodule.arrays import Bools, Floats
from monai_nodule.cohorts.labels import Case
from monai_nodule.evaluation.cross_fitting import UNSCORED
from monai_nodule.evaluation.metrics import Bootstrap, calibration_error
from monai_nodule.evaluation.rules import labels_by_rule, labels_of
from monai_nodule.evaluation.subgroups import Groups, groups_of, size_bands
from monai_nodule.evaluation.tables import Table, span, value
from monai_nodule.reports.wording import in_words
from monai_nodule.scoring.bundles import Bundle
from monai_nodule.scoring.calibration import FLAT_SLOPE
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.patients import rows_by_patient
from monai_nodule.scoring.result import Result

SIZE_ALONE = "Size alone"
_VERDICTS = ("low_suspicion", "uncertain", "suspicious")
_FEWEST_FOR_AN_INTERVAL = 5  # patients with each label; resampling fewer gives a falsely narrow one


class Performance:
    """The tables of an evaluation. Every interval is the 95% one from resampling patients.

    Args:
        cases: the cohort's rows, in the order of the result's nodules.
        bundles: those that made the result, by model.

    Attributes:
        labels: 1 for malignant, 0 for benign, and NaN for a row without a label.
        scored_labels: the same, but NaN for an unscored row too.
        scores: by title: size alone, the model's parts and last the model. An unscored row has `UNSCORED`.
        probabilities: those of `scores` that are probabilities. Size alone is none in a bundle without its fit.
    """

    def __init__(self, cases: Sequence[Case], result: Result, bundles: Mapping[str, Bundle]) -> None:
        self.cases, self.result, self._bundles = cases, result, bundles
        nodules, model = result.nodules, result.model.name
        self.scored = np.array([nodule.score is not None for nodule in nodules])
        self.labels = labels_of(cases)
        self.scored_labels = np.where(self.scored, self.labels, np.nan)
        self._verdicts = np.array([nodule.verdict or "" for nodule in nodules])
        self._patients = np.zeros(len(nodules), int)
        for number, rows in enumerate(rows_by_patient(nodules)):
            self._patients[rows] = number
        self._bootstrap = Bootstrap(self._patients.tolist())

        self.title = bundles[model].title
        size = {SIZE_ALONE: [nodule.size_score for nodule in nodules]} if _ranks_by_size(bundles[model]) else {}
        parts = {
            _part_title(part, bundles): [nodule.scores.get(part) for nodule in nodules]
            for part in result.scored_by
            if part != model
        }
        given = size | parts | {self.title: [nodule.score for nodule in nodules]}
        self.probabilities = {title: _filled(np.array(scores, float)) for title, scores in given.items()}
        long_axes = np.array([nodule.long_axis_mm for nodule in nodules], float)
        size_ranks = (rankdata(long_axes, nan_policy="omit") - 0.5) / max(self.scored.sum(), 1)
        self.scores = {SIZE_ALONE: _filled(size_ranks)} | self.probabilities

    def counts(self) -> Table:
        """Count the rows of each label by their verdict, or by why they have none."""
        statuses = np.array([nodule.status for nodule in self.result.nodules])
        groups = {in_words(verdict).capitalize(): self._verdicts == verdict for verdict in _VERDICTS}
        groups |= {
            f"Not scored: {in_words(status)}": statuses == status for status in np.unique(statuses[~self.scored])
        }
        groups["All"] = np.ones_like(self.scored)
        classes = self.labels == 1, self.labels == 0, np.isnan(self.labels), groups["All"]
        rows = ([name, *((group & label).sum() for label in classes)] for name, group in groups.items())
        return Table("Nodules by verdict and label", [("Verdict", "Malignant", "Benign", "No label", "All"), *rows])

    def discrimination(self) -> Table:
        """Give each model's AUC, its paired gain over size alone, and its AUC with the unscored rows counted."""
        header = ["Model", f"AUC of the {np.isfinite(self.scored_labels).sum()} scored", "Gain over size alone"]
        rows = [[*header, f"AUC of all {np.isfinite(self.labels).sum()}, the unscored as {UNSCORED}"]]
        size = self._bootstrap.auc(self.scored_labels, self.scores[SIZE_ALONE])
        for title, scores in self.scores.items():
            scored, counted = (self._bootstrap.auc(labels, scores) for labels in (self.scored_labels, self.labels))
            rows.append([title, span(scored), "" if title == SIZE_ALONE else span(scored - size), span(counted)])
        return Table("AUC", rows)

    def by_rule(self) -> Table:
        """Give the AUC of the scored rows under each way of turning ratings into a label."""
        rules = {name: np.where(self.scored, labels, np.nan) for name, labels in labels_by_rule(self.cases).items()}
        header = ["Model", *(f"{name} ({np.isfinite(labels).sum()})" for name, labels in rules.items())]
        rows = (
            [title, *(span(self._bootstrap.auc(labels, scores)) for labels in rules.values())]
            for title, scores in self.scores.items()
        )
        return Table("AUC of the scored, by the rule that turns ratings into labels", [header, *rows])

    def decisions(self) -> Table:
        """Give the verdicts' sensitivity and specificity among all labelled rows."""
        calls = {"Suspicious": self._verdicts == "suspicious", "Anything but low suspicion": ~self._is_low()}
        figures = {name: self._bootstrap.decisions(self.labels, called) for name, called in calls.items()}
        header = ("Called malignant", "Sensitivity", "Specificity", "Precision")
        return Table(
            "Verdicts", [header, *([name, *(span(row[key]) for key in header[1:])] for name, row in figures.items())]
        )

    def calibration(self) -> Table:
        """Give each probability's Brier score, bias and expected calibration error among the scored rows."""
        labels, rows = self.scored_labels, [["Model", "Brier score", "Mean score minus label", "Calibration error"]]
        for title, scores in self.probabilities.items():
            brier, bias = (span(self._bootstrap.mean(errors)) for errors in ((scores - labels) ** 2, scores - labels))
            error = calibration_error(labels, scores) if np.isfinite(labels).any() else np.nan
            rows.append([title, brier, bias, value(error)])
        return Table("Calibration", rows)

    def measured_subgroups(self) -> dict[str, Groups]:
        """Return the subgroups that need no column: by size, by type and by whether the weights saw the patient."""
        nodules = self.result.nodules
        subgroups = {
            "measured size": size_bands(np.array([nodule.mean_diameter_mm for nodule in nodules], float)),
            "nodule type": groups_of([nodule.type or "" for nodule in nodules]),
        }
        trained_on = frozenset().union(*(bundle.trained_on for bundle in self._bundles.values()))
        if (seen := np.array([nodule.patient_id in trained_on for nodule in nodules])).any() and not seen.all():
            subgroups["whether the weights were trained on the patient"] = {"no": ~seen, "yes": seen}
        return subgroups

    def subgroup_table(self, title: str, groups: Groups) -> Table:
        """Give each group's labelled rows, and the AUC of the model and of size alone among those scored."""
        header = ["Group", "Patients", "Malignant", "Benign", "Not scored", f"AUC, {self.title}", "AUC, size alone"]
        rows: list[list[object]] = [[*header, "Malignant, low verdict"]]
        for name, group in groups.items():
            labelled, malignant = group & np.isfinite(self.labels), group & (self.labels == 1)
            if labelled.any():
                labels = np.where(group, self.scored_labels, np.nan)
                fewest = min(self.count_patients(labels == label) for label in (0, 1))
                word = span if fewest >= _FEWEST_FOR_AN_INTERVAL else value
                aucs = (word(self._bootstrap.auc(labels, self.scores[key])) for key in (self.title, SIZE_ALONE))
                counts = malignant.sum(), (labelled & ~malignant).sum(), (labelled & ~self.scored).sum()
                rows.append([name, self.count_patients(labelled), *counts, *aucs, (malignant & self._is_low()).sum()])
        return Table(f"By {title}", rows)

    def count_patients(self, rows: Bools | slice = slice(None)) -> int:
        """Return how many patients these rows belong to."""
        return len(np.unique(self._patients[rows]))

    def worst(self, label: int, count: int) -> list[tuple[int, Nodule]]:
        """Return the scored nodules of one label whose scores lie furthest from it, each with its row from 1."""
        rows = np.flatnonzero(self.scored_labels == label)
        order = np.argsort(-np.abs(self.scores[self.title][rows] - label), kind="stable")
        return [(int(row) + 1, self.result.nodules[row]) for row in rows[order[:count]]]

    def unscored(self, count: int) -> Table:
        """List the first unscored rows with the reason, the malignant ones first."""
        rows: list[list[object]] = [["Row", "Name", "Label", "Why"]]
        for row in sorted(np.flatnonzero(~self.scored), key=lambda row: self.labels[row] != 1)[:count]:
            nodule, label = self.result.nodules[row], {0: "benign", 1: "malignant"}.get(self.labels[row], "")
            rows.append([row + 1, nodule.name, label, nodule.message])
        return Table(f"Not scored: {len(rows) - 1} of {(~self.scored).sum()} listed", rows)

    def _is_low(self) -> Bools:
        return self._verdicts == "low_suspicion"


def _ranks_by_size(bundle: Bundle) -> bool:
    """Whether the bundle has a fit of size alone in which a larger nodule scores higher."""
    return bundle.size_alone is not None and bundle.size_alone.slope > FLAT_SLOPE


def _part_title(part: str, bundles: Mapping[str, Bundle]) -> str:
    """A bundle that was copied from another may have kept its title."""
    title = bundles[part].title
    return title if sum(bundle.title == title for bundle in bundles.values()) == 1 else f"{title} ({part})"


def _filled(scores: Floats) -> Floats:
    return np.nan_to_num(scores, nan=UNSCORED)
