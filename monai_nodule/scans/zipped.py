"""The files of a zipped DICOM folder, read from the archive itself: nothing is unpacked to disk."""

from __future__ import annotations

import io
import os
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO
from zipfile import ZipFile, ZipInfo

from monai_nodule.errors import InputError
from monai_nodule.scans.limits import MAX_BYTES, MAX_FILES
from monai_nodule.scans.stamp import Stamp

_ENCRYPTED = 1  # a bit of a member's flags


class _Archive:
    """Gives the open archive. Each process opens it anew, or a fork would share its parent's position in the file."""

    def __init__(self, path: Path) -> None:
        self._path, self._by_process = path, lru_cache(1)(lambda _: ZipFile(path))

    def __call__(self) -> ZipFile:
        return self._by_process(os.getpid())

    def __reduce__(self) -> tuple[Any, ...]:
        return _Archive, (self._path,)


class ZipMember(Stamp):
    """A file in a zip archive. `path` is the archive's."""

    def __init__(self, path: Path, member: ZipInfo, archive: _Archive) -> None:
        super().__init__(path)
        self._member, self._archive = member, archive

    def __str__(self) -> str:
        return f"{self.path}/{self._member.filename}"

    def open(self) -> BinaryIO:
        """Opens the member for reading, unless the archive has changed."""
        self.check()
        stream: Any = self._archive().open(self._member)
        # pydicom steps back often, and each step out of the buffer unpacks the member from its start.
        return io.BufferedReader(stream)


def zip_members(path: Path) -> list[Stamp]:
    """The archive's files, by name and without hidden ones. The archive stays open for as long as they live."""
    whole = path.absolute()
    archive = _Archive(whole)
    members = [
        member
        for member in sorted(archive().infolist(), key=lambda member: member.filename)
        if not member.is_dir() and not any(_is_hidden(part) for part in PurePosixPath(member.filename).parts)
    ]
    if len(members) > MAX_FILES:
        raise InputError(f"{path} holds more files than the limit of {MAX_FILES:,}. Zip one series.")
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES // 2**30} GB. Zip one series.")
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise InputError(f"{path} is protected by a password. Unpack it, and name the folder.")
    return [ZipMember(whole, member, archive) for member in members]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") and name != ".."
