"""Whose scan it is, and when it was taken, as far as its format records that."""

from __future__ import annotations

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_YEARS_PER_UNIT = {"D": 1 / 365, "W": 1 / 52, "M": 1 / 12, "Y": 1.0}
_OLDEST_YEARS = 120


@dataclass(frozen=True, kw_only=True)
class Exam:
    """`age` is in years, and `sex` "female" or "male"."""

    patient_id: str | None = None
    born: datetime.date | None = None
    sex: str | None = None
    age: float | None = None
    date: datetime.date | None = None

    @classmethod
    def of_dicom(cls, header: Any) -> Exam:
        """Read a DICOM header. Blank and placeholder values become None."""
        date = next(
            filter(None, (_date(header.get(f"{part}Date")) for part in ("Study", "Series", "Acquisition"))), None
        )
        born, match = (
            _date(header.get("PatientBirthDate")),
            re.fullmatch(r"(\d+)([DWMY]?)", _text(header, "PatientAge")),
        )
        age = int(match[1]) * _YEARS_PER_UNIT[match[2] or "Y"] if match else 0
        if not age and born and date and born.year > 1900:
            days = (date - born).days
            age = days // 365.25 or days / 365.25
        return cls(
            patient_id=_text(header, "PatientID") or None,
            born=born,
            sex={"F": "female", "M": "male"}.get(_text(header, "PatientSex").upper()),
            # Anonymisers blank an age with 0 or 999, and a birthday with 1900 or the day of the scan.
            age=round(age, 3) if 0 < age <= _OLDEST_YEARS else None,
            date=date,
        )

    def differs_in(self, other: Exam) -> str | None:
        """What shows that the two are of different patients."""
        for name, words in (("patient_id", "patient ID"), ("born", "date of birth"), ("sex", "sex")):
            mine, theirs = getattr(self, name), getattr(other, name)
            if mine and theirs and mine != theirs:
                return words
        return None


def _text(header: Any, keyword: str) -> str:
    return str(header.get(keyword) or "").strip()


def _date(value: object) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.date.fromisoformat(str(value).strip().replace(".", ""))
    return None
