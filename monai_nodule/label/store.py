"""The server's private folder, for scans that clients sent or an archive gave. Everything in it expires."""

from __future__ import annotations

import atexit
import hashlib
import re
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from monai_nodule.errors import InputError
from monai_nodule.scans.opening import ITK_ENDINGS, NIFTI_ENDINGS, NRRD_ENDINGS

_PREFIX = "monai-nodule-server-"
_SWEEP_SECONDS = 30
_SETTLING_SECONDS = 60

Upload = tuple[str, BinaryIO]

SCAN_ENDINGS = (*NIFTI_ENDINGS, *ITK_ENDINGS, ".zip")

_CHUNK = 2**20
_NRRD_ELSEWHERE = re.compile(rb"data\s*file\s*:", re.IGNORECASE)
_META_DATA = re.compile(rb"ElementDataFile([^\n]*)")
_META_HERE = re.compile(rb" *= *LOCAL\s*", re.IGNORECASE)


@dataclass
class Entry:
    """A stored scan: its `path` within `folder`, its size in bytes, and its lifetime and last use in seconds."""

    folder: Path
    path: Path
    size: int
    lifetime: float
    used: float


class SessionStore:
    """Holds up to `limit` bytes, each entry for `lifetime` seconds after its last use, and nothing after exit."""

    def __init__(self, *, limit: int, lifetime: float, on_removal: Callable[[str], None]) -> None:
        _remove_orphans()
        self.root = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._owner = FileLock(self.root / "owner.lock", thread_local=False)
        self._owner.acquire()
        self._limit, self.lifetime, self._on_removal = limit, lifetime, on_removal
        self._entries: dict[str, Entry] = {}
        self._guard, self._closed = threading.RLock(), threading.Event()
        atexit.register(self.close)
        threading.Thread(target=self._sweep, daemon=True).start()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that is gone after the block, unless it was given to `keep`."""
        folder = Path(tempfile.mkdtemp(dir=self.root))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def keep(self, key: str, scratch: Path, path: Path, lifetime: float = 0) -> None:
        """Takes over a scratch folder that is complete; `path` is the scan in it."""
        size = sum(file.stat().st_size for file in scratch.iterdir())
        folder = scratch.rename(self.root / secrets.token_hex(16))
        lifetime = min(lifetime, self.lifetime) if lifetime > 0 else self.lifetime
        with self._guard:
            self.remove(key)
            while self._entries and size + sum(entry.size for entry in self._entries.values()) > self._limit:
                self.remove(min(self._entries, key=lambda other: self._entries[other].used))
            self._entries[key] = Entry(folder, folder / path.relative_to(scratch), size, lifetime, time.monotonic())

    def find(self, key: str) -> Entry | None:
        """Return the entry and restart its lifetime; None if it is unknown or has expired."""
        with self._guard:
            self._remove_expired()
            if entry := self._entries.get(key):
                entry.used = time.monotonic()
            return entry

    def remove(self, key: str) -> None:
        """Delete an entry and its files, if there is one."""
        with self._guard:
            if entry := self._entries.pop(key, None):
                self._on_removal(key)
                shutil.rmtree(entry.folder, ignore_errors=True)

    def close(self) -> None:
        """Delete the whole folder."""
        self._closed.set()
        self._owner.release()
        shutil.rmtree(self.root, ignore_errors=True)

    def _remove_expired(self) -> None:
        with self._guard:
            for key, entry in list(self._entries.items()):
                if time.monotonic() - entry.used > entry.lifetime:
                    self.remove(key)

    def _sweep(self) -> None:
        while not self._closed.wait(min(_SWEEP_SECONDS, self.lifetime)):
            self._remove_expired()


def _remove_orphans() -> None:
    """Removes the folders of servers that were killed; a live one holds its lock."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        try:
            if (folder / "owner.lock").exists() or time.time() - folder.stat().st_mtime > _SETTLING_SECONDS:
                FileLock(folder / "owner.lock", timeout=0).acquire().lock.release()
                shutil.rmtree(folder, ignore_errors=True)
        except (Timeout, OSError):
            continue


def save_uploads(uploads: Sequence[Upload], folder: Path) -> tuple[Path, str]:
    """Saves one volume or zip file, or the files of a DICOM series. Returns what to open, and the content's digest."""
    digest, path = hashlib.sha256(), folder
    for number, (name, stream) in enumerate(uploads):
        ending = next((ending for ending in SCAN_ENDINGS if name.lower().endswith(ending)), "")
        if ending and len(uploads) > 1:
            raise InputError("Send one .nii, .nii.gz, .nrrd, .mha or .zip file, or the files of one DICOM series.")
        target = folder / f"upload{number or ''}{ending}"
        with target.open("wb") as file:
            chunk = stream.read(_CHUNK)
            if ending in ITK_ENDINGS:
                _check_self_contained(chunk, ending)
            while chunk:
                digest.update(chunk)
                file.write(chunk)
                chunk = stream.read(_CHUNK)
        digest.update(f"{target.name} {target.stat().st_size}".encode())
        path = target if len(uploads) == 1 else folder
    return path, digest.hexdigest()


def _check_self_contained(head: bytes, ending: str) -> None:
    """These headers can name any other file as their voxels, which an upload must not."""
    if ending in NRRD_ENDINGS:
        contained = bool(re.search(rb"\n\r?\n", head)) and not _NRRD_ELSEWHERE.search(head)
    else:
        contained = bool(lines := _META_DATA.findall(head)) and all(_META_HERE.fullmatch(line) for line in lines)
    if not contained:
        raise InputError("The upload doesn't hold its own voxels. Send one whole .nii, .nii.gz, .nrrd or .mha file.")
