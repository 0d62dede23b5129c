"""The out-of-fold figures as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from monai_nodule.arrays import Array, Bools, Floats
from monai_nodule.study.cross_fitting import SIZE_ALONE, cross_fitted
from monai_nodule.study.metrics import auc, calibration_error, interval
from monai_nodule.study.observations import Observations
from monai_nodule.study.rules import RULES, labels_of

_TITLES = {SIZE_ALONE: "Size alone", "mcn": "3D-MCN", "rgd": "RGD", "combined": "Combined"}
_SIZE_BANDS = {"under 6 mm": (0, 6), "6 to 8 mm": (6, 8), "8 to 15 mm": (8, 15), "15 mm or more": (15, np.inf)}
_SUBSOLID_TEXTURE = 3.5
_DIAMETER = "diameter_mm"
_ALIKE = 0.05


class Summary:
    def __init__(self, seen: Observations) -> None:
        self.seen = seen
        self.patients = [case.mark.patient_id for case in seen.cases]
        self.models = [model for model in ("mcn", "rgd") if seen.has(model)]
        self.models += ["combined"] if len(self.models) == 2 else []
        self.labels = labels_of(seen.cases)
        rated = any(case.ratings for case in seen.cases)
        self.rules = (
            {name: labels_of(seen.cases, rule) for name, rule in RULES.items()} if rated else {"Label": self.labels}
        )
        self._fitted = cache(lambda model, start="click": cross_fitted(seen, model, start))

    def markdown(self) -> str:
        sections = {"Outline": self._outline(), "AUC from a click": self._aucs("click")}
        if self.models:
            sections["AUC gained over size alone, from a click"] = self._gains()
            if self.seen.has(SIZE_ALONE, "mask"):
                sections["AUC from the cohort's masks"] = self._aucs("mask")
            sections["Calibration and verdicts"] = self._verdicts()
            sections[f"Malignant nodules given the low verdict ({_TITLES[self.models[-1]]})"] = self._misses()
        return "\n".join(f"### {title}\n\n{_table(rows)}\n" for title, rows in sections.items())

    def _outline(self) -> Iterator[Sequence[str]]:
        scored = np.isfinite(self.seen.column(SIZE_ALONE))
        yield "Figure", "From a click"
        yield "Nodules scored", f"{scored.mean():.1%} ({scored.sum()} of {len(scored)})"
        if self.seen.has("dice"):
            dice, error = self.seen.column("dice"), np.abs(self.seen.column("volume_ratio") - 1)
            yield (
                "Mean Dice of those scored",
                _span(interval(lambda rows: float(np.nanmean(dice[rows])), self.patients)),
            )
            yield "Mean Dice, the unscored as 0", f"{np.nan_to_num(dice).mean():.3f}"
            yield "Median volume error", f"{np.nanmedian(error):.1%}"
        texture = np.array([case.attributes.get("texture", np.nan) for case in self.seen.cases])
        if np.isfinite(texture).any():
            subsolid = np.where(scored & np.isfinite(texture), texture < _SUBSOLID_TEXTURE, np.nan)
            yield "AUC for subsolid against solid", f"{auc(subsolid, -self.seen.column('texture')):.3f}"

    def _heading(self) -> list[str]:
        return ["Model", *(f"{name} ({np.isfinite(labels).sum()})" for name, labels in self.rules.items())]

    def _aucs(self, start: str) -> Iterator[Sequence[str]]:
        yield self._heading()
        if start == "mask" and all(case.record.text(_DIAMETER) for case in self.seen.cases):
            diameters = np.array([case.record.number(_DIAMETER) for case in self.seen.cases])
            yield "The cohort's own diameter alone", *(self._auc(labels, diameters) for labels in self.rules.values())
        for model in [SIZE_ALONE, *self.models]:
            scores = self._fitted(model, start)[0]
            yield _TITLES[model], *(self._auc(labels, scores) for labels in self.rules.values())

    def _gains(self) -> Iterator[Sequence[str]]:
        yield self._heading()
        size = self._fitted(SIZE_ALONE)[0]
        for model in self.models:
            scores = self._fitted(model)[0]
            yield _TITLES[model], *(self._auc(labels, scores, size) for labels in self.rules.values())

    def _auc(self, labels: Floats, scores: Floats, baseline: Floats | None = None) -> str:
        def figure(rows: Array) -> float:
            return auc(labels[rows], scores[rows]) - (0 if baseline is None else auc(labels[rows], baseline[rows]))

        return _span(interval(figure, self.patients))

    def _verdicts(self) -> Iterator[Sequence[str]]:
        yield "Figure", *(_TITLES[model] for model in self.models)
        columns = [self._verdict_figures(model) for model in self.models]
        for name in columns[0]:
            yield name, *(column[name] for column in columns)

    def _verdict_figures(self, model: str) -> dict[str, str]:
        (scores, verdicts), labels = self._fitted(model), self.labels
        final, known = self._safeguarded(verdicts), np.isfinite(labels)
        figures = {
            "Expected calibration error": f"{calibration_error(labels, scores):.3f}",
            "Malignant given `low_suspicion`, before the safeguards": _share(verdicts == "low_suspicion", labels == 1),
            "Malignant given `low_suspicion`": _share(final == "low_suspicion", labels == 1),
            "Benign given `suspicious`": _share(final == "suspicious", labels == 0),
            "`uncertain`": _share(final == "uncertain", known),
        }
        if self.seen.has(SIZE_ALONE, "second_click"):
            apart = np.abs(scores - self._fitted(model, "second_click")[0])
            figures[f"Two clicks within {_ALIKE}"] = _share(apart <= _ALIKE, np.ones_like(known))
        return figures | self._diagnoses(scores)

    def _diagnoses(self, scores: Floats) -> dict[str, str]:
        """A patient's highest score against the cohort's `diagnosis`, which doesn't say which nodule it concerns."""
        worst: dict[str | None, tuple[float, float, float]] = {}
        for case, score, size in zip(self.seen.cases, scores, self._fitted(SIZE_ALONE)[0], strict=True):
            if diagnosis := case.record.text("diagnosis"):
                before = worst.get(case.mark.patient_id, (0, 0, 0))
                worst[case.mark.patient_id] = (
                    float("benign" not in diagnosis),
                    max(before[1], score),
                    max(before[2], size),
                )
        if not worst:
            return {}
        labels, own, sizes = np.array(list(worst.values())).T
        span = _span(interval(lambda rows: auc(labels[rows], own[rows]), list(worst)))
        return {f"AUC against {len(worst)} patients' diagnoses (size alone: {auc(labels, sizes):.3f})": span}

    def _safeguarded(self, verdicts: Array) -> Array:
        return np.where((verdicts == "low_suspicion") & (self.seen.column("safeguarded") == 1), "uncertain", verdicts)

    def _misses(self) -> Iterator[Sequence[str]]:
        verdicts, diameter = self._fitted(self.models[-1])[1], self.seen.column("mean_diameter_mm")
        texture = np.array([case.attributes.get("texture", np.nan) for case in self.seen.cases])
        groups = {name: (diameter >= low) & (diameter < high) for name, (low, high) in _SIZE_BANDS.items()}
        groups |= {"solid": texture >= _SUBSOLID_TEXTURE, "subsolid": texture < _SUBSOLID_TEXTURE}
        yield "Nodules", "Malignant", "Low, before the safeguards", "Low"
        for name, group in groups.items():
            rows = group & (self.labels == 1)
            counts = (
                rows,
                rows & (verdicts == "low_suspicion"),
                rows & (self._safeguarded(verdicts) == "low_suspicion"),
            )
            yield name, *(str(count.sum()) for count in counts)


def _share(hits: Bools, among: Bools) -> str:
    return f"{hits[among].mean():.1%}"


def _span(values: tuple[float, float, float]) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(*values)


def _table(rows: Iterable[Sequence[str]]) -> str:
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))
