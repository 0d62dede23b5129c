"""The Brock model's risk of cancer (McWilliams et al., NEJM 2013, the full model with spiculation)."""

from __future__ import annotations

import math

from monai_nodule.clinical.facts import Facts

INPUTS = ("age", "sex", "family_history", "emphysema", "nodule_count", "nodule_type", "upper_lobe", "spiculated")


def missing_inputs(facts: Facts) -> list[str]:
    """Return the names of the model's inputs that are unknown."""
    return [name for name in INPUTS if getattr(facts, name) is None]


def brock_risk(facts: Facts, long_axis_mm: float) -> float | None:
    """None unless every input is known."""
    if missing_inputs(facts):
        return None
    known = facts.stated()
    logit = (
        -6.7892
        + 0.0287 * (known["age"] - 62)
        + 0.6011 * (known["sex"] == "female")
        + 0.2961 * known["family_history"]
        + 0.2953 * known["emphysema"]
        - 5.3854 * ((long_axis_mm / 10) ** -0.5 - 1.58113883)
        + {"solid": 0, "part-solid": 0.3770, "non-solid": -0.1276}[known["nodule_type"]]
        + 0.6581 * known["upper_lobe"]
        - 0.0824 * (known["nodule_count"] - 4)
        + 0.7729 * known["spiculated"]
    )
    return 1 / (1 + math.exp(-logit))
