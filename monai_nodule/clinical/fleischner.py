"""The Fleischner Society's advice for incidental nodules (MacMahon et al., Radiology 2017)."""

from __future__ import annotations

import math
from enum import Enum

from monai_nodule.clinical.branches import Unknown
from monai_nodule.clinical.facts import CHOICES
from monai_nodule.clinical.finding import Finding
from monai_nodule.clinical.lung_rads import THREE_MONTHS_DAYS

FROM_AGE = 35
_GROWTH_MM = 2
_YEAR_DAYS = 365


class Step(Enum):
    """From the least urgent to the most."""

    BENIGN = "no follow-up, because of its benign sign"
    STABLE = "no more follow-up, because it has been stable for long enough"
    NONE = "no routine follow-up"
    OPTIONAL = "optional CT at 12 months"
    NON_SOLID = "CT at 6 to 12 months, then every 2 years to 5 years"
    SINGLE_LOW = "CT at 6 to 12 months, then consider CT at 18 to 24 months"
    SINGLE_HIGH = "CT at 6 to 12 months, then at 18 to 24 months"
    SMALL_SUBSOLID = "CT at 3 to 6 months; if stable, consider CT at 2 and 4 years"
    MULTIPLE_LOW = "CT at 3 to 6 months, then consider CT at 18 to 24 months"
    MULTIPLE_HIGH = "CT at 3 to 6 months, then at 18 to 24 months"
    PART_SOLID = "CT at 3 to 6 months; if unchanged with a core under 6 mm, yearly CT for 5 years"
    SUBSOLID = "CT at 3 to 6 months, then as the most suspicious nodule needs"
    LARGE_CORE = "CT at 3 to 6 months; a core of 6 mm or more that persists is highly suspicious"
    NOT_COVERED = "the table is not for airway nodules or cysts; have an expert decide on work-up"
    ENLARGING = "it has grown, though by less than the guideline's 2 mm; have an expert decide on work-up"
    WORK_UP = "consider CT at 3 months, PET/CT or tissue sampling"
    GROWING = "the table is not for a growing nodule; have an expert decide on work-up"
    RESECTION = "PET/CT, biopsy or resection"

    @property
    def urgency(self) -> int:
        """The step's rank, from 0."""
        return list(Step).index(self)


def from_the_table(kind: str, size: float, *, multiple: bool, high_risk: bool) -> Step:
    """The step for a nodule when it is first seen. `size` is its mean diameter in mm.

    Among several nodules the most suspicious guides the management, so one over 8 mm keeps its work-up.
    """
    size = _whole_mm(size)
    if kind != "solid":
        if multiple:
            return Step.SMALL_SUBSOLID if size < 6 else Step.SUBSOLID
        return Step.NONE if size < 6 else Step.PART_SOLID if kind == "part-solid" else Step.NON_SOLID
    if size < 6:
        return Step.OPTIONAL if high_risk else Step.NONE
    if size > 8:
        return Step.WORK_UP
    if multiple:
        return Step.MULTIPLE_HIGH if high_risk else Step.MULTIPLE_LOW
    return Step.SINGLE_HIGH if high_risk else Step.SINGLE_LOW


def next_step(finding: Finding, *, grows: bool, kind: str, multiple: bool, risk: str, sign: str | None) -> Step:
    """The step for one value of each of `unknowns`: the most urgent of those that apply."""
    facts, growth = finding.facts, finding.growth
    unchanged = not (grows or finding.may_grow)
    if finding.is_benign(sign, kind) and unchanged and not (facts.airway or facts.cyst):
        return Step.BENIGN
    if unchanged and facts.history != "new" and _stable_years(finding) >= (2 if kind == "solid" else 5):
        steps = [Step.STABLE]
    else:
        high_risk = risk == "high" or facts.has_suspicious_signs
        steps = [from_the_table(kind, finding.size_mm, multiple=multiple, high_risk=high_risk)]
    if facts.airway or facts.cyst:
        steps.append(Step.NOT_COVERED)
    if grows:
        slight = growth and facts.history != "growing" and growth.diameter_change_mm < _GROWTH_MM
        steps.append(Step.ENLARGING if slight else Step.GROWING)
    if kind == "part-solid":
        steps += _for_the_core(finding, grows)
    if growth and growth.turned_solid and kind != "non-solid":
        steps.append(Step.RESECTION)
    return max(steps, key=lambda step: step.urgency)


def unknowns(finding: Finding) -> dict[str, Unknown]:
    """What each of `next_step`'s keywords may be. Two marked nodules are several, but one may not be the only one."""
    facts = finding.facts
    count = max(facts.nodule_count or 0, finding.marked if finding.marked > 1 else 0)
    undecided = finding.may_grow if finding.growth else facts.history == "seen"
    risks = {risk: f"{risk} risk" for risk in CHOICES["patient_risk"] if facts.patient_risk in (None, risk)}
    return {
        "grows": Unknown({True: "growing", False: "unchanged"}, "whether it is growing or stable (nodule_history)")
        if undecided and not finding.grows and facts.history != "stable"
        else Unknown.known(finding.grows),
        "kind": finding.types,
        "multiple": Unknown.known(count > 1)
        if count
        else Unknown({False: "the only nodule", True: "one of several"}, "the number of nodules (nodule_count)"),
        "risk": Unknown(risks, "the patient's risk (patient_risk)"),
        "sign": finding.benign_signs,
    }


def _for_the_core(finding: Finding, grows: bool) -> list[Step]:
    """The steps that a part-solid nodule's core calls for. Here the core's size is its long axis."""
    facts, core = finding.facts, _whole_mm(max(finding.core_long_axis_mm, finding.core_mm))
    seen_before = finding.growth or facts.history in ("seen", "stable")
    persists = seen_before and finding.days_since_prior >= THREE_MONTHS_DAYS
    suspicious_shape = facts.has_suspicious_signs and _whole_mm(finding.size_mm) >= 6
    # As in Lung-RADS, a part-solid nodule that grows is taken to grow in its core.
    if core > 8 or grows or suspicious_shape or (core >= 6 and persists):
        return [Step.RESECTION]
    return [Step.LARGE_CORE] if core >= 6 else []


def _stable_years(finding: Finding) -> float:
    return max(finding.facts.stable_years or 0, finding.growth.days / _YEAR_DAYS if finding.growth else 0)


def _whole_mm(size: float) -> int:
    return math.floor(size + 0.5)
