"""A result's nodules as the rows of one table, which `scores.csv` and pandas share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from monai_nodule.outline.traits import ATTRIBUTES
from monai_nodule.scoring.nodule import Nodule

_SIZES = ("long_axis_mm", "short_axis_mm", "mean_diameter_mm", "volume_mm3", "mean_hu", "type", "solid_core_mm")
_GROWTH = ("trend", "days", "diameter_change_mm", "volume_change", "doubling_days")


def tabulate(
    nodules: Sequence[Nodule], scored_by: Sequence[str], shared: Mapping[str, Any]
) -> tuple[list[str], Iterator[dict[str, Any]]]:
    """Return the columns, and a row for each nodule. A row may lack columns, and have keys that are none.

    Args:
        scored_by: models that get a score column even if no nodule has their score.
        shared: cells that are the same in every row.
    """
    parts = dict.fromkeys([*scored_by, *(name for nodule in nodules for name in nodule.scores)])
    columns = [
        *("row", "name", "patient_id", "image", "status", "verdict", "score"),
        *(f"score_{name}" for name in parts),
        *("size_score", *_SIZES, *ATTRIBUTES, "lung_rads", "fleischner", "brock_risk"),
        *(_GROWTH if any(nodule.growth for nodule in nodules) else ()),
        *("l", "p", "s", "centre_l", "centre_p", "centre_s", "outline", "outline_source", "report", "dicom"),
        *("explanation", "advice", "message", "warnings", *shared),
        *dict.fromkeys(name for nodule in nodules for name in nodule.radiomics or ()),
    ]
    titles = _distinct_titles(dict.fromkeys(title for nodule in nodules for title in nodule.columns), columns)
    rows = (
        {"row": row, **_cells(nodule), **shared, **{new: nodule.columns.get(old) for old, new in titles.items()}}
        for row, nodule in enumerate(nodules, 1)
    )
    return [*columns, *titles.values()], rows


def _distinct_titles(titles: Iterable[str], ours: Iterable[str]) -> dict[str, str]:
    """A cohort's column that is named like one of ours, in any letter case, gets the prefix `cohort_`."""
    distinct, reserved = {title: title for title in titles}, {name.lower() for name in ours}
    taken = reserved | {title.lower() for title in distinct}
    for title in distinct:
        if title.lower() in reserved:
            while distinct[title].lower() in taken:
                distinct[title] = f"cohort_{distinct[title]}"
            taken.add(distinct[title].lower())
    return distinct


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
