"""Words that every report shares."""

from __future__ import annotations

from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.result import Model, score_note

__all__ = ["in_words", "outcome", "printable", "score_note", "versions"]


def versions(model: Model) -> str:
    """List the model and its parts, each with its version."""
    return ", ".join(f"{name} {version}" for name, version in {model.name: model.version, **model.parts}.items())


def in_words(code: str) -> str:
    """Spell a code such as `low_suspicion` with spaces."""
    return code.replace("_", " ")


def outcome(nodule: Nodule) -> str:
    """Word a nodule's verdict, or else its status."""
    return in_words(nodule.verdict or f"not scored: {nodule.status}")


def printable(text: str) -> str:
    """A name can't move the cursor or start a line."""
    return "".join(character if character.isprintable() else " " for character in text)
