"""The files of a bundle, and how they are put into a folder that may also hold a user's."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from monai_nodule.errors import InputError
from monai_nodule.files import is_plain_file, obstacle, remove_files, write_bytes
from monai_nodule.scoring.bundles import METADATA

Record = set[tuple[str, str]]
"""What a pack or a fetch wrote: pairs of a path within the bundle and the SHA-256 sum of its content."""

# Results or logs that were written into a bundle's folder may name patients, so only these are packed.
PACKED = ("LICENSE", "configs/*.json", "docs/README.md", "docs/*.txt", "models/model.*", "models/*.json")


def read_archive(archive: zipfile.ZipFile) -> dict[str, bytes]:
    """An archive's files by their paths below its top folder."""
    return {
        member.filename.partition("/")[2]: archive.read(member) for member in archive.infolist() if not member.is_dir()
    }


def record_of(files: Mapping[str, bytes]) -> Record:
    """The record of files that are given by path and content."""
    return {(name, hashlib.sha256(content).hexdigest()) for name, content in files.items()}


def unchanged_files(root: Path, record: Record) -> set[str]:
    """The paths in `root` that still hold what `record` says."""
    names = {name for name, _ in record if is_plain_file(root, name)}
    return {name for name in names if record_of({name: (root / name).read_bytes()}) <= record}


def check_room(root: Path, names: Iterable[str], replaceable: Collection[str], cure: str) -> None:
    """Refuses if anything but a replaceable file stands in the way of one of `names`. `cure` ends the message."""
    for name in names:
        if name not in replaceable and (path := obstacle(root, name)):
            raise InputError(f"{path} is a file of your own, or one that you changed. {cure}")


def install(root: Path, files: Mapping[str, bytes], replaceable: Collection[str]) -> None:
    """Writes `files` into `root` in place of the `replaceable` ones, and touches nothing else.

    The metadata goes first and comes last, so a kill never leaves a mix of two versions that would load.
    """
    metadata = METADATA.as_posix()
    (root / metadata).unlink(missing_ok=True)
    remove_files(root, set(replaceable) - {metadata, *files})
    for name in sorted(files, key=metadata.__eq__):
        write_bytes(root / name, files[name])
