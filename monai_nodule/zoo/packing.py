"""Writes each bundle, with those that it runs, as an archive and as a folder for a hub."""

from __future__ import annotations

import hashlib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from monai_nodule.errors import InputError, reading
from monai_nodule.files import claim, write_bytes
from monai_nodule.scoring.bundles import PREFIX, REQUIRES, Bundle, bundles_in
from monai_nodule.zoo import index
from monai_nodule.zoo.contents import PACKED, Record, check_room, install, read_archive, record_of, unchanged_files
from monai_nodule.zoo.index import Entry

_CURE = "Move it, or pack into another folder."


def pack(source: Path | None, out: Path) -> list[Entry]:
    """Adds to the index that `out` holds. A version that is there never gets other contents.

    In `hub/`, only files that are as one of the index's archives holds them are replaced.
    """
    archives = dict(_archive(bundle) for bundle in bundles_in(source))
    with claim(out):
        entries = index.read_index(str(out)) if (out / index.NAME).exists() else []
        folders = []
        for entry, content in archives.items():
            _check_version(entry, entries, out)
            root, files = out / "hub" / entry.name, read_archive(zipfile.ZipFile(io.BytesIO(content)))
            replaceable = unchanged_files(root, record_of(files) | _packed_before(entry.name, entries, out))
            check_room(root, files, replaceable, _CURE)
            folders.append((root, files, replaceable))
        # The archives and the index come first, as they are the record of what hub/ holds.
        for entry, content in archives.items():
            write_bytes(out / entry.archive, content)
        index.write_index(out, [*(entry for entry in entries if entry not in archives), *archives])
        for folder in folders:
            install(*folder)
    return list(archives)


def _check_version(entry: Entry, entries: list[Entry], out: Path) -> None:
    if any(other.archive == entry.archive and other.sha256 != entry.sha256 for other in entries):
        raise InputError(f"{out} has another {entry.archive}. Raise the version in the bundle's configs/metadata.json.")
    if entry not in entries:
        check_room(out, [entry.archive], unchanged_files(out, {(entry.archive, entry.sha256)}), _CURE)


def _packed_before(name: str, entries: list[Entry], out: Path) -> Record:
    """The files of each version of a bundle whose archive lies in `out` as the index describes it."""
    record: Record = set()
    for file in unchanged_files(out, {(entry.archive, entry.sha256) for entry in entries if entry.name == name}):
        with reading(out / file), zipfile.ZipFile(out / file) as archive:
            record |= record_of(read_archive(archive))
    return record


def _archive(bundle: Bundle) -> tuple[Entry, bytes]:
    """The same files always give the same bytes."""
    name, buffer = f"{PREFIX}{bundle.model}", io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for inner, path in _files(bundle):
            member = zipfile.ZipInfo(f"{name}/{inner}")
            member.create_system, member.external_attr = 3, 0o644 << 16
            archive.writestr(member, path.read_bytes(), zipfile.ZIP_DEFLATED)
    content, about = buffer.getvalue(), f"{bundle.metadata['description']} {bundle.metadata['data_source']}."
    return Entry(name, bundle.metadata["version"], hashlib.sha256(content).hexdigest(), len(content), about), content


def _files(bundle: Bundle) -> Iterator[tuple[str, Path]]:
    for part in bundle.with_dependencies().values():
        if not (part.root / "models" / "model.pt").exists():
            raise InputError(f"{part.root} has no weights. Finish its training first.")
        folder = "" if part is bundle else f"{REQUIRES}/{PREFIX}{part.model}/"
        for path in sorted(path for pattern in PACKED for path in part.root.glob(pattern)):
            yield f"{folder}{path.relative_to(part.root).as_posix()}", path
