"""Keeps a cohort's answers as they come, so that a run that is killed resumes."""

from __future__ import annotations

import hashlib
import json
import os
import re
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

from monai_nodule import ranks
from monai_nodule.files import PROGRESS, claim, is_plain_file
from monai_nodule.scoring.mask import Mask
from monai_nodule.scoring.nodule import Nodule
from monai_nodule.scoring.saliency import Saliency

_NAME = re.compile(r"[0-9a-f]{16}\.jsonl")
_KEY_BYTES = 66
_START = re.compile(rb'(\[("[0-9a-f]*)?)?')  # a kill can cut even the first key short


def journal_files(folder: Path) -> list[str]:
    """The journals in an output folder, as relative paths. They are known by their names and first keys."""
    names = []
    for path in folder.glob(f"{PROGRESS}/*.jsonl"):
        if _NAME.fullmatch(path.name) and is_plain_file(folder, name := f"{PROGRESS}/{path.name}"):
            with path.open("rb") as file:
                if _START.fullmatch(file.read(_KEY_BYTES)):
                    names.append(name)
    return names


class Journal:
    """A line of JSON for each nodule, in a file for each process. With no folder, it keeps nothing.

    A key is made of all that the answer depends on, so a changed scan, point or model is scored again.
    No other run can write into the folder until the journal is dropped, or its `with` block ends. Under
    `torchrun`, the first rank holds the folder for all.
    """

    def __init__(self, folder: Path | None) -> None:
        held = ExitStack()
        self._release = weakref.finalize(self, held.close)
        if folder and not ranks.rank():
            held.enter_context(claim(folder))
        self._path = folder and folder / PROGRESS / f"{os.urandom(8).hex()}.jsonl"
        self._kept = dict(self._read(folder)) if folder else {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    @staticmethod
    def key(*parts: object) -> str:
        """Return a hash of all that an answer depends on."""
        return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()

    def take(self, key: str) -> Nodule | None:
        """Return the answer that an earlier run kept under `key`, once."""
        return self._kept.pop(key, None)

    def add(self, key: str, nodule: Nodule) -> None:
        """What couldn't be read may be there next time."""
        if self._path and nodule.status != "unreadable":
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                mask = nodule.mask and nodule.mask.to_dict()
                saliency = nodule.saliency_map and asdict(nodule.saliency_map)
                print(json.dumps([key, nodule.to_dict(), mask, nodule.features, saliency]), file=file)

    @staticmethod
    def _read(folder: Path) -> Iterator[tuple[str, Nodule]]:
        for name in journal_files(folder):
            with (folder / name).open("rb") as file:
                for line in file:
                    # A kill leaves half a line, and another version's lines have other keys.
                    with suppress(ValueError, TypeError, KeyError):
                        key, values, mask, features, saliency = json.loads(line)
                        nodule = replace(
                            Nodule.from_dict(values), mask=mask and Mask.from_dict(mask), features=features
                        )
                        yield key, replace(nodule, saliency_map=saliency and Saliency.from_dict(saliency))
