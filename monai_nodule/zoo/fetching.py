"""Fetches a bundle and checks it before anything in the user's folder changes."""

from __future__ import annotations

import hashlib
import re
import tempfile
import zipfile
from pathlib import Path
from urllib.parse import quote, urljoin

from monai_nodule.errors import InputError, reading
from monai_nodule.files import claim, is_plain_file, read_json, write_json
from monai_nodule.scoring.bundles import PREFIX, REQUIRES, Bundle
from monai_nodule.zoo.contents import PACKED, Record, check_room, install, read_archive, record_of, unchanged_files
from monai_nodule.zoo.index import MAX_BUNDLE_BYTES, Entry, address_of, open_address, read_index

_RECEIPT = ".fetched"
_CHUNK = 2**20
# Scoring reads these wherever they exist, so those of another bundle can't stay beside the fetched weights.
_FITTED = (
    "models/calibration.json",
    "models/combination.json",
    "models/export.json",
    "models/gate.json",
    "models/model.onnx",
    "models/size_alone.json",
    "docs/trained_on.txt",
)


def fetch(index: str, name: str, out: Path, *, version: str | None = None, overwrite: bool = False) -> Entry:
    """Puts a bundle into `out`, by default in the version that was packed last.

    It replaces the files that were fetched and not changed since. With `overwrite`, it also replaces the files of
    a bundle that the user trained or changed. Whatever else lies in the bundle's folder, such as `.git`, stays.
    """
    entries = read_index(index)
    name = f"{PREFIX}{name.removeprefix(PREFIX)}"
    matches = [entry for entry in entries if entry.name == name and version in (None, entry.version)]
    if not matches:
        held = ", ".join(f"{entry.name} {entry.version}" for entry in entries) or "nothing"
        raise InputError(f"{index} has no {' '.join(filter(None, (name, version)))}. It has {held}.")
    entry, target = matches[-1], out / name
    with tempfile.TemporaryDirectory() as folder:
        _download(urljoin(address_of(index), quote(entry.archive)), entry, path := Path(folder, "archive.zip"))
        files = _unpack(path, entry, Path(folder))
    with claim(target):
        record = _read_receipt(target)
        replaceable, needed = unchanged_files(target, record), [*files, *_matching(target, _FITTED)]
        asked_for = {name for name in needed if is_plain_file(target, name)}
        check_room(target, needed, asked_for, "Move it, or choose another folder.")
        if not overwrite:
            check_room(target, needed, replaceable, "Choose another folder, or add --overwrite.")
        # While both versions' files lie there, the receipt lists both.
        write_json(target / _RECEIPT, sorted(record | record_of(files)))
        install(target, files, replaceable | asked_for)
        write_json(target / _RECEIPT, sorted(record_of(files)))
    return entry


def _download(url: str, entry: Entry, path: Path) -> None:
    digest = hashlib.sha256()
    with reading(url), open_address(url) as source, path.open("wb") as file:
        while file.tell() <= entry.bytes and (chunk := source.read(_CHUNK)):
            digest.update(chunk)
            file.write(chunk)
    if digest.hexdigest() != entry.sha256:
        raise InputError(f"{entry.archive} doesn't match the index's SHA-256 sum, so it was discarded. Try again.")


def _unpack(path: Path, entry: Entry, folder: Path) -> dict[str, bytes]:
    with reading(entry.archive), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_BUNDLE_BYTES:
            raise InputError(f"{entry.archive} unpacks to more than the limit of {MAX_BUNDLE_BYTES // 2**30} GB.")
        if not all(member.filename.startswith(f"{entry.name}/") and ".." not in member.filename for member in members):
            raise InputError(f"{entry.archive} holds files outside its folder {entry.name}.")
        files = read_archive(archive)
        if any(Path(name).anchor or {".git", _RECEIPT} & set(Path(name.lower()).parts) for name in files):
            raise InputError(f"{entry.archive} holds files that are no part of a bundle.")
        archive.extractall(folder)
    bundle = Bundle.read(folder / entry.name)
    if (bundle.metadata["name"], bundle.metadata["version"]) != (entry.name, entry.version):
        raise InputError(f"{entry.archive} holds another bundle than the index says.")
    return files


def _matching(root: Path, patterns: tuple[str, ...]) -> list[str]:
    """The relative paths that match, in a bundle and in those that it carries with it."""
    paths = (path for below in ("", f"{REQUIRES}/*/") for pattern in patterns for path in root.glob(below + pattern))
    return [path.relative_to(root).as_posix() for path in sorted(paths) if path.is_file()]


def _read_receipt(root: Path) -> Record:
    """What the last fetch wrote. Version 0.1.0 kept one sum over all of it, which vouches for all or nothing."""
    if not (root / _RECEIPT).exists():
        return set()
    with reading(root / _RECEIPT):
        if not re.fullmatch(rb"[0-9a-f]{64}", content := (root / _RECEIPT).read_bytes()):
            return {(str(name), str(digest)) for name, digest in read_json(root / _RECEIPT)}
        files = {name: (root / name).read_bytes() for name in _matching(root, PACKED)}
        digest = hashlib.sha256(b"".join(bytes(Path(name)) + files[name] for name in files))
        return record_of(files) if digest.hexdigest() == content.decode() else set()
