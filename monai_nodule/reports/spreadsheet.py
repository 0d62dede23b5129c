"""The result as CSV, a row a nodule."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from monai_nodule.outline.traits import ATTRIBUTES
from monai_nodule.reports.wording import score_note
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.result import FORMAT_VERSION, Result
from monai_nodule.tables import write_rows

_SIZES = ("long_axis_mm", "short_axis_mm", "mean_diameter_mm", "volume_mm3", "mean_hu", "type", "solid_core_mm")
_GROWTH = ("trend", "days", "diameter_change_mm", "volume_change", "doubling_days")


def write_csv(result: Result, path: Path) -> None:
    parts = dict.fromkeys([*result.scored_by, *(name for nodule in result.nodules for name in nodule.scores)])
    columns = [
        *("row", "name", "patient_id", "image", "status", "verdict", "score"),
        *(f"score_{name}" for name in parts),
        *("size_score", *_SIZES, *ATTRIBUTES, "lung_rads", "fleischner", "brock_risk"),
        *(_GROWTH if any(nodule.growth for nodule in result.nodules) else ()),
        *("l", "p", "s", "centre_l", "centre_p", "centre_s", "outline", "outline_source", "report", "dicom"),
        *("explanation", "advice", "message", "warnings", "note", "format_version"),
        *dict.fromkeys(name for nodule in result.nodules for name in nodule.radiomics or ()),
    ]
    shared = {"note": " ".join([score_note(result.model), *result.warnings[:1]]), "format_version": FORMAT_VERSION}
    write_rows(
        path, columns, ({"row": row, **_cells(nodule), **shared} for row, nodule in enumerate(result.nodules, 1))
    )


def _cells(nodule: Nodule) -> dict[str, Any]:
    values = nodule.to_dict()
    return {
        **values,
        **{f"score_{name}": score for name, score in nodule.scores.items()},
        **nodule.attributes,
        **(values["growth"] or {}),
        **(nodule.radiomics or {}),
        **dict(zip("lps", nodule.point_lps or (), strict=False)),
        **{f"centre_{axis}": value for axis, value in zip("lps", nodule.centre_lps or (), strict=False)},
        "advice": " ".join(nodule.advice),
        "warnings": " ".join(nodule.warnings),
    }
