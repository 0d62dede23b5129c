"""Every way in which a request can name its scan. None of them falls back to another."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from cachetools import TTLCache, cached
from fastapi import HTTPException

from monai_nodule.console import one_line
from monai_nodule.errors import InputError
from monai_nodule.label.archive import Archive
from monai_nodule.label.cache import ScanCache
from monai_nodule.label.store import SCAN_ENDINGS, Entry, SessionStore, Upload, save_uploads
from monai_nodule.scans.fingerprint import fingerprint
from monai_nodule.scans.opening import open_scan
from monai_nodule.scans.scan import Scan

_STORE_BYTES = 16 * 2**30
_ARCHIVE_TRUSTED_SECONDS = 10  # a series may still be arriving in the archive, so it is asked again


class Sources:
    """Opens and caches the scans that requests name. `studies` is a folder, a DICOMweb address, or empty."""

    def __init__(self, studies: str, *, cache_bytes: int, lifetime: float) -> None:
        self.cache = ScanCache(cache_bytes)
        self.store = SessionStore(limit=_STORE_BYTES, lifetime=lifetime, on_removal=self.cache.forget)
        self._archive = Archive(studies) if studies.startswith(("http://", "https://")) else None
        self._root = Path(studies).resolve() if studies and not self._archive else None
        if self._archive:
            self._contents = cached(TTLCache(256, _ARCHIVE_TRUSTED_SECONDS), lock=threading.Lock())(
                self._archive.contents
            )

    def by_name(self, image: str, series: str | None) -> Scan:
        """Return a scan from the studies folder by its path there, or from the archive by its series' UID."""
        if self._archive:
            return replace(self._from_archive(self._archive, image), source=image)
        paths = find_studies(self._root, image) if self._root else []
        if not paths:
            raise HTTPException(404, "There is no such image in the server's studies folder.")
        if len(paths) > 1:
            raise InputError(
                f"Several scans go by that name: {', '.join(path.name for path in paths)}. Add the ending."
            )
        scan = self.cache.get((fingerprint(paths[0]), series), lambda: open_scan(paths[0], series=series))
        return replace(scan, source=image)

    def by_upload(self, uploads: Sequence[Upload]) -> Scan:
        """The scan is read into memory, and its files are gone before it is scored."""
        with self.store.scratch() as folder:
            path, digest = save_uploads(uploads, folder)
            return self.cache.get(digest, lambda: replace(open_scan(path).in_memory(), source="upload"))

    def by_session(self, session: str) -> Scan:
        """Return a session's scan."""
        entry = self.session(session)
        return self.cache.get(f"session {session}", lambda: replace(open_scan(entry.path), source="session"))

    def session(self, session: str) -> Entry:
        """Return a session's entry in the store, or answer 404."""
        if entry := self.store.find(f"session {session}"):
            return entry
        raise HTTPException(404, "The session is unknown or has expired. Send the scan again.")

    def start_session(self, uploads: Sequence[Upload], lifetime: float) -> str:
        """Opens the scan at once, so that a bad one is refused here and the first click is quick."""
        session = secrets.token_hex(16)
        with self.store.scratch() as folder:
            self.store.keep(f"session {session}", folder, save_uploads(uploads, folder)[0], lifetime)
        try:
            self.by_session(session)
        except BaseException:
            self.end_session(session)
            raise
        return session

    def end_session(self, session: str) -> None:
        """Delete a session's files, and drop its open scan."""
        self.store.remove(f"session {session}")

    def _from_archive(self, archive: Archive, series: str) -> Scan:
        study, instances = self._contents(series)
        key = f"series {study} {series} {hash(instances)}"
        with _download_lock(key):
            if not self.store.find(key):
                with self.store.scratch() as folder:
                    archive.download(study, series, instances, folder)
                    self.store.keep(key, folder, folder)
            entry = self.store.find(key)
        if entry is None:
            raise HTTPException(503, "The server has no room for the series just now. Try again.")
        return self.cache.get(key, lambda: open_scan(entry.path))

    def without_paths(self, message: str) -> str:
        """A client learns the cause, but not where the server keeps its files."""
        for root, name in ((self.store.root, "upload"), (self._root, "studies")):
            message = message.replace(str(root), name).replace(one_line(str(root)), name) if root else message
        return message

    @contextmanager
    def request(self) -> Iterator[None]:
        """Spans one request, whose scans count against the memory limit until it ends.

        Bad input reaches the client with its cause; MONAI Label would answer with a bare 500.
        """
        try:
            with self.cache.request():
                yield
        except InputError as error:
            raise HTTPException(422, self.without_paths(str(error))) from None
        except OSError as error:
            raise HTTPException(507, f"The server can't read or write its files: {error.strerror}.") from None


@cached(WeakValueDictionary(), lock=threading.Lock())
def _download_lock(key: str) -> threading.Semaphore:
    """Return the lock that all requests for one series share, for as long as any of them holds it."""
    return threading.Semaphore()


def find_studies(root: Path, image: str) -> list[Path]:
    """The scans that `image` can mean: a path below `root`, which as in MONAI Label may lack its ending."""
    try:
        paths = {(root / f"{image}{ending}").resolve() for ending in ("", *SCAN_ENDINGS)}
        found = sorted(path for path in paths if path.is_relative_to(root) and path.exists())
        # A scan often lies beside the zip file that it came from, and their common name means the scan.
        return [path for path in found if path.suffix != ".zip"] or found
    except (OSError, ValueError, RuntimeError):
        return []
