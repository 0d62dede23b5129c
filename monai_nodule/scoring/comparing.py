"""Measures one nodule in two scans, in slices of the same thickness."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from monai_nodule.clinical.growth import Growth, Size, assess
from monai_nodule.outline.outline import NotOutlinedError
from monai_nodule.outline.outliner import Outliner
from monai_nodule.scans.scan import Scan
from monai_nodule.scans.thickening import coarsest_direction, stacked_along, thickened
from monai_nodule.scoring.anatomy import Doubt
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.safeguards import SUBSOLID_BELOW, TRAINED_THICKNESS_MM, around

_ALIKE = 1.3  # slices of 1 and 1.25 mm measure alike on a 1 mm grid
_PHASES = (0.0, 0.25, 0.5, 0.75)
_FEWEST_READINGS = 2
_SOLID_FROM_MM, _SOLID_FRACTION = 8, 0.6  # from that size on, a solid nodule's core spans more of its diameter


def compared(now: Nodule, before: Nodule, days: int, outliner: Outliner, doubt: Doubt | None = None) -> Nodule:
    """Today's nodule with its growth since `before`, or with a warning that says why that is unknown."""
    if not now.mask:
        return now
    if not before.mask:
        return not_compared(now, f"In the prior scan: {before.message}")
    now = replace(now, prior=before)
    if not (growth := _growth(now, before, days, outliner)):
        return not_compared(now, "In slices as thick as the other scan's, the nodule can't be outlined.")
    if doubt:
        now = replace(now, warnings=[*now.warnings, f"The two points may be different nodules: {doubt.reason}."])
        if growth.trend != "growing":
            summary = f"Undecided, since the two may be different nodules. If they are one: {growth.summary}"
            growth = replace(growth, trend="undecided", over_limit=None, summary=summary)
    thick = f"Growth was measured in slices of {growth.slices_mm:g} mm, which can hide or fake a change."
    return replace(now, growth=growth, warnings=now.warnings + [thick] * (growth.slices_mm > TRAINED_THICKNESS_MM))


def not_compared(nodule: Nodule, reason: str) -> Nodule:
    """The nodule with a warning that its growth is unknown. It then gets no low verdict."""
    return replace(nodule, growth_unknown=True, warnings=[*nodule.warnings, f"Growth is unknown. {reason}"])


def _growth(now: Nodule, before: Nodule, days: int, outliner: Outliner) -> Growth | None:
    """Thick slices make a nodule look larger or smaller, by where it falls among them, which isn't known.

    So the finer scan is thickened at several offsets, and each gives a reading.
    """
    subsolid = _may_be_subsolid(now) or _may_be_subsolid(before)
    # Thick slices give no type, but they can still show that a nodule was not solid.
    prior_type = before.type or ("part-solid" if _lacks_density(before) else None)
    (fine_mm, _), (coarse_mm, step) = sorted([earlier := _slices(before), _slices(now)])
    if coarse_mm <= _ALIKE * max(fine_mm, outliner.spacing):
        return assess([(_size(before, subsolid), _size(now, subsolid))], days, coarse_mm, prior_type)
    fine, coarse = (now, before) if earlier[0] == coarse_mm else (before, now)
    assert fine.scan and coarse.scan and fine.centre_lps
    scan = stacked_along(fine.scan(), coarsest_direction(coarse.scan()), fine.centre_lps)
    fixed, readings = _size(coarse, subsolid), []
    for phase in _PHASES:
        with suppress(NotOutlinedError):
            size = outliner.at_click(thickened(scan, coarse_mm, step=step, phase=phase), fine.centre_lps).measurements
            simulated = _size_of(size.mean_diameter_mm, size.volume_mm3, size.core_mm, size.mean_hu, subsolid)
            readings.append((fixed, simulated) if fine is now else (simulated, fixed))
    return assess(readings, days, coarse_mm, prior_type) if len(readings) >= _FEWEST_READINGS else None


def _slices(nodule: Nodule) -> tuple[float, float]:
    """Their thickness and their spacing at the nodule."""
    assert nodule.scan
    scan: Scan = nodule.scan()
    near = around(np.array([nodule.centre_lps]), 2.0)
    return scan.thickness_at(near), replace(scan, thickness=0).thickness_at(near)


def _may_be_subsolid(nodule: Nodule) -> bool:
    stated = nodule.facts.nodule_type in ("part-solid", "non-solid")
    return stated or nodule.attributes["texture"] < SUBSOLID_BELOW or _lacks_density(nodule)


def _lacks_density(nodule: Nodule) -> bool:
    diameter = nodule.mean_diameter_mm or 0
    return diameter >= _SOLID_FROM_MM and (nodule.dense_part_mm or 0) < _SOLID_FRACTION * diameter


def _size(nodule: Nodule, subsolid: bool) -> Size:
    figures = nodule.mean_diameter_mm, nodule.volume_mm3, nodule.dense_part_mm, nodule.mean_hu
    diameter, volume, core, mean_hu = (figure or 0 for figure in figures)
    return _size_of(diameter, volume, core, mean_hu, subsolid)


def _size_of(diameter: float, volume: float, core: float, mean_hu: float, subsolid: bool) -> Size:
    """A subsolid nodule can grow in density alone, so its core and its mass are compared too."""
    if not subsolid:
        return Size(diameter, volume)
    return Size(diameter, volume, min(core, diameter), volume * max(mean_hu + 1000, 1) / 1000)
