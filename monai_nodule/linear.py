"""A logistic regression that is stored as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.errors import reading
from monai_nodule.files import read_json


@dataclass(frozen=True)
class LinearModel:
    """Each named value is held to the range `lowest` to `highest` that the fit saw, then weighted."""

    intercept: float
    weights: dict[str, float]
    lowest: dict[str, float]
    highest: dict[str, float]

    @classmethod
    def read(cls, path: Path) -> LinearModel:
        """Read the model from a JSON file that has its four fields."""
        with reading(path):
            return cls(**read_json(path))

    def row(self, values: Mapping[str, float]) -> Floats:
        """The values as a batch of one."""
        return np.array([[values[name] for name in self.weights]])

    def vectors(self) -> Floats:
        """The weights, the lowest and the highest values."""
        return np.concatenate([self.row(part) for part in (self.weights, self.lowest, self.highest)])

    def __call__(self, rows: Floats) -> list[Floats]:
        """From `(B, len(weights))` to logits `(B, 1)`, as a `Network`."""
        weights, lowest, highest = self.vectors()
        return [np.clip(rows, lowest, highest) @ weights[:, None] + self.intercept]
