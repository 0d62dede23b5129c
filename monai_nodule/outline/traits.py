"""What the outline network says of a nodule besides its shape, on LIDC-IDRI's scales."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from monai_nodule.arrays import Floats, sigmoid

ATTRIBUTES = ("texture", "spiculation", "calcification", "margin", "lobulation")
TRAITS = (*ATTRIBUTES, "rating")
SUBSOLID_TEXTURE = 3.5  # a lower mean rating is subsolid
MARKED = 2.5  # from this spiculation or lobulation on, a nodule is called spiculated or lobulated

# LIDC-IDRI codes calcification as a pattern, of which only the last means none.
_NO_CALCIFICATION = 6
_COMMONEST_CALCIFICATION = 3


def trait_targets(ratings: Mapping[str, float]) -> Floats:
    """Mean ratings as targets from 0 to 1, in the order of `TRAITS`; NaN where a cohort has none."""
    values = np.array([ratings.get(name, np.nan) for name in TRAITS], dtype=np.float32)
    targets = (values - 1) / 4
    column = TRAITS.index("calcification")
    targets[column] = (_NO_CALCIFICATION - values[column]) / (_NO_CALCIFICATION - _COMMONEST_CALCIFICATION)
    return np.clip(targets, 0, 1)


def traits_from_logits(logits: Floats) -> dict[str, float]:
    """Each trait from 1 to 5, but calcification as a probability."""
    probabilities = dict(zip(TRAITS, sigmoid(logits).tolist(), strict=True))
    return {name: p if name == "calcification" else 1 + 4 * p for name, p in probabilities.items()}
