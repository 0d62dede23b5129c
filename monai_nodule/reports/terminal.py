"""The result as a table for a terminal."""

from __future__ import annotations

import textwrap

from monai_nodule.reports.wording import score_note
from monai_nodule.scoring.result import Nodule, Result

_WIDTH = 100


def as_table(result: Result) -> str:
    patients = result.patients
    parts = list(
        dict.fromkeys(name for nodule in result.nodules for name in nodule.scores if name != result.model.name)
    )
    header = ["Nodule", "Verdict", "Score", *(name.upper() for name in parts), "Size (mm)", "Volume (mm3)"]
    rows = [header, *(_row(nodule, parts) for nodule in result.nodules)]
    if len(patients) > 1:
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
        for note in filter(None, [nodule.message, *nodule.warnings] if nodule else []):
            lines.append(textwrap.fill(printable(note), _WIDTH, initial_indent="    ", subsequent_indent="    "))
    lines.append("")
    for patient in patients:
        name = printable(patient.patient_id or (patient.images[0] if len(patients) > 1 else ""))
        lines.append(f"{f'Patient {name}'.strip()}: {_words(patient.verdict)} ({patient.basis})")
    return "\n".join([*lines, "", textwrap.fill(printable(score_note(result.model)), _WIDTH)])


def _row(nodule: Nodule, parts: list[str]) -> list[str]:
    size = ["-"] * 2
    if nodule.mask:
        size = [f"{nodule.long_axis_mm:.1f} x {nodule.short_axis_mm:.1f}", f"{nodule.volume_mm3:,.0f}"]
    scores = map(_probability, [nodule.score, *map(nodule.scores.get, parts)])
    return [printable(nodule.name), _words(nodule.verdict or f"not scored: {nodule.status}"), *scores, *size]


def _probability(value: float | None) -> str:
    """Never rounded to certainty."""
    if value is None:
        return "-"
    return "<0.01" if value < 0.01 else ">0.99" if value > 0.99 else f"{value:.2f}"


def _words(code: str) -> str:
    return code.replace("_", " ")


def printable(text: str) -> str:
    """A name can't move the cursor or start a line."""
    return "".join(character if character.isprintable() else " " for character in text)
