"""What the user has stated of a volume's patient and nodules. It is kept in the scene, on the volume's point list."""

from __future__ import annotations

import json
from typing import Any

from LungNoduleScoreLib.answers import read_attribute

FORMAT_VERSION = 1
_ATTRIBUTE = "LungNoduleScore.Statements"
_YES_NO = ("yes", "no")

# The server's names, each with its title and its choices, or the highest number that it takes.
OF_THE_PATIENT: dict[str, tuple[str, tuple[str, ...] | int]] = {
    "setting": ("Setting", ("baseline", "follow-up", "incidental")),
    "patient_risk": ("Risk", ("low", "high")),
    "age": ("Age", 130),
    "sex": ("Sex", ("female", "male")),
    "family_history": ("Family history", _YES_NO),
    "emphysema": ("Emphysema", _YES_NO),
    "nodule_count": ("Nodules in all", 1000),
    "incomplete_exam": ("Category 0", ("lungs-not-evaluable", "prior-awaited", "infection")),
    "significant_finding": ("Modifier S", _YES_NO),
}
OF_A_NODULE: dict[str, tuple[str, tuple[str, ...] | int]] = {
    "nodule_type": ("Type", ("solid", "part-solid", "non-solid")),
    "nodule_history": ("History", ("new", "seen", "stable", "growing")),
    "previous_lung_rads": ("Lung-RADS before", ("2", "3", "4A", "4B", "4X")),
    "upper_lobe": ("Upper lobe", _YES_NO),
    "spiculated": ("Spiculated", _YES_NO),
    "benign_sign": ("Benign sign", ("calcification", "fat", "juxtapleural")),
    "suspicious_signs": ("Suspicious signs", _YES_NO),
    "stable_years": ("Years stable", 100),
    "slow_growth": ("Slow growth", _YES_NO),
    "airway": ("In an airway", ("subsegmental", "segmental")),
    "cyst": ("Cyst", ("thick-walled", "multilocular")),
    "cyst_growth": ("Cyst's growth", ("cystic-part", "wall", "locules")),
    "resolved": ("Gone later", _YES_NO),
}
OF_THE_PRIOR: dict[str, tuple[str, tuple[str, ...] | int]] = {
    "days": ("Days between", 36_500),
    "ignore_dates": ("Ignore the dates", _YES_NO),
}
PATIENT, PRIOR = "patient", "prior"


class Statements:
    """By subject: `PATIENT`, `PRIOR`, or a control point's ID."""

    def __init__(self, points: Any) -> None:
        self._points = points
        self._subjects: dict[str, dict[str, Any]] = read_attribute(points, _ATTRIBUTE, FORMAT_VERSION).get(
            "subjects", {}
        )

    def of(self, subject: str) -> dict[str, Any]:
        """Return one subject's statements, by name."""
        return self._subjects.get(subject, {})

    def state(self, subject: str, name: str, value: Any) -> None:
        """None takes a statement back."""
        self._subjects[subject] = {
            key: own for key, own in (self.of(subject) | {name: value}).items() if own is not None
        }
        self._store()

    def keep(self, point_ids: list[str]) -> None:
        """Slicer gives a deleted point's ID out again, and the new point must not inherit what was said of the old."""
        if gone := set(self._subjects) - {PATIENT, PRIOR, *point_ids}:
            self._subjects = {subject: own for subject, own in self._subjects.items() if subject not in gone}
            self._store()

    def _store(self) -> None:
        self._points.SetAttribute(
            _ATTRIBUTE, json.dumps({"format_version": FORMAT_VERSION, "subjects": self._subjects})
        )
