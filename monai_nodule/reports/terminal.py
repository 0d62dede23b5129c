"""The result as a table for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from monai_nodule.reports.wording import in_words, outcome, printable, score_note
from monai_nodule.scoring.explaining import probability_text
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.result import Result

_WIDTH = 100


def as_table(result: Result) -> str:
    """With several patients, the explanations are left to the other forms."""
    several = len(result.patients) > 1
    parts = list(
        dict.fromkeys(name for nodule in result.nodules for name in nodule.scores if name != result.model.name)
    )
    header = ["Nodule", "Verdict", "Type", "Score", *(name.upper() for name in parts), "Size (mm)", "Volume (mm3)"]
    rows = [header, *(_row(nodule, parts) for nodule in result.nodules)]
    if several:
        owners = ["Patient", *(printable(nodule.patient_id or nodule.image) for nodule in result.nodules)]
        rows = [[owner, *row] for owner, row in zip(owners, rows, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    text_columns = rows[0].index("Score")

    lines = []
    for row, nodule in zip(rows, [None, *result.nodules], strict=True):
        cells = (
            cell.ljust(width) if i < text_columns else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        lines.append("  ".join(cells).rstrip())
        if nodule:
            lines += _indented(
                None if several else nodule.explanation, nodule.growth.summary if nodule.growth else None
            )
            lines += _indented(nodule.message, *nodule.warnings, *nodule.advice)
    lines.append("")
    for patient in result.patients:
        name = printable(patient.patient_id or (patient.images[0] if several else ""))
        lines.append(f"{f'Patient {name}'.strip()}: {in_words(patient.verdict)} ({patient.basis})")
        lines += _indented(*patient.advice)
    notes = (textwrap.fill(printable(note), _WIDTH) for note in (*result.warnings, score_note(result.model)))
    return "\n".join([*lines, "", *notes])


def _indented(*notes: str | None) -> Iterator[str]:
    for note in filter(None, notes):
        yield textwrap.fill(printable(note), _WIDTH, initial_indent="    ", subsequent_indent="      ")


def _row(nodule: Nodule, parts: list[str]) -> list[str]:
    size = ["-"] * 2
    if nodule.mask:
        size = [f"{nodule.long_axis_mm:.1f} x {nodule.short_axis_mm:.1f}", f"{nodule.volume_mm3:,.0f}"]
    scores = ("-" if one is None else probability_text(one) for one in (nodule.score, *map(nodule.scores.get, parts)))
    return [printable(nodule.name), outcome(nodule), nodule.type or "-", *scores, *size]
