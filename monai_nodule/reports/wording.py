"""Words that every report shares."""

from __future__ import annotations

from monai_nodule.scoring.result import RESEARCH_USE, Model


def score_note(model: Model) -> str:
    return f"The score ({model.name} {model.version}) is {model.score_meaning}. It is {RESEARCH_USE}."
