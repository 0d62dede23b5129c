"""The combined model: a logistic regression on both models' logits and on what the outline knows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.errors import reading
from monai_nodule.files import read_json
from monai_nodule.outline.descriptors import DESCRIPTORS, describe
from monai_nodule.outline.outline import Outline

EVIDENCE = ("rgd", "mcn", *DESCRIPTORS)
FILE = Path("models", "combination.json")


def evidence_of(outline: Outline, logits: Mapping[str, float]) -> Floats:
    """The values of `EVIDENCE`."""
    values = {**logits, **describe(outline)}
    return np.array([values[name] for name in EVIDENCE])


@dataclass(frozen=True)
class Combination:
    """Each piece of evidence is held to the range `lowest` to `highest` that the fit saw, then weighted."""

    intercept: float
    weights: dict[str, float]
    lowest: dict[str, float]
    highest: dict[str, float]

    @classmethod
    def read(cls, bundle_root: Path) -> Combination:
        with reading(bundle_root / FILE):
            return cls(**read_json(bundle_root / FILE))

    def vectors(self) -> Floats:
        """Weights, lowest and highest values in the order of `EVIDENCE`."""
        return np.array([[part[name] for name in EVIDENCE] for part in (self.weights, self.lowest, self.highest)])

    def __call__(self, evidence: Floats) -> list[Floats]:
        """From `(B, len(EVIDENCE))` to logits `(B, 1)`."""
        weights, lowest, highest = self.vectors()
        return [np.clip(evidence, lowest, highest) @ weights[:, None] + self.intercept]
