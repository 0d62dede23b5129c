"""A zoo's `index.json`. The archives lie beside it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from monai_nodule.errors import InputError, reading
from monai_nodule.files import write_json
from monai_nodule.scoring.bundles import NAME as BUNDLE_NAME

FORMAT_VERSION = 1
NAME = "index.json"
MAX_BUNDLE_BYTES = 2**32
_MAX_INDEX_BYTES = 2**24
_TIMEOUT_SECONDS = 60
_VERSION = re.compile(r"[0-9][0-9A-Za-z.+-]{0,63}")


@dataclass(frozen=True)
class Entry:
    """One version of a bundle in the index, with its archive's SHA-256 sum and size in bytes."""

    name: str
    version: str
    sha256: str
    bytes: int
    description: str

    def __post_init__(self) -> None:
        known = BUNDLE_NAME.fullmatch(self.name)
        if not (known and _VERSION.fullmatch(self.version) and 0 < self.bytes <= MAX_BUNDLE_BYTES):
            raise InputError(f"{self.name!r:.40} {self.version!r:.40} is no bundle of monai-nodule's, or is over 4 GB.")

    @property
    def archive(self) -> str:
        """The archive's file name."""
        return f"{self.name}_v{self.version}.zip"


def address_of(index: str) -> str:
    """An http(s) address or a path, of the index or of its folder, as the index's URL."""
    if urlsplit(index).scheme not in ("http", "https"):
        index = Path(index).absolute().as_uri()
    return index if urlsplit(index).path.endswith(".json") else f"{index.rstrip('/')}/{NAME}"


def open_address(url: str) -> IO[bytes]:
    """No cache on the way may answer with an old copy."""
    return urlopen(Request(url, headers={"Cache-Control": "no-cache"}), timeout=_TIMEOUT_SECONDS)


def read_index(index: str) -> list[Entry]:
    """In the order of packing, so a bundle's newest version comes last."""
    with reading(index), open_address(address_of(index)) as file:
        document = json.loads(file.read(_MAX_INDEX_BYTES))
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(f"{index} was written by a later monai-nodule. Upgrade to use it.")
        return [Entry(*(entry[field.name] for field in fields(Entry))) for entry in document["bundles"]]


def write_index(folder: Path, entries: Sequence[Entry]) -> None:
    """Write `index.json` into `folder`."""
    bundles = [asdict(entry) | {"archive": entry.archive} for entry in entries]
    write_json(folder / NAME, {"format_version": FORMAT_VERSION, "bundles": bundles})
