"""What every experiment starts from, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure

from monai_nodule.arrays import Array, Floats
from monai_nodule.evaluation.cross_fitting import SIZE_ALONE, cross_fitted
from monai_nodule.evaluation.observations import Observation, Observations
from monai_nodule.evaluation.summary import Summary
from monai_nodule.evaluation.tables import Table
from monai_nodule.study.comparisons import Comparison
from monai_nodule.study.features import Features
from monai_nodule.study.heads import Samples
from monai_nodule.study.networks import Networks


@dataclass(frozen=True)
class Section:
    """`figures` are by their captions."""

    title: str
    text: str
    tables: list[Table] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)


class Context:
    """A study's cohort, its out-of-fold predictions, and its networks with their features."""

    def __init__(self, seen: Observations, networks: Networks) -> None:
        self.seen, self.cases, self.networks, self.summary = seen, seen.cases, networks, Summary(seen)
        self.features = Features(seen.cases, seen.folds, networks)
        self.targets = np.array([case.target for case in seen.cases])
        self.rated = any(case.ratings for case in seen.cases)

    def scores(self, *models: str, start: str = "click") -> dict[str, Floats]:
        """The product's own probabilities, by title."""
        return {self.summary.titles[model]: self.summary.fitted(model, start)[0] for model in models}

    def comparison(self, rule: str = "") -> Comparison:
        """Return a comparison of scores on the cohort under a labelling rule, with size alone as its baseline."""
        return Comparison(self.cases, self.summary.fitted(SIZE_ALONE)[0], rule)

    def out_of_fold(self, head: Callable[[Samples], Floats], arrays: Callable[[int], dict[str, Array]]) -> Floats:
        """Each case's output of the head that was trained without its fold; NaN where it couldn't be outlined."""
        outputs = None
        for fold in map(int, np.unique(self.seen.folds)):
            own = dict(arrays(fold))
            held_out = self.seen.folds[rows := own.pop("rows")] == fold
            values = head(Samples(own, self.targets[rows], ~held_out))
            outputs = np.full((len(self.cases), *values.shape[1:]), np.nan) if outputs is None else outputs
            outputs[rows[held_out]] = values[held_out]
        assert outputs is not None
        return outputs

    def calibrated(self, logits: Floats) -> Floats:
        """Probabilities, as the product's are made: by a scaling that was fitted on the other folds."""
        found = {(row, "click"): Observation("scored", {"logit": logit}) for row, logit in enumerate(logits)}
        return cross_fitted(Observations(self.cases, self.seen.folds, found), "logit")[0]
