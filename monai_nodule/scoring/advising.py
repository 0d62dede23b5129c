"""Adds what depends on a scan's other nodules and on the nodule's past: the guidelines, and the last safeguard."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from monai_nodule.clinical.advice import VERDICT_AGAINST_GUIDELINE, Advice, advise, advise_on_a_mass
from monai_nodule.clinical.finding import Finding
from monai_nodule.outline.traits import MARKED
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.patients import count_distinct
from monai_nodule.scoring.safeguards import history_against_reassurance


def advised(nodules: Sequence[Nodule]) -> list[Nodule]:
    """The nodules with their guideline's advice, in the same order."""
    scans, done = defaultdict(list), list(nodules)
    for row, nodule in enumerate(nodules):
        scans[nodule.patient_id, nodule.image, nodule.series].append(row)
    for rows in scans.values():
        in_scan = [nodules[row] for row in rows]
        stated = any(nodule.facts.stated() for nodule in in_scan)
        marked = count_distinct(in_scan) if stated else 1
        for row in rows:
            done[row] = _with_advice(_guarded(nodules[row]), _advice(nodules[row], marked))
    return done


def _guarded(nodule: Nodule) -> Nodule:
    reason = history_against_reassurance(nodule.facts, nodule.growth, growth_unknown=nodule.growth_unknown)
    if reason and nodule.verdict == "low_suspicion":
        return replace(nodule, verdict="uncertain", warnings=[*nodule.warnings, reason])
    return nodule


def _advice(nodule: Nodule, marked: int) -> Advice | None:
    facts = nodule.facts
    if nodule.status == "too_large":
        return advise_on_a_mass(facts)
    # An airway nodule or a cyst often can't be outlined, and its category needs no size.
    if nodule.status == "no_nodule" and (facts.airway or facts.cyst or facts.cyst_growth):
        return advise(Finding(facts=facts, size_mm=0, long_axis_mm=0, core_mm=0, marked=marked))
    if not (facts.stated() or nodule.growth) or nodule.mean_diameter_mm is None or nodule.long_axis_mm is None:
        return None
    return advise(
        Finding(
            facts=replace(facts, nodule_type=nodule.type),
            size_mm=nodule.mean_diameter_mm,
            long_axis_mm=nodule.long_axis_mm,
            core_mm=nodule.dense_part_mm or 0.0,
            core_long_axis_mm=nodule.solid_core_long_axis_mm or 0.0,
            marked=marked,
            growth=nodule.growth,
            looks_calcified=nodule.attributes["calcification"] >= 0.5,
            looks_spiculated=nodule.attributes["spiculation"] >= MARKED,
            benign_sign_seen=nodule.benign_sign_seen,
        )
    )


def _with_advice(nodule: Nodule, advice: Advice | None) -> Nodule:
    if advice is None:
        return nodule
    why = [VERDICT_AGAINST_GUIDELINE] if nodule.verdict == "suspicious" and advice.reassures else []
    return replace(
        nodule,
        lung_rads=advice.lung_rads,
        fleischner=advice.fleischner,
        brock_risk=advice.brock_risk,
        advice=(*advice.sentences, *why),
        guidance=advice,
    )
