"""The result as CSV, a row a nodule."""

from __future__ import annotations

import csv
import io
from typing import Any

from monai_nodule.outline.traits import ATTRIBUTES
from monai_nodule.reports.wording import score_note
from monai_nodule.scoring.models import PARTS
from monai_nodule.scoring.result import FORMAT_VERSION, Nodule, Result

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(result: Result) -> bytes:
    """With a byte-order mark, without which Excel garbles names such as Ø13."""
    shared = {"note": score_note(result.model), "format_version": FORMAT_VERSION}
    rows = [
        {"row": number, **_cells(nodule, PARTS[result.model.name]), **shared, **(nodule.radiomics or {})}
        for number, nodule in enumerate(result.nodules, 1)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(column for row in rows for column in row)))
    writer.writeheader()
    writer.writerows({column: as_text(value) for column, value in row.items()} for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cells(nodule: Nodule, parts: tuple[str, ...]) -> dict[str, Any]:
    values = nodule.to_dict()
    point, centre = (values[key] or [None] * 3 for key in ("point_lps", "centre_lps"))
    return {
        **{key: values[key] for key in ("name", "patient_id", "image", "status", "verdict", "score")},
        **{f"score_{name}": nodule.scores.get(name) for name in parts},
        **{key: values[key] for key in ("long_axis_mm", "short_axis_mm", "volume_mm3", "mean_hu")},
        **{name: nodule.attributes.get(name) for name in ATTRIBUTES},
        **dict(zip("lps", point, strict=True)),
        **{f"centre_{axis}": value for axis, value in zip("lps", centre, strict=True)},
        **{key: values[key] for key in ("outline", "outline_source", "message")},
        "warnings": " ".join(nodule.warnings),
    }


def as_text(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
