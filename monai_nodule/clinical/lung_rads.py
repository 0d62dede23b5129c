"""Lung-RADS v2022 (American College of Radiology), for screening. Sizes are mean diameters in mm, to 0.1."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable

from monai_nodule.clinical.branches import Unknown
from monai_nodule.clinical.facts import CHOICES
from monai_nodule.clinical.finding import Finding
from monai_nodule.clinical.growth import REPEATABILITY_MM, WORK_UP_DOUBLING_DAYS

CATEGORIES = ("1", "2", "3", "4A", "4B", "4X")
NEXT_STEP = {
    **dict.fromkeys(("1", "2"), "CT in 12 months"),
    "3": "CT in 6 months",
    "4A": "CT in 3 months",
    **dict.fromkeys(("4B", "4X"), "diagnostic work-up (diagnostic CT, PET/CT, tissue sampling or referral)"),
}
CATEGORY_0_STEP = {
    "lungs-not-evaluable": "a part of the lungs can't be evaluated, so further images are needed",
    "prior-awaited": "compare with the prior scan once it is there",
    "infection": "the findings suggest infection, so CT in 1 to 3 months",
}
PET_FROM_MM = 8

# A follow-up that is a few weeks early still counts as the one that was asked for.
THREE_MONTHS_DAYS, _SIX_MONTHS_DAYS = 80, 165
_STEPS_DOWN = {"3": (_SIX_MONTHS_DAYS, "2"), "4A": (THREE_MONTHS_DAYS, "3")}
_SEVERAL_SCREENINGS_DAYS = 540
_SUBSEGMENTAL_BELOW_MM = 10  # a larger nodule has outgrown such an airway
_HISTORY = "whether it is new, growing or stable (nodule_history)"


def worst(categories: Iterable[str]) -> str:
    """The highest of the categories."""
    return max(categories, key=CATEGORIES.index)


def at_baseline(kind: str, size: float, core: float) -> str:
    """The table's category for a nodule on the first screening scan."""
    if kind == "solid":
        return _band(size, (6, 8, 15), ("2", "3", "4A", "4B"))
    if kind == "part-solid":
        return "2" if size < 6 else _band(core, (6, 8), ("3", "4A", "4B"))
    return _band(size, (30,), ("2", "3"))


def when_new(kind: str, size: float, core: float) -> str:
    """The table's category for a nodule that the scan before didn't show."""
    if kind == "solid":
        return _band(size, (4, 6, 8), ("2", "3", "4A", "4B"))
    return "3" if kind == "part-solid" and size < 6 and core < 4 else when_growing(kind, size, core)


def when_growing(kind: str, size: float, core: float) -> str:
    """A part-solid nodule that grows is taken to grow in its core, which gives the higher category."""
    if kind == "solid":
        return _band(size, (8,), ("4A", "4B"))
    return _band(core, (4,), ("4A", "4B")) if kind == "part-solid" else at_baseline(kind, size, core)


def when_stable(previous: str, days: float) -> str:
    """One step down once the follow-up that the previous category asked for has passed."""
    wait, lower = _STEPS_DOWN.get(previous, (0, previous))
    return lower if days >= wait else previous


_ROWS = {"baseline": at_baseline, "new": when_new, "growing": when_growing}


def category(
    finding: Finding,
    *,
    kind: str,
    history: str,
    history_before: str,
    enlarged: bool,
    slow: bool,
    doubled: bool,
    cyst_growth: str | None,
    sign: str | None,
) -> str:
    """The category for one value of each of `unknowns`. Where two of the table's rows apply, the higher counts."""
    facts = finding.facts
    changed = history in ("growing", "larger") or (history == "stable" and enlarged and crosses_a_limit(finding, kind))
    by_size = _by_size(finding, kind, history, history_before, enlarged, slow)
    # Only fat or calcium proves a 4B benign.
    at_least = facts.previous_lung_rads if facts.previous_lung_rads in ("4B", "4X") else "2"
    if facts.cyst:
        # A cavity that is mostly wall is a solid nodule.
        found = worst(
            [_of_cyst(finding, history, cyst_growth), by_size if kind == "solid" and finding.size_mm else "1"]
        )
    elif facts.airway == "subsegmental" and not changed and finding.size_mm < _SUBSEGMENTAL_BELOW_MM:
        found = by_size if facts.has_suspicious_signs else at_least
    elif finding.is_benign(sign, kind) and not changed:
        found = at_least if sign == "juxtapleural" else "1"
    else:
        found = by_size
    if facts.airway == "segmental":
        persists = history not in ("baseline", "new") and finding.days_since_prior >= THREE_MONTHS_DAYS
        found = worst([found, "4B" if persists else "4A"])
    if kind == "non-solid" and history in ("growing", "larger") and (doubled or facts.suspicious_signs):
        return "4X"
    return _with_signs(finding, found)


def unknowns(finding: Finding) -> dict[str, Unknown]:
    """What each of `category`'s keywords may be."""
    facts, growth = finding.facts, finding.growth
    before = {"baseline": "first seen at baseline", "new": "new on the scan before", "growing": "growing on it"}
    enlarged, slow, doubled = (Unknown.known(value) for value in (False, bool(facts.slow_growth), False))
    if growth and max(growth.diameter_change_mm, growth.core_change_mm) > REPEATABILITY_MM:
        enlarged = Unknown.known(True)
    elif growth and facts.history != "stable":
        enlarged = Unknown({True: "it has enlarged", False: "the change is measuring error"}, _HISTORY)
    if growth and growth.trend == "growing":
        if growth.days > _SEVERAL_SCREENINGS_DAYS and facts.slow_growth is None:
            words = {True: "it has grown steadily over several screenings", False: "it has not grown steadily"}
            slow = Unknown(words, "whether it has grown over several screenings (slow_growth)")
        if growth.diameter_change_mm >= growth.prior_diameter_mm and growth.days <= WORK_UP_DOUBLING_DAYS:
            doubled = Unknown.known(True)
        elif growth.volume_change >= 1 and growth.is_fast and facts.suspicious_signs is None:
            words = {True: "its doubling in volume is a suspicious sign", False: "its doubling is no such sign"}
            doubled = Unknown(words, "whether its doubling is suspicious (suspicious_signs)")
    parts = dict(
        zip(CHOICES["cyst_growth"], ("its cystic part grows", "its wall grows", "it gains locules"), strict=True)
    )
    return {
        "kind": finding.types,
        "history": _histories(finding),
        "enlarged": enlarged,
        "history_before": Unknown(before, "the category on the scan before (previous_lung_rads)"),
        "slow": slow,
        "doubled": doubled,
        "cyst_growth": Unknown(parts, "what has grown (cyst_growth)")
        if facts.cyst and not facts.cyst_growth
        else Unknown.known(facts.cyst_growth),
        "sign": finding.benign_signs,
    }


def crosses_a_limit(finding: Finding, kind: str) -> bool:
    """Whether the nodule now measures within a higher size category than in the prior scan (note 5)."""
    now, before = at_baseline(kind, finding.size_mm, finding.core_mm), at_baseline(kind, *_sizes_before(finding))
    return now != before and now == worst([now, before])


def _histories(finding: Finding) -> Unknown:
    """Only the user declares a nodule new. "larger" is a gain in volume or mass that is short of 1.5 mm."""
    stated, growth = finding.facts.history, finding.growth
    if finding.facts.setting == "baseline":
        possible = ["baseline"]
    elif stated == "growing" or (growth and growth.over_limit):
        possible = ["growing"]
    elif growth:
        possible = ["new" if stated == "new" else "larger" if finding.may_grow else "stable"]
        possible += ["growing"] if growth.over_limit is None and stated != "stable" else []
    else:
        possible = {None: ["new", "growing", "stable"], "seen": ["growing", "stable"]}.get(stated) or [str(stated)]
    return Unknown(
        {name: "it has grown by 1.5 mm at most" if name == "larger" else name for name in possible}, _HISTORY
    )


def _sizes_before(finding: Finding) -> tuple[float, float]:
    """The mean diameter and the core in the prior scan, as today's slices would show them."""
    if not (growth := finding.growth):
        return finding.size_mm, finding.core_mm
    return round(finding.size_mm - growth.diameter_change_mm, 1), round(finding.core_mm - growth.core_change_mm, 1)


def _by_size(finding: Finding, kind: str, history: str, history_before: str, enlarged: bool, slow: bool) -> str:
    """The category of a nodule in the lung's tissue. Only one that is stable falls below its previous category."""
    facts, size, core = finding.facts, finding.size_mm, finding.core_mm
    if history in ("baseline", "new"):
        return worst([_ROWS[history](kind, size, core), facts.previous_lung_rads or "1"])
    previous = facts.previous_lung_rads or _with_signs(finding, _ROWS[history_before](kind, *_sizes_before(finding)))
    crosses = crosses_a_limit(finding, kind)
    if slow and kind != "non-solid":  # note 8
        return worst(["4B", previous])
    if (history == "stable" or slow) and not crosses:  # note 7
        return when_stable(previous, finding.days_since_prior)
    if history == "stable" and not enlarged:
        return when_stable(previous, finding.days_since_prior) if facts.history == "stable" else previous
    rows = [previous, (when_growing if history == "growing" else at_baseline)(kind, size, core)]
    if kind == "solid" and finding.growth and finding.growth.turned_solid:
        rows.append(when_growing("part-solid", size, core))
    return worst(rows)


def _of_cyst(finding: Finding, history: str, growth: str | None) -> str:
    previous = finding.facts.previous_lung_rads or "4A"
    if history == "stable":
        return when_stable(previous, finding.days_since_prior)
    if history in ("baseline", "new"):
        return worst(["4A", previous])
    if finding.facts.cyst == "multilocular" or growth == "wall":
        return worst(["4B", previous])
    # Category 3 is for a cyst that had been stable, and so had stepped down.
    return worst(["3" if growth == "cystic-part" else "4A", when_stable(previous, finding.days_since_prior)])


def _with_signs(finding: Finding, found: str) -> str:
    return "4X" if finding.facts.has_suspicious_signs and found not in ("1", "2") else found


def _band(size: float, lower_bounds: tuple[float, ...], categories: tuple[str, ...]) -> str:
    return categories[bisect_right(lower_bounds, size)]
