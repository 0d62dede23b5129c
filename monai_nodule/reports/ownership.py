"""Which files of an output folder a run may replace, and the swap of one result for the next.

A result's `scores.json` lists its files, and is the only record of them. It leaves the folder first and arrives
last, so it never stands beside another run's files. In between, both lists lie in the staging folder, where they
tell the next run what a kill has left behind.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monai_nodule.errors import InputError
from monai_nodule.files import is_plain_file, obstacle, read_json, remove_files

JSON, CSV, EMBEDDINGS = "scores.json", "scores.csv", "embeddings.csv"

_STAGING = ".unfinished-monai-nodule"
_REPLACED = "replaced.json"
_NUMBERED = re.compile(
    r"(outlines/\d+|saliency/\d+_\w+)\.nii\.gz|reports/\d+\.html|dicom/\d+/(seg|sr)\.dcm|embeddings\.csv"
)
_CSV_START = "\ufeffrow,name,".encode()


def check_replaceable(folder: Path, names: list[str], *, overwrite: bool) -> None:
    """Refuses to write the files `names` over a user's file, or over a whole result without `overwrite`."""
    earlier = _files_listed(folder / JSON, folder)
    replaceable = {folder / name for name in (*earlier, *_left_by_kills(folder))}
    for name in names:
        if (path := obstacle(folder, name)) and path not in replaceable:
            raise InputError(
                f"{path} is in the way, and no earlier result lists it, so it is never replaced. "
                "Move it, or choose another folder."
            )
    if earlier and not overwrite:
        raise InputError(f"{folder} already holds results. Choose another folder, or add --overwrite.")


@contextmanager
def staging(folder: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yields an empty folder to write a result into, which then takes the place of the one in `folder`.

    The caller holds the claim on `folder`.
    """
    _discard_unfinished(folder)
    (staged := folder / _STAGING).mkdir()
    try:
        yield staged
        names = _files_listed(staged / JSON, staged)
        check_replaceable(folder, names, overwrite=overwrite)
        earlier = _files_listed(folder / JSON, folder)
        # What takes room on the disk is done while the earlier result is still whole.
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if earlier:
            (folder / JSON).replace(staged / _REPLACED)
        for name in names[:-1]:
            (staged / name).replace(folder / name)
        remove_files(folder, set(earlier) - set(names))
        (staged / _REPLACED).unlink(missing_ok=True)
        (staged / JSON).replace(folder / JSON)
    finally:
        _discard_unfinished(folder)


def _listed(record: Path) -> list[str]:
    """The relative paths that a result's JSON lists, with its own last. Empty for any other file."""
    try:
        document = read_json(record) if is_plain_file(record.parent, record.name) else {}
        if "format_version" not in document or "score_meaning" not in document["model"]:
            return []
        names = [
            name
            for nodule in document["nodules"]
            for name in (
                nodule["outline"],
                nodule["report"],
                f"{nodule['dicom']}/seg.dcm",
                f"{nodule['dicom']}/sr.dcm",
                nodule.get("embeddings"),
                *nodule.get("saliency", {}).values(),
            )
        ]
        return [*dict.fromkeys(name for name in names if name and _NUMBERED.fullmatch(name)), CSV, JSON]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return []


def _files_listed(record: Path, folder: Path) -> list[str]:
    """Those of a record's files that lie in `folder`. The table is listed by no name, so its header must show it."""
    names = [name for name in _listed(record) if is_plain_file(folder, name)]
    if CSV in names:
        with (folder / CSV).open("rb") as file:
            if file.read(len(_CSV_START)) != _CSV_START:
                names.remove(CSV)
    return names


def _unfinished(folder: Path) -> list[Path]:
    """The staging folders of saves that never ended. Version 0.1.0 gave them eight random letters."""
    released = [path for path in folder.glob(".unfinished-????????") if _listed(path / JSON)]
    return [path for path in (folder / _STAGING, *released) if path.is_dir() and not path.is_symlink()]


def _left_by_kills(folder: Path) -> set[str]:
    """What unfinished saves had moved into the folder, or had yet to remove from it."""
    names: set[str] = set()
    for staged in _unfinished(folder):
        names.update(name for name in _files_listed(staged / JSON, folder) if not (staged / name).exists())
        names.update(_files_listed(staged / _REPLACED, folder))
    return names - {JSON, *_files_listed(folder / JSON, folder)}


def _discard_unfinished(folder: Path) -> None:
    remove_files(folder, _left_by_kills(folder))
    for staged in _unfinished(folder):
        # The list goes first, or a file that is missing here would count as moved.
        (staged / JSON).unlink(missing_ok=True)
        shutil.rmtree(staged)
