"""What only the user can say of a patient or a nodule. Flags, columns, requests and panel fields all end here."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from monai_nodule.errors import InputError

_YES_NO = ("yes", "no")
CHOICES = {
    "setting": ("baseline", "follow-up", "incidental"),
    "sex": ("female", "male"),
    "patient_risk": ("low", "high"),
    "family_history": _YES_NO,
    "emphysema": _YES_NO,
    "incomplete_exam": ("lungs-not-evaluable", "prior-awaited", "infection"),
    "significant_finding": _YES_NO,
    "nodule_type": ("solid", "part-solid", "non-solid"),
    "nodule_history": ("new", "seen", "stable", "growing"),
    "previous_lung_rads": ("2", "3", "4A", "4B", "4X"),
    "upper_lobe": _YES_NO,
    "spiculated": _YES_NO,
    "benign_sign": ("calcification", "fat", "juxtapleural"),
    "suspicious_signs": _YES_NO,
    "slow_growth": _YES_NO,
    "airway": ("subsegmental", "segmental"),
    "cyst": ("thick-walled", "multilocular"),
    "cyst_growth": ("cystic-part", "wall", "locules"),
    "resolved": _YES_NO,
}
OF_THE_PATIENT = (
    *("setting", "age", "sex", "patient_risk", "family_history", "emphysema", "nodule_count"),
    *("incomplete_exam", "significant_finding"),
)
ADULT_YEARS = 18

_RANGES = {"age": (0, 130), "nodule_count": (1, 1000), "stable_years": (0, 100)}
_UNITS_A_YEAR = {"y": 1, "m": 12, "w": 52, "d": 365}
UNKNOWN = ("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "unknown")
_SPELLINGS = {
    **dict.fromkeys(("1", "y", "true", "wahr", "vrai"), "yes"),
    **dict.fromkeys(("0", "n", "false", "falsch", "faux"), "no"),
    **dict.fromkeys(("groundglass", "ggn", "ggo"), "nonsolid"),
    "f": "female",
    "m": "male",
    "seenbefore": "seen",
    "perifissural": "juxtapleural",
    **dict.fromkeys(("lobar", "proximal"), "segmental"),
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Facts:
    """None is unknown, and is never given a default. `CHOICES` lists the words; yes and no may be booleans.

    Facts(setting="follow-up", nodule_history="new")
    """

    setting: str | None = None
    age: float | None = None
    sex: str | None = None
    patient_risk: str | None = None
    family_history: bool | None = None
    emphysema: bool | None = None
    nodule_count: int | None = None
    incomplete_exam: str | None = None
    significant_finding: bool | None = None
    nodule_type: str | None = None
    nodule_history: str | None = None
    previous_lung_rads: str | None = None
    upper_lobe: bool | None = None
    spiculated: bool | None = None
    benign_sign: str | None = None
    suspicious_signs: bool | None = None
    stable_years: float | None = None
    slow_growth: bool | None = None
    airway: str | None = None
    cyst: str | None = None
    cyst_growth: str | None = None
    resolved: bool | None = None

    def __post_init__(self) -> None:
        for name, value in self.stated().items():
            object.__setattr__(self, name, parse_fact(name, value))
        past = self.nodule_history, self.previous_lung_rads, self.stable_years, self.slow_growth, self.cyst_growth
        if self.setting == "baseline" and any(past):
            raise InputError("A baseline scan has no earlier one, so a nodule's history needs the setting follow-up.")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Facts:
        """From the keys that are facts; others are ignored."""
        return cls(**{name: values[name] for name in NAMES if name in values})

    def stated(self) -> dict[str, Any]:
        """Return the facts that are known, by name."""
        return {name: value for name in NAMES if (value := getattr(self, name)) is not None}

    def __or__(self, other: Facts) -> Facts:
        """What `other` states wins."""
        return replace(self, **stated) if (stated := other.stated()) else self

    @property
    def of_a_child(self) -> bool:
        """Whether the patient is known to be under 18."""
        return self.age is not None and self.age < ADULT_YEARS

    @property
    def history(self) -> str | None:
        """`nodule_history`, or what the other facts say of it. Any word of growth wins."""
        if self.slow_growth or self.cyst_growth:
            return "growing"
        return self.nodule_history or ("stable" if self.stable_years else None)

    @property
    def has_suspicious_signs(self) -> bool:
        """Whether the user has seen spiculation or another sign of cancer."""
        return bool(self.spiculated or self.suspicious_signs)


NAMES = tuple(field.name for field in fields(Facts))
UNSTATED = Facts()


def disagreements(rows: Sequence[Facts]) -> list[str]:
    """The facts of the patient for which a scan's rows give different values."""
    return [name for name in OF_THE_PATIENT if len({getattr(facts, name) for facts in rows} - {None}) > 1]


def shared_by(rows: Sequence[Facts]) -> Facts:
    """What one of a scan's rows says of the patient, and no other contradicts."""
    values = {name: {getattr(facts, name) for facts in rows} - {None} for name in OF_THE_PATIENT}
    return Facts(**{name: stated.pop() for name, stated in values.items() if len(stated) == 1})


def parse_fact(name: str, value: object) -> Any:
    """A value as people type it, in any case and with any spaces or hyphens."""
    text = str(value).strip().lower()
    if text in UNKNOWN:
        return None
    if name in _RANGES:
        return _number(name, text)
    word = _bare(text.removesuffix(".0"))
    for choice in CHOICES[name]:
        if _bare(choice) == _SPELLINGS.get(word, word):
            return choice == "yes" if CHOICES[name] == _YES_NO else choice
    raise InputError(f"{name} must be one of {', '.join(CHOICES[name])}, and is {value!r:.40}.")


def _bare(text: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+", "", text.lower())


def _number(name: str, text: str) -> float:
    low, high = _RANGES[name]
    match = re.fullmatch(
        r"(\d{1,4}(?:[.,]\d+)?) ?(y(?:rs?|ears?)?|m(?:os?|onths?)?|w(?:ks?|eeks?)?|d(?:ays?)?)?\.?( old)?", text
    )
    number = round(float(match[1].replace(",", ".")) / _UNITS_A_YEAR[(match[2] or "y")[0]], 3) if match else -1.0
    if not low <= number <= high or (name == "nodule_count" and not number.is_integer()):
        raise InputError(f"{name} must be a number from {low} to {high}, and is {text!r:.40}.")
    return int(number) if number.is_integer() else number
