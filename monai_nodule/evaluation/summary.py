"""The out-of-fold figures that every training run reports."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from monai_nodule.arrays import Array, Bools, Floats
from monai_nodule.evaluation.cross_fitting import COMBINED, COMBINED_PARTS, SIZE_ALONE, cross_fitted
from monai_nodule.evaluation.diagnoses import patient_diagnoses
from monai_nodule.evaluation.metrics import Bootstrap, auc, calibration_error
from monai_nodule.evaluation.observations import Observations
from monai_nodule.evaluation.rules import by_patient, labels_by_rule, labels_of
from monai_nodule.evaluation.subgroups import size_bands
from monai_nodule.evaluation.tables import Table, share, span, value
from monai_nodule.outline.traits import SUBSOLID_TEXTURE
from monai_nodule.scoring.bundles import Bundle, bundles_in

_DIAMETER = "diameter_mm"
_ALIKE = 0.05

Rows = Iterator[Sequence[object]]


def model_titles(bundles: Iterable[Bundle] = ()) -> dict[str, str]:
    """Return the headings of size alone, of the shipped models and of those of `bundles`, by model."""
    return {SIZE_ALONE: "Size alone"} | {bundle.model: bundle.title for bundle in (*bundles_in(None), *bundles)}


class Summary:
    """The figures of each model in `seen`, a combination last. `fitted(model, start)` is `cross_fitted`, cached.

    A model that is neither shipped nor among `bundles` is headed by its name.
    """

    def __init__(self, seen: Observations, bundles: Iterable[Bundle] = ()) -> None:
        self.seen, self.bootstrap, bundles = seen, Bootstrap(seen.patients), list(bundles)
        models = {*seen.models, *([COMBINED] if all(map(seen.has, COMBINED_PARTS)) else [])}
        combinations = {COMBINED, *(bundle.model for bundle in bundles if bundle.is_combination)}
        self.models = sorted(models, key=lambda model: (model in combinations, model))
        self.titles = {model: model for model in models} | model_titles(bundles)
        self.labels, self.rules = labels_of(seen.cases), labels_by_rule(seen.cases)
        self.texture = np.array([case.attributes.get("texture", np.nan) for case in seen.cases])
        self.fitted = cache(lambda model, start="click": cross_fitted(seen, model, start))

    def markdown(self) -> str:
        """Return all tables as Markdown."""
        return "\n".join(table.markdown() for table in self.tables())

    def tables(self) -> list[Table]:
        """Return the outline's figures and, for scoring models, their AUCs, calibration and misses."""
        sections = {"Outline": self._outline(), "AUC from a click": self._aucs("click")}
        if self.models:
            sections["AUC gained over size alone, from a click"] = self._gains()
            if self.seen.has(SIZE_ALONE, "mask"):
                sections["AUC from the cohort's masks"] = self._aucs("mask")
            sections["Calibration and verdicts"] = self._verdicts()
            sections[f"Malignant nodules given the low verdict ({self.titles[self.models[-1]]})"] = self._misses()
        return [Table(title, rows) for title, rows in sections.items()]

    def verdicts(self, model: str, start: str = "click") -> Array:
        """After the safeguards."""
        verdicts = self.fitted(model, start)[1]
        return np.where(
            (verdicts == "low_suspicion") & (self.seen.column("safeguarded", start) == 1), "uncertain", verdicts
        )

    def size_bands(self, start: str = "click") -> dict[str, Bools]:
        """Return which cases fall into each band of mean diameter."""
        diameter = self.seen.column("mean_diameter_mm", start).round(1)
        return size_bands(diameter)

    def textures(self) -> dict[str, Bools]:
        """Return which cases the cohort rates as solid, and which as subsolid."""
        return {"solid": self.texture >= SUBSOLID_TEXTURE, "subsolid": self.texture < SUBSOLID_TEXTURE}

    def _outline(self) -> Rows:
        scored = np.isfinite(self.seen.column(SIZE_ALONE))
        yield "Figure", "From a click"
        yield "Nodules scored", f"{scored.mean():.1%} ({scored.sum()} of {len(scored)})"
        if self.seen.has("dice"):
            dice, error = self.seen.column("dice"), np.abs(self.seen.column("volume_ratio") - 1)
            yield "Mean Dice of those scored", span(self.bootstrap.mean(dice))
            yield "Mean Dice, the unscored as 0", f"{np.nan_to_num(dice).mean():.3f}"
            yield "Median volume error", f"{np.nanmedian(error):.1%}"
            same = np.any(np.array([*self.size_bands().values()]) & [*self.size_bands("mask").values()], axis=0)
            yield "In the size band of the cohort's mask, the unscored as wrong", f"{same.mean():.1%}"
        if np.isfinite(self.texture).any():
            subsolid = np.where(scored & np.isfinite(self.texture), self.texture < SUBSOLID_TEXTURE, np.nan)
            yield "AUC for subsolid against solid", value(auc(subsolid, -self.seen.column("texture")))

    def _heading(self) -> list[str]:
        return ["Model", *(f"{name} ({np.isfinite(labels).sum()})" for name, labels in self.rules.items())]

    def _by_rule(self, scores: Floats) -> Floats:
        return np.array([self.bootstrap.auc(labels, scores) for labels in self.rules.values()])

    def _aucs(self, start: str) -> Rows:
        yield self._heading()
        if start == "mask" and all(case.record.text(_DIAMETER) for case in self.seen.cases):
            diameters = np.array([case.record.number(_DIAMETER) for case in self.seen.cases])
            yield "The cohort's own diameter alone", *map(span, self._by_rule(diameters))
        for model in [SIZE_ALONE, *self.models]:
            yield self.titles[model], *map(span, self._by_rule(self.fitted(model, start)[0]))

    def _gains(self) -> Rows:
        yield self._heading()
        size = self._by_rule(self.fitted(SIZE_ALONE)[0])
        for model in self.models:
            yield self.titles[model], *map(span, self._by_rule(self.fitted(model)[0]) - size)

    def _verdicts(self) -> Rows:
        yield "Figure", *(self.titles[model] for model in (SIZE_ALONE, *self.models))
        columns = [self._verdict_figures(model) for model in (SIZE_ALONE, *self.models)]
        for name in columns[0]:
            yield name, *(column[name] for column in columns)

    def _verdict_figures(self, model: str) -> dict[str, str]:
        (scores, verdicts), labels = self.fitted(model), self.labels
        final, known = self.verdicts(model), np.isfinite(labels)
        figures = {
            "Expected calibration error": f"{calibration_error(labels, scores):.3f}",
            "Malignant given `low_suspicion`, before the safeguards": share(verdicts == "low_suspicion", labels == 1),
            "Malignant given `low_suspicion`": share(final == "low_suspicion", labels == 1),
            "Benign given `suspicious`": share(final == "suspicious", labels == 0),
            "`uncertain`": share(final == "uncertain", known),
        }
        if self.seen.has(SIZE_ALONE, "second_click"):
            apart = np.abs(scores - self.fitted(model, "second_click")[0])
            figures[f"Two clicks within {_ALIKE}"] = share(apart <= _ALIKE, np.ones_like(known))
        diagnoses = patient_diagnoses(self.seen.cases)
        if (diagnosed := np.isfinite(diagnoses.cancer)).any():
            worst = by_patient(self.seen.cases, scores)[diagnosed]
            figure = Bootstrap(range(len(worst))).auc(diagnoses.cancer[diagnosed], worst)
            figures[f"AUC of the highest score against {len(worst)} patients' diagnoses"] = span(figure)
        if diagnoses.unclear:
            figures["Patients left out for an unclear diagnosis"] = str(diagnoses.unclear)
        return figures

    def _misses(self) -> Rows:
        before, final = (
            self.fitted(self.models[-1])[1] == "low_suspicion",
            self.verdicts(self.models[-1]) == "low_suspicion",
        )
        yield "Nodules", "Malignant", "Low, before the safeguards", "Low"
        for name, group in (self.size_bands() | self.textures()).items():
            rows = group & (self.labels == 1)
            yield name, rows.sum(), (rows & before).sum(), (rows & final).sum()
