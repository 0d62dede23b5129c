"""Why a nodule got its score, in words."""

from __future__ import annotations

from collections.abc import Mapping

from monai_nodule.outline.traits import MARKED
from monai_nodule.scoring.nodule import Nodule

_VAGUE_MARGIN = 3.0
_LIKE_SIZE = 0.1
_MODELS_AGREE = 0.25


def probability_text(value: float) -> str:
    """Never rounded to certainty."""
    return "<0.01" if value < 0.01 else ">0.99" if value > 0.99 else f"{value:.2f}"


def explanation(nodule: Nodule, titles: Mapping[str, str], *, calcified: bool) -> str:
    """Return the nodule's look, what its size alone would score, and whether the models of `titles` agree."""
    looks = {
        "spiculated": nodule.attributes["spiculation"] >= MARKED,
        "lobulated": nodule.attributes["lobulation"] >= MARKED,
        "vaguely edged": nodule.attributes["margin"] < _VAGUE_MARGIN,
        "calcified": calcified,
        nodule.type or "type unknown": True,
    }
    sentences = [
        f"{', '.join(word for word, true in looks.items() if true).capitalize()}, {nodule.mean_diameter_mm:g} mm."
    ]
    if nodule.size_score is not None and nodule.score is not None:
        gap = nodule.score - nodule.size_score
        effect = "changes that little" if abs(gap) < _LIKE_SIZE else f"{'raises' if gap > 0 else 'lowers'} that"
        sentences.append(f"Size alone would score {probability_text(nodule.size_score)}, and its look {effect}.")
    if len(nodule.scores) > 1:
        names = " and ".join(f"{titles[name]} ({probability_text(score)})" for name, score in nodule.scores.items())
        apart = max(nodule.scores.values()) - min(nodule.scores.values())
        sentences.append(f"{names} {'agree' if apart < _MODELS_AGREE else 'disagree'}.")
    return " ".join(sentences)
