"""Whether a nodule has grown between two scans: in size, in its solid core, or in density."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Trend = Literal["growing", "no_measurable_growth", "smaller", "undecided"]

GROWTH_MM = 1.5  # Lung-RADS, for the mean diameter and for the core
MEASURABLE_CHANGE = 0.25  # of the volume; the British Thoracic Society takes less for measuring error
REPEATABILITY_MM = 0.6  # how far two scans of one nodule differ in its mean diameter
FLECK_MM = 3.0  # a smaller new core may be a vessel or noise
WORK_UP_DOUBLING_DAYS = 400  # British Thoracic Society
_YEAR_DAYS = 365


@dataclass(frozen=True)
class Size:
    """A nodule in one scan. `core_mm` and `mass_mg` are 0 where they are not to be compared."""

    diameter_mm: float
    volume_mm3: float
    core_mm: float = 0.0
    mass_mg: float = 0.0


Reading = tuple[Size, Size]


@dataclass(frozen=True, kw_only=True)
class Growth:
    """Both sizes are as measured in slices of `slices_mm`, so they may differ from those of each scan alone.

    Attributes:
        volume_change: 0.25 is a gain of 25%. So is `mass_change`, which is None for a solid nodule.
        over_limit: whether the mean diameter or the core grew by over 1.5 mm; None if that is undecided.
    """

    trend: Trend
    days: int
    slices_mm: float
    prior_diameter_mm: float
    prior_volume_mm3: float
    diameter_change_mm: float
    volume_change: float
    doubling_days: int | None
    over_limit: bool | None
    summary: str
    prior_type: str | None = None
    core_change_mm: float = 0.0
    mass_change: float | None = None

    @property
    def is_fast(self) -> bool:
        """Whether the volume doubles in under 400 days."""
        return self.doubling_days is not None and self.doubling_days < WORK_UP_DOUBLING_DAYS

    @property
    def turned_solid(self) -> bool:
        """Whether a nodule that was subsolid has a new or growing core."""
        subsolid = self.prior_type in ("part-solid", "non-solid")
        return subsolid and bool(self.over_limit) and self.core_change_mm > GROWTH_MM


def measurable_change(diameter_mm: float) -> float:
    """The smallest gain in volume that is growth, as a fraction. It is 25% for large nodules and more for small."""
    return max(MEASURABLE_CHANGE, (1 + REPEATABILITY_MM / diameter_mm) ** 3 - 1)


def doubling_time(days: float, ratio: float) -> float | None:
    """In days; None unless the volume has grown by 25% or more."""
    return days * math.log(2) / math.log(ratio) if ratio >= 1 + MEASURABLE_CHANGE else None


def assess(readings: Sequence[Reading], days: int, slices_mm: float, prior_type: str | None = None) -> Growth:
    """The growth that readings of the size before and after show. A trend is stated only if all of them show it."""
    before, after = median = sorted(readings, key=_volume_ratio)[len(readings) // 2]
    trends, limits = set(map(_trend, readings)), set(map(_over_limit, readings))
    agree = len(trends) == 1
    trend: Trend = (
        min(trends) if agree else "undecided" if trends & {"growing", "undecided"} else "no_measurable_growth"
    )
    ratio, change = _volume_ratio(median), round(after.diameter_mm - before.diameter_mm, 1) + 0.0
    core_change = round(after.core_mm - before.core_mm, 1) + 0.0
    # A doubling time needs more than a change that a small nodule's two scans show anyway.
    measurable = ratio >= 1 + measurable_change(before.diameter_mm) or change > GROWTH_MM
    doubling = doubling_time(days, ratio) if trend == "growing" and measurable else None
    slow = days > _YEAR_DAYS and max(change, core_change) * _YEAR_DAYS / days <= GROWTH_MM
    words = {
        "growing": "Growing slowly" if slow and (doubling or math.inf) >= WORK_UP_DOUBLING_DAYS else "Growing",
        "no_measurable_growth": "No measurable growth",
        "smaller": "Smaller",
        "undecided": "Growth can't be told from "
        + ("measuring error" if agree else f"the effect of {slices_mm:.3g} mm slices"),
    }
    sentences = [f"{words[trend]}: {change:+.1f} mm and {ratio - 1:+.0%} in volume in {days} days"]
    sentences[0] += f", a doubling time of {max(doubling, 1):.0f} days." if doubling else "."
    if core_change > GROWTH_MM and (before.mass_mg or change <= GROWTH_MM):
        sentences.append(f"Its solid core went from {before.core_mm:.1f} to {after.core_mm:.1f} mm.")
    if before.mass_mg:
        sentences.append(f"Its mass changed by {_mass_ratio(median) - 1:+.0%}.")
    if trend == "no_measurable_growth" and days < _YEAR_DAYS:
        sentences.append("So short an interval doesn't exclude cancer.")
    return Growth(
        trend=trend,
        days=days,
        slices_mm=round(slices_mm, 2),
        prior_diameter_mm=round(before.diameter_mm, 1),
        prior_volume_mm3=round(before.volume_mm3, 1),
        diameter_change_mm=change,
        volume_change=round(ratio - 1, 3),
        doubling_days=max(round(doubling), 1) if doubling else None,
        over_limit=limits.pop() if len(limits) == 1 else None,
        summary=" ".join(sentences),
        prior_type=prior_type,
        core_change_mm=core_change,
        mass_change=round(_mass_ratio(median) - 1, 3) if before.mass_mg else None,
    )


def _volume_ratio(reading: Reading) -> float:
    return reading[1].volume_mm3 / reading[0].volume_mm3


def _mass_ratio(reading: Reading) -> float:
    return reading[1].mass_mg / reading[0].mass_mg if reading[0].mass_mg else 0.0


def _over_limit(reading: Reading) -> bool | None:
    """None for a new fleck of core, which needs the reader's word."""
    before, after = reading
    if round(after.diameter_mm - before.diameter_mm, 1) > GROWTH_MM:
        return True
    if round(after.core_mm - before.core_mm, 1) > GROWTH_MM:
        return after.core_mm >= FLECK_MM or None
    return False


def _trend(reading: Reading) -> Trend:
    gain, limit = max(_volume_ratio(reading), _mass_ratio(reading)) - 1, measurable_change(reading[0].diameter_mm)
    if _over_limit(reading) or gain >= limit:
        return "growing"
    if _over_limit(reading) is None or gain >= MEASURABLE_CHANGE:
        return "undecided"
    return "smaller" if 1 + gain <= min(1 - MEASURABLE_CHANGE, 1 / (1 + limit)) else "no_measurable_growth"
