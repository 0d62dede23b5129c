"""Out-of-fold observations as a table, from which every figure can be worked out again without training."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monai_nodule.arrays import Floats, Ints
from monai_nodule.cohorts.labels import Case
from monai_nodule.errors import InputError, reading
from monai_nodule.files import write_bytes
from monai_nodule.outline.descriptors import DESCRIPTORS
from monai_nodule.tables import as_text

FORMAT_VERSION = 1
STARTS = ("click", "second_click", "mask")
_KEYS = ("format_version", "row", "name", "fold", "start", "status")
_MEASURED = (
    "dice",
    "volume_ratio",
    "mean_diameter_mm",
    "core_mm",
    "centre_l",
    "centre_p",
    "thickness_mm",
    "safeguarded",
)
# Each other column holds the logits of the model that it is named after.
RESERVED_NAMES = frozenset({*_KEYS, *_MEASURED, *DESCRIPTORS})


@dataclass(frozen=True)
class Observation:
    """What the product made of one nodule from one start. `values` is empty unless it was scored."""

    status: str
    values: dict[str, float]


@dataclass(frozen=True)
class Observations:
    """`found` is keyed by a case's index and a start."""

    cases: Sequence[Case]
    folds: Ints
    found: dict[tuple[int, str], Observation]

    @property
    def patients(self) -> list[str | None]:
        """Each case's patient ID."""
        return [case.mark.patient_id for case in self.cases]

    @property
    def models(self) -> list[str]:
        """The models whose logits are here, by name."""
        return sorted({name for row in self.found.values() for name in row.values} - RESERVED_NAMES)

    def column(self, name: str, start: str = "click") -> Floats:
        """A value for each case; NaN where it wasn't scored."""
        rows = (self.found.get((index, start)) for index in range(len(self.cases)))
        return np.array([row.values.get(name, np.nan) if row else np.nan for row in rows])

    def has(self, name: str, start: str = "click") -> bool:
        """Return whether any case has that value from that start."""
        return bool(np.isfinite(self.column(name, start)).any())

    def write(self, path: Path) -> None:
        """Write the table as CSV, with a row for each case and start, and five significant digits."""
        names = list(dict.fromkeys(name for row in self.found.values() for name in row.values))
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([*_KEYS, *names])
        for (index, start), row in sorted(self.found.items()):
            values = [f"{row.values[name]:.5g}" if name in row.values else "" for name in names]
            key = [
                FORMAT_VERSION,
                index + 1,
                as_text(self.cases[index].mark.name),
                self.folds[index],
                start,
                row.status,
            ]
            writer.writerow(key + values)
        write_bytes(path, text.getvalue().encode())

    @classmethod
    def read(cls, path: Path, cases: Sequence[Case]) -> Observations:
        """Read what `write` wrote, and refuse a table of other cases."""
        folds, found = np.full(len(cases), -1), {}
        with reading(path), path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                index = int(row["row"]) - 1
                if index >= len(cases) or row["name"] != as_text(cases[index].mark.name):
                    raise InputError(f"{path} is of another cohort: its row {row['row']} is {row['name']!r}.")
                folds[index] = int(row["fold"])
                values = {name: float(text) for name, text in row.items() if text and name not in _KEYS}
                found[index, row["start"]] = Observation(row["status"], values)
        return cls(cases, folds, found)
