"""Lets a run replace or delete only the files that a run recorded as its own."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from monai_nodule.errors import InputError, reading
from monai_nodule.files import claim, is_plain_file, obstacle, read_json, remove_files, replacing, write_json

RECORDS = ".written"
# Its presence says that a network is trained.
_WRITTEN_LAST = "model.onnx"


def file_digest(path: Path) -> str:
    """Return the SHA-256 sum of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class OwnedFiles:
    """The files of one product in `folder`, such as a bundle or a study's report.

    Their record, `folder/.written/<name>.json`, holds their sums, so a file that the user edited is the user's.
    Paths are relative to `folder`, with forward slashes.
    """

    folder: Path
    name: str

    @property
    def record(self) -> Path:
        """The file that lists them."""
        return self.folder / RECORDS / f"{self.name}.json"

    def is_foreign(self, path: str) -> bool:
        """Return whether something lies at `path`, or in the way to it, that is not as a run left it."""
        sums = self._sums().get(path, [])
        as_left = sums and is_plain_file(self.folder, path) and file_digest(self.folder / path) in sums
        return bool(obstacle(self.folder, path)) and not as_left

    def check(self, paths: Iterable[str]) -> None:
        """Refuse if writing any of `paths` would replace a file of the user's."""
        for path in filter(self.is_foreign, paths):
            raise InputError(
                f"{self.folder / path} would be replaced, but it is not as an earlier run left it. "
                "Move it away, or choose another folder."
            )

    def adopt(self, paths: Iterable[str]) -> None:
        """Record those of `paths` that exist, if there is no record yet: version 0.1.0 kept none."""
        if not self.record.exists():
            self._note({path: [file_digest(self.folder / path)] for path in paths if (self.folder / path).is_file()})

    def updating(self) -> AbstractContextManager[Path]:
        """Yield an empty stand-in for `folder`. When the block ends well, its files go into place."""
        return self._staging(prune=False)

    def replacing(self) -> AbstractContextManager[Path]:
        """As `updating`, and the recorded files that the block didn't write again are deleted."""
        return self._staging(prune=True)

    def remove(self) -> None:
        """Delete the recorded files, and the folders that this leaves empty."""
        with self.replacing():
            pass

    @contextmanager
    def _staging(self, *, prune: bool) -> Iterator[Path]:
        with TemporaryDirectory(prefix="monai-nodule-") as name:
            yield (stage := Path(name))
            with claim(self.record.with_suffix("")):
                self._publish(stage, prune=prune)

    def _publish(self, stage: Path, *, prune: bool) -> None:
        staged = {path.relative_to(stage).as_posix(): file_digest(path) for path in stage.rglob("*") if path.is_file()}
        new = {path: digest for path, digest in staged.items() if not self._holds(path, digest)}
        self.check(new)
        before = self._sums()
        stale = [path for path in before if prune and path not in staged]
        # Whenever a kill comes, each file is the old one or the new one, and both are on record.
        self._note(before | {path: [*before.get(path, []), digest] for path, digest in new.items()})
        left = [path for path in stale if is_plain_file(self.folder, path) and not self.is_foreign(path)]
        remove_files(self.folder, sorted(left, key=lambda path: not path.endswith(_WRITTEN_LAST)))
        for path in sorted(new, key=lambda path: path.endswith(_WRITTEN_LAST)):
            with replacing(self.folder / path) as scratch:
                shutil.copyfile(stage / path, scratch)
        kept = {path: sums for path, sums in before.items() if path not in stale}
        self._note(kept | {path: [digest] for path, digest in new.items()})

    def _holds(self, path: str, digest: str) -> bool:
        return (self.folder / path).is_file() and file_digest(self.folder / path) == digest

    def _sums(self) -> dict[str, Any]:
        with reading(self.record):
            return dict(read_json(self.record)["sha256"]) if self.record.exists() else {}

    def _note(self, sums: dict[str, list[str]]) -> None:
        write_json(self.record, {"format_version": 1, "sha256": sums})
