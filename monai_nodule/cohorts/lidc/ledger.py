"""Records what `prepare-lidc` writes, so that a later run replaces or deletes that and nothing else."""

from __future__ import annotations

import csv
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai_nodule.errors import InputError, reading
from monai_nodule.files import is_plain_file, obstacle, read_json, write_bytes
from monai_nodule.scans.dicom_frames import read_frames
from monai_nodule.tables import as_text

RECORDS = "prepared"
INDEX = f"{RECORDS}/annotations.json"
COHORT = "cohort.csv"

_ENTRIES = f"{RECORDS}/written"
_STARTED = f"{_ENTRIES}/started"


@dataclass(frozen=True)
class Ledger:
    """The files that runs wrote into `folder`, by relative path. A file that was edited since is the user's.

    An entry is an empty file, named by the digest of a path and its content, so workers need no lock.
    """

    folder: Path

    def owns(self, name: str) -> bool:
        """Whether a run wrote this file, as it is now."""
        return is_plain_file(self.folder, name) and self._entry(name, (self.folder / name).read_bytes()).exists()

    def check(self, name: str) -> None:
        """Refuses a path at which something of the user's lies."""
        if (found := obstacle(self.folder, name)) and not self.owns(name):
            raise InputError(
                f"{self.folder} holds another {found.relative_to(self.folder).as_posix()}, which prepare-lidc didn't "
                "write, or which was changed since. Move it, or choose another folder."
            )

    def write(self, name: str, content: bytes) -> None:
        """Writes a file, unless that would replace one of the user's. The entry comes first, in case of a kill."""
        if is_plain_file(self.folder, name) and (self.folder / name).read_bytes() == content:
            return
        self.check(name)
        self._record(name, content)
        write_bytes(self.folder / name, content)

    def check_free(self) -> None:
        """Refuses a folder whose table is the user's. Of one that has no ledger yet, enters what its records list."""
        if not (self.folder / _STARTED).exists():
            for name in _recorded_files(self.folder):
                if is_plain_file(self.folder, name):
                    self._record(name, (self.folder / name).read_bytes())
        for name in (COHORT, INDEX):
            self.check(name)

    def start(self) -> None:
        """From now on, only the ledger says which files are a run's."""
        (self.folder / _ENTRIES).mkdir(parents=True, exist_ok=True)
        (self.folder / _STARTED).touch()

    def _entry(self, name: str, content: bytes) -> Path:
        digest = hashlib.sha256(name.encode(errors="surrogateescape") + b"\0" + content)
        return self.folder / _ENTRIES / digest.hexdigest()[:32]

    def _record(self, name: str, content: bytes) -> None:
        entry = self._entry(name, content)
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.touch()


def _recorded_files(folder: Path) -> Iterator[str]:
    """What the records of a run without a ledger show to be its own."""
    rows = []
    for record in (folder / RECORDS).glob(f"{'[0-9a-f]' * 32}.json"):
        with suppress(InputError), reading(record):
            rows += read_json(record)["rows"]
    with suppress(InputError), reading(INDEX):
        index = read_json(folder / INDEX)
        if index and all(path.lower().endswith(".xml") for path in index.values()):
            yield INDEX
    yield from (row["mask"] for row in rows if row["mask"])
    for series in {row["series"] for row in rows if row["image"] == f"scans/{row['series']}"}:
        for path in (folder / "scans" / series).glob("*"):
            with suppress(InputError):
                if any(frame.series == series for frame in read_frames(path)):
                    yield path.relative_to(folder).as_posix()
    with suppress(InputError), reading(COHORT):
        if _is_table_of(rows, folder / COHORT):
            yield COHORT


def _is_table_of(rows: list[dict[str, Any]], path: Path) -> bool:
    """Whether the table holds the rows with some least number of readers, and has no cell that the user changed."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    fewest = min(len(row["ratings"].split()) for row in table)

    def cells(row: dict[str, Any], *ignored: str) -> tuple[object, ...]:
        # A repeated name gets a number in the table.
        texts = {name: "" if cell is None else str(as_text(cell)) for name, cell in row.items() if name not in ignored}
        return tuple((texts | {"name": re.sub(r"\.\d+$", "", texts["name"])}).items())

    # A series that was downloaded twice has two records, which differ in `image`.
    wanted = {cells(row, "image") for row in rows if len(row["ratings"].split()) >= fewest}
    return set(map(cells, table)) <= set(map(cells, rows)) and {cells(row, "image") for row in table} == wanted
