"""Splits a cohort's rows into subgroups, by its own columns or by size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from monai_nodule.arrays import Bools, Floats
from monai_nodule.errors import InputError
from monai_nodule.points.table import POSITION_COLUMNS, Record, column_name, parse_number

Groups = dict[str, Bools]
"""Which rows are in each subgroup, by its name."""

_SIZE_BANDS = {"under 6 mm": (0, 6), "6 to 8 mm": (6, 8), "8 to 15 mm": (8, 15), "15 mm or more": (15, np.inf)}
_FEW_VALUES, _MOST_CODES, _MOST_VALUES = 10, 20, 200
_BLANK = "(blank)"
# Names, places and the labels themselves.
_NO_SUBGROUPS = {
    *("name", "annotationid", "patient_id", "patientid", "image", "mask", "series", "seriesuid", "seriesinstanceuid"),
    *("malignant", "ratings", "label"),
    *(axis for columns in POSITION_COLUMNS for axis in columns),
}


def size_bands(diameters_mm: Floats) -> Groups:
    """Group rows by the guidelines' limits. A diameter that is NaN is in no band."""
    return {name: (diameters_mm >= low) & (diameters_mm < high) for name, (low, high) in _SIZE_BANDS.items()}


def groups_of(texts: Sequence[str]) -> Groups:
    """Return a group for each value, in order, and last one for the blanks."""
    cells = np.array(texts, dtype=object)
    order = sorted(set(texts), key=lambda text: (not text, np.nan_to_num(_number(text), nan=np.inf), text))
    return {text or _BLANK: cells == text for text in order}


def subgroups_by_column(records: Sequence[Record], columns: Sequence[str] = ()) -> dict[str, Groups]:
    """Return the subgroups of each of `columns`, by its title; by default, of each column with a few repeated values.

    A column of numbers with too many values to be codes is cut into thirds.
    """
    titles = records[0].titles
    names = [column_name(column) for column in columns]
    for column, name in zip(columns, names, strict=True):
        if name not in titles:
            raise InputError(f"--by {column}: the table has no such column. It has {', '.join(titles.values())}.")
    subgroups = {}
    for name in names or [name for name in titles if name not in _NO_SUBGROUPS]:
        texts = [str(record.cells[name]) for record in records]
        values = set(texts)
        if not names and not 1 < len(values) <= min(_FEW_VALUES, len(texts) / 2):
            continue
        if len(values - {""}) > _MOST_CODES and all(np.isfinite(_number(text)) for text in values - {""}):
            subgroups[titles[name]] = _thirds(np.array([_number(text) for text in texts]))
        elif len(values) > _MOST_VALUES:
            raise InputError(f"--by {titles[name]}: its {len(values):,} values are over the limit of {_MOST_VALUES}.")
        else:
            subgroups[titles[name]] = groups_of(texts)
    return subgroups


def _number(text: str) -> float:
    try:
        return parse_number(text, "")
    except InputError:
        return np.nan


def _thirds(numbers: Floats) -> Groups:
    """Equal numbers stay together, so a third can be empty. Each is named by the range that it holds."""
    known = np.isfinite(numbers)
    third = np.searchsorted(np.quantile(numbers[known], [1 / 3, 2 / 3]), numbers)
    parts = [known & (third == index) for index in np.unique(third[known])]
    groups = {f"{numbers[rows].min():.10g} to {numbers[rows].max():.10g}": rows for rows in parts}
    return groups if known.all() else groups | {_BLANK: ~known}
