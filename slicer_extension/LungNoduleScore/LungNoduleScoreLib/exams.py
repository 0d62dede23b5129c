"""What DICOM says of a volume's patient. Only an age, a sex and a number of days ever leave Slicer."""

from __future__ import annotations

import datetime
import re
from contextlib import suppress
from typing import Any

from LungNoduleScoreLib.volumes import dicom_value

_ID, _BORN, _SEX, _AGE = "0010,0020", "0010,0030", "0010,0040", "0010,1010"
_DATES = "0008,0020", "0008,0021", "0008,0022"  # of the study, the series and the acquisition
_UNITS_A_YEAR = {"D": 365, "W": 52, "M": 12, "Y": 1}
_OLDEST_YEARS = 120


class PriorError(Exception):
    """The prior can't be compared with. The message says why."""


def age_and_sex(volume: Any) -> dict[str, Any]:
    """Those that DICOM records. Without a stated age, it is the time from the birth to the scan."""
    match = re.fullmatch(r"(\d+)([DWMY]?)", dicom_value(volume, _AGE))
    age = int(match[1]) / _UNITS_A_YEAR[match[2] or "Y"] if match else 0
    born, scanned = _date(volume, _BORN), _date(volume, *_DATES)
    if not age and born and scanned and born.year > 1900:
        days = (scanned - born).days
        age = days // 365.25 or days / 365.25
    known = {"age": 0 < age <= _OLDEST_YEARS and round(age, 3), "sex": _sex(volume)}
    return {name: value for name, value in known.items() if value}


def days_between(prior: Any, volume: Any, stated: dict[str, Any]) -> int:
    """From the dates, or else as `stated`. Refuses another patient's scan, and one that isn't earlier."""
    if prior is volume:
        raise PriorError("The prior is the scan itself. Choose an earlier one, or none.")
    people = [(dicom_value(scan, _ID), _date(scan, _BORN), _sex(scan)) for scan in (prior, volume)]
    if any(one and other and one != other for one, other in zip(*people, strict=True)):
        raise PriorError("The prior is of a different patient. Choose another, or none.")
    before, now = _date(prior, *_DATES), _date(volume, *_DATES)
    dated = (now - before).days if before and now and stated.get("ignore_dates") != "yes" else 0
    if dated < 0:
        raise PriorError(
            "The prior is the later scan. Choose an earlier one. If the dates were anonymised, fill in the days "
            "between the scans, and set Ignore the dates."
        )
    if not (days := stated.get("days") or dated):
        raise PriorError("The prior has no date, or no earlier one. Fill in the days between the scans.")
    return int(days)


def _date(volume: Any, *tags: str) -> datetime.date | None:
    """The first of the tags that holds a date."""
    for tag in tags:
        with suppress(ValueError):
            return datetime.datetime.strptime(
                dicom_value(volume, tag).replace(".", "").replace("-", ""), "%Y%m%d"
            ).date()
    return None


def _sex(volume: Any) -> str | None:
    return {"F": "female", "M": "male"}.get(dicom_value(volume, _SEX).upper())
