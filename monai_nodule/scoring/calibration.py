"""From a model's logit to a probability and a verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from monai_nodule.arrays import sigmoid

Verdict = Literal["low_suspicion", "uncertain", "suspicious"]
# The slope of a model that ranks backwards: it has learned nothing, and must not be turned round into one that has.
FLAT_SLOPE = 1e-6


@dataclass(frozen=True)
class Calibration:
    """Platt's scaling, and the two probabilities between which a nodule is `uncertain`."""

    slope: float = 1.0
    intercept: float = 0.0
    low_below: float = -1.0
    suspicious_from: float = 2.0

    def probability(self, logit: float) -> float:
        """Return the calibrated probability of a model's logit."""
        return float(sigmoid(self.slope * logit + self.intercept))

    def verdict(self, probability: float) -> Verdict:
        """Return the verdict for a probability, before any safeguard."""
        if probability >= self.suspicious_from:
            return "suspicious"
        return "low_suspicion" if probability < self.low_below else "uncertain"
