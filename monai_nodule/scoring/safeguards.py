"""What a scan must be like to be scored, and when a low score is not allowed to reassure."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Floats
from monai_nodule.clinical.facts import Facts
from monai_nodule.clinical.growth import Growth
from monai_nodule.outline.measurements import SOLID_HU
from monai_nodule.outline.outline import NotOutlinedError, Outline
from monai_nodule.scans.padding import touches_padding
from monai_nodule.scans.scan import Scan

TRAINED_THICKNESS_MM = 2.5
REFUSED_THICKNESS_MM = 5.0
SOLID_LIMIT_MM = 8.0
SUBSOLID_LIMIT_MM = 6.0
# Subsolid is a texture under 3.5. Predictions lean to the commonest value, 5, so the safeguard reaches further.
SUBSOLID_BELOW = 4.0
CALCIUM_HU = 200

_TOLERANCE = 1.01
_COVER_IT = "Use a scan that covers it."
_AXES = np.concatenate([np.eye(3), -np.eye(3)])


def around(points: Floats, margin: float) -> Floats:
    """The points `(N, 3)`, each moved by `margin` mm in the six directions."""
    return (points[:, None] + margin * _AXES).reshape(-1, 3)


def check_slices(scan: Scan, points: Floats) -> None:
    """Refuses a place where slices are missing or too thick."""
    if gap := scan.gap_at(points):
        raise NotOutlinedError(
            "unreadable", f"Slices are missing here: {gap}. {_cure(scan, 'Export the whole series again.')}"
        )
    if (thickness := scan.thickness_at(points)) > REFUSED_THICKNESS_MM * _TOLERANCE:
        raise NotOutlinedError(
            "unreadable",
            f"The slices are {thickness:.3g} mm thick or apart, over the limit of {REFUSED_THICKNESS_MM:g} mm. "
            "Use a thin-slice series.",
        )


def check_whole(scan: Scan, outline: Outline) -> None:
    """Refuses a nodule of which the scan shows only a part."""
    reach = around(outline.positions, outline.grid.spacing)
    if not scan.contains(reach):
        raise NotOutlinedError(
            "outside_scan",
            f"The nodule reaches the edge of the scan, so a part may be missing. {_cure(scan, _COVER_IT)}",
        )
    check_slices(scan, reach)
    # An outline may stop a voxel short of dense padding, as it does of the chest wall.
    dense = ndimage.binary_dilation(outline.shares >= 0.5, iterations=2) & (outline.hu > SOLID_HU)
    reach = np.concatenate([reach, outline.grid.lps_from_voxel(np.argwhere(dense))])
    check_in_view(scan, reach, "Use a reconstruction that covers it.")


def check_in_view(scan: Scan, points: Floats, advice: str) -> None:
    """Refuses a place, given by LPS points `(N, 3)`, that reaches the padding around the field of view."""
    if touches_padding(scan, points):
        raise NotOutlinedError(
            "outside_scan",
            f"This place reaches the edge of the scan's field of view, so a part of a nodule may be missing. {advice}",
        )


def _cure(scan: Scan, advice: str) -> str:
    return f"A file was left out: {scan.left_out} {advice}" if scan.left_out else advice


def thick_slices(scan: Scan, outline: Outline) -> str | None:
    """Return a warning if the slices at the nodule are thicker than any in training, or else None."""
    thickness = scan.thickness_at(outline.positions)
    if thickness <= TRAINED_THICKNESS_MM * _TOLERANCE:
        return None
    return (
        f"The slices are {thickness:.3g} mm thick or apart, and the models were trained on up to "
        f"{TRAINED_THICKNESS_MM:g} mm. Size and score are less certain, so no low verdict or type is given."
    )


def scan_warnings(scan: Scan, outline: Outline, facts: Facts) -> list[str]:
    """Return the warnings about the scan, the mask and the patient that apply to this nodule."""
    warnings = [*scan.warnings, *outline.warnings, thick_slices(scan, outline)]
    if facts.of_a_child:
        warnings.append("The patient is a child, and the models were trained on adults.")
    if gap := scan.gap_at(around(outline.positions, 10.0)):
        warnings.append(f"Slices are missing close to the nodule: {gap}.")
    return [warning for warning in warnings if warning]


def is_calcified(outline: Outline) -> bool:
    """Calcium lifts a safeguard, so the network's word for it isn't enough."""
    return outline.traits["calcification"] >= 0.5 and outline.measurements.peak_hu >= CALCIUM_HU


def too_large_to_reassure(outline: Outline, stated_type: str | None = None) -> str | None:
    """Return why the nodule's size forbids a low verdict, or None. Guidelines follow it up however it looks."""
    diameter = round(outline.measurements.mean_diameter_mm, 1)
    subsolid = outline.traits["texture"] < SUBSOLID_BELOW or stated_type not in (None, "solid")
    if subsolid and diameter >= SUBSOLID_LIMIT_MM:
        kind, limit = "may be subsolid", SUBSOLID_LIMIT_MM
    elif not is_calcified(outline) and diameter >= SOLID_LIMIT_MM:
        kind, limit = "is not calcified", SOLID_LIMIT_MM
    else:
        return None
    return (
        f"The score is low, but the nodule {kind} and measures {diameter:g} mm. "
        f"From {limit:g} mm, no low verdict is given to such a nodule."
    )


def history_against_reassurance(facts: Facts, growth: Growth | None, *, growth_unknown: bool) -> str | None:
    """Return why the nodule's past or its stated signs forbid a low verdict; None if they don't."""
    may_grow = growth.trend in ("growing", "undecided") if growth else growth_unknown
    if may_grow or facts.history in ("new", "growing"):
        cause = "the nodule is new, or is growing or may be"
    elif facts.has_suspicious_signs or facts.airway == "segmental" or facts.cyst:
        cause = "the models don't know the signs that were stated"
    else:
        return None
    return f"The score is low, but {cause}. No low verdict is given to such a nodule."
