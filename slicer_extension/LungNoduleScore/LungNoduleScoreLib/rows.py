"""A marked point with its answer, and the words and colours for it."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A low verdict is never green: it doesn't say that a nodule is harmless.
COLOURS = {
    "low_suspicion": (0.45, 0.7, 1.0),
    "uncertain": (1.0, 0.75, 0.1),
    "suspicious": (1.0, 0.3, 0.25),
    None: (0.8, 0.8, 0.8),
}
COLUMNS = ("Nodule", "Verdict", "Score", "RGD", "MCN", "Size (mm)", "Volume (mm³)", "Type", "Lung-RADS")

_WORST_FIRST = ("suspicious", None, "uncertain", "low_suspicion")
_PRIOR_ONLY = " is marked in the prior scan alone."
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_CSV_FIELDS = (
    *("status", "verdict", "score", "size_score", "long_axis_mm", "short_axis_mm", "mean_diameter_mm", "volume_mm3"),
    *("mean_hu", "type", "solid_core_mm", "lung_rads", "fleischner", "brock_risk"),
)


@dataclass(frozen=True)
class Row:
    """`nodule` is the server's answer. Without one, `failure` says why, unless it is still on its way."""

    point_id: str
    name: str
    world_ras: tuple[float, ...]
    lps: list[float]
    nodule: dict[str, Any] | None
    failure: str | None
    outline: dict[str, Any] | None = None

    @property
    def verdict(self) -> str | None:
        """None unless it was scored."""
        return self.nodule["verdict"] if self.nodule else None

    @property
    def summary(self) -> str:
        """The verdict in words, or why there is none."""
        if self.verdict:
            return self.verdict.replace("_", " ")
        if self.nodule:
            return f"not scored: {self.nodule['status'].replace('_', ' ')}"
        return "not scored" if self.failure else "scoring"

    @property
    def label(self) -> str:
        """The text beside the point in the views."""
        score = f" {_probability(self.nodule['score'])}" if self.nodule and self.verdict else ""
        return f"{self.name}: {self.summary}{score}"

    @property
    def notes(self) -> list[str]:
        """Its message and its warnings."""
        return list(filter(None, [self.nodule["message"], *self.nodule["warnings"]] if self.nodule else [self.failure]))

    @property
    def details(self) -> list[str]:
        """Why it has its score, its sizes, its growth and its advice."""
        if not (nodule := self.nodule) or not self.verdict:
            return list(nodule["advice"]) if nodule else []
        core = f", solid core {nodule['solid_core_mm']:g} mm" if nodule["type"] == "part-solid" else ""
        sizes = f"Mean diameter {nodule['mean_diameter_mm']:g} mm, density {nodule['mean_hu']} HU{core}."
        return list(
            filter(None, [nodule["explanation"], sizes, (nodule["growth"] or {}).get("summary"), *nodule["advice"]])
        )

    def cells(self) -> list[str]:
        """One for each of `COLUMNS`."""
        if not (self.nodule and self.verdict):
            return [self.name, self.summary, *[""] * (len(COLUMNS) - 3), (self.nodule or {}).get("lung_rads") or ""]
        nodule = self.nodule
        scores = map(_probability, [nodule["score"], nodule["scores"].get("rgd"), nodule["scores"].get("mcn")])
        size = f"{nodule['long_axis_mm']:.1f} x {nodule['short_axis_mm']:.1f}"
        return [
            self.name,
            self.summary,
            *scores,
            size,
            f"{nodule['volume_mm3']:.0f}",
            nodule["type"] or "",
            nodule["lung_rads"] or "",
        ]


def patient_verdict(rows: Sequence[Row]) -> str:
    """The server's rule, which the panel applies itself so that a saved scene needs no server."""
    if not rows:
        return "No nodule is marked."
    notes = [note for row in rows if row.nodule for note in row.nodule.get("notes", ())]
    not_looked_for = [None for note in notes if note.endswith(_PRIOR_ONLY)]
    worst = min([*(row.verdict for row in rows), *not_looked_for], key=_WORST_FIRST.index) or "incomplete"
    return f"Patient: {worst.replace('_', ' ')} (the worst of {len(rows)} marked point(s), not of the whole scan)"


def patient_advice(rows: Sequence[Row]) -> list[str]:
    """Only points that were asked about together have any."""
    nodule = rows[0].nodule if rows and all(row.nodule for row in rows) else None
    return [*nodule["patient"]["advice"], *nodule["notes"]] if nodule and nodule["question"] else []


def score_note(rows: Sequence[Row]) -> str:
    """Return the sentences on what the score means."""
    meanings = dict.fromkeys(row.nodule["model"]["score_meaning"] for row in rows if row.nodule)
    return "".join(f"The score is {meaning}. " for meaning in meanings) + "This module is for research use."


def write_csv(rows: Sequence[Row], path: Path) -> None:
    """With a byte-order mark for Excel, and an apostrophe before any name that it would run as a formula."""
    header = [
        "row",
        "name",
        "l",
        "p",
        "s",
        *_CSV_FIELDS,
        "score_rgd",
        "score_mcn",
        "model",
        "details",
        "message",
        "note",
    ]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for number, row in enumerate(rows, 1):
            nodule = row.nodule or {"status": row.summary, "scores": {}}
            model = "{name} {version}".format(**nodule["model"]) if row.nodule else ""
            cells = [number, row.name, *(round(value, 3) for value in row.lps), *map(nodule.get, _CSV_FIELDS)]
            cells += [
                *map(nodule["scores"].get, ("rgd", "mcn")),
                model,
                " ".join(row.details),
                " ".join(row.notes),
                score_note([row]),
            ]
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
                for cell in cells
            )


def _probability(value: float | None) -> str:
    return "" if value is None else "<0.01" if value < 0.01 else ">0.99" if value > 0.99 else f"{value:.2f}"
