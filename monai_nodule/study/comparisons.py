"""Scores side by side, always with size alone, and whether a difference between two is more than noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from monai_nodule.arrays import Bools, Floats
from monai_nodule.cohorts.labels import Case
from monai_nodule.evaluation.metrics import Bootstrap, interval
from monai_nodule.evaluation.rules import labels_by_rule
from monai_nodule.evaluation.tables import Table, span, value

SIZE = "Size alone"
_DECISIONS = ("Accuracy", "Sensitivity", "Specificity")


@dataclass(frozen=True)
class Claim:
    """That the scores named `better` beat those named `worse`. `paper` is what the paper found."""

    better: str
    worse: str
    paper: str = ""


class Comparison:
    """Decisions and differences are under `rule`, if the cohort has ratings. Only the cases in `among` count."""

    def __init__(self, cases: Sequence[Case], size: Floats, rule: str = "", among: Bools | None = None) -> None:
        self.size, self.bootstrap = size, Bootstrap([case.mark.patient_id for case in cases])
        rules = labels_by_rule(cases).items()
        self.rules = {name: labels if among is None else np.where(among, labels, np.nan) for name, labels in rules}
        self.rule = rule if rule in self.rules else next(iter(self.rules))
        self.labels = self.rules[self.rule]

    def table(self, title: str, scores: Mapping[str, Floats], *, decisions: bool = True) -> Table:
        """Scores above 0.5 call a nodule malignant."""
        names = _DECISIONS if decisions else ()
        aucs = (f"AUC, {name} ({np.isfinite(labels).sum()})" for name, labels in self.rules.items())
        rows = [["Model", *aucs, *names]]
        for name, own in {SIZE: self.size, **scores}.items():
            figures = self.bootstrap.decisions(self.labels, own > 0.5)
            spans = (span(self.bootstrap.auc(labels, own)) for labels in self.rules.values())
            rows.append([name, *spans, *(value(figures[figure]) for figure in names)])
        return Table(f"{title} (decisions under {self.rule})" if decisions and len(self.rules) > 1 else title, rows)

    def claims(
        self, title: str, scores: Mapping[str, Floats], claims: Sequence[Claim], *, decisions: bool = True
    ) -> Table:
        """A gain holds if the paired interval of its AUC lies above zero, and is reversed if it lies below."""
        scores, quoted = {SIZE: self.size, **scores}, any(claim.paper for claim in claims)
        rows = [["This", "Against", "AUC gained", *["Accuracy gained"] * decisions, "Finding", *["The paper"] * quoted]]
        for claim in claims:
            pair = scores[claim.better], scores[claim.worse]
            gain = np.subtract(*(self.bootstrap.auc(self.labels, own) for own in pair))
            right = np.subtract(*(self.bootstrap.decisions(self.labels, own > 0.5)["Accuracy"] for own in pair))
            rows.append(
                [
                    claim.better,
                    claim.worse,
                    span(gain),
                    *[span(right)] * decisions,
                    finding(gain),
                    *[claim.paper] * quoted,
                ]
            )
        return Table(f"{title} ({self.rule})" if len(self.rules) > 1 else title, rows)


def finding(gain: Floats) -> str:
    """Return "holds", "reversed" or "noise", by where the gain's 95% interval lies against zero."""
    _, low, high = interval(gain)
    return "holds" if low > 0 else "reversed" if high < 0 else "noise"
