"""Writes into users' folders: each file whole or not at all, one run at a time, and never through a link."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from monai_nodule.errors import InputError

PROGRESS = ".progress"

_LOCK = f"{PROGRESS}/monai-nodule.lock"
_locks: WeakValueDictionary[tuple[int, int, Path], Any] = WeakValueDictionary()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, document: Any) -> None:
    """Write indented UTF-8 JSON, whole or not at all. NaN is refused."""
    # A file's name that isn't UTF-8 comes out as JSON's own escapes.
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        json.dump(document, file, indent=2, ensure_ascii=False, allow_nan=False)
        file.write("\n")


def read_json(path: Path) -> Any:
    """Return the document in a JSON file."""
    return json.loads(path.read_bytes())


def is_plain_file(root: Path, name: str) -> bool:
    """Whether `name` is the relative path of a regular file within `root`, with no link on the way.

    No run writes anything else, whatever a record of its files may say.
    """
    path = Path(name)
    inside = not path.anchor and ".." not in path.parts
    return inside and obstacle(root, name) == root / path and (root / path).is_file() and not (root / path).is_symlink()


def obstacle(root: Path, name: str) -> Path | None:
    """What stands in the way of a new file `name` in `root`: anything at that path, or a link or file above it."""
    for parent in reversed(Path(name).parents[:-1]):
        if os.path.lexists(path := root / parent) and (path.is_symlink() or not path.is_dir()):
            return path
    return root / name if os.path.lexists(root / name) else None


def remove_files(root: Path, names: Iterable[str]) -> None:
    """Deletes files by their relative paths, and the folders below `root` that this leaves empty."""
    for name in names:
        (root / name).unlink()
        _remove_empty(root / parent for parent in Path(name).parents[:-1])


def _remove_empty(folders: Iterable[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keeps other processes and threads from writing into `folder`, and refuses at once if one of them is.

    A thread may claim a folder again while it holds it. The system frees the claim of a run that is killed.
    """
    from filelock import FileLock, Timeout

    folder = folder.resolve()
    if (folder / PROGRESS).is_symlink() or (folder / PROGRESS).is_file():
        raise InputError(f"{folder / PROGRESS} is in the way of a run's progress. Move it, or choose another folder.")
    made = list(takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    existing = made[-1].parent if made else folder
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Can't write results into {folder}: {existing} is not a folder that can be written to.")
    holder = os.getpid(), threading.get_ident(), folder
    lock = _locks.setdefault(holder, FileLock(folder / _LOCK, timeout=0, thread_local=False))
    try:
        (folder / PROGRESS).mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except (Timeout, FileNotFoundError, FileExistsError):  # the last two: the other run is just tidying up
        raise InputError(f"Another run is writing into {folder}. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        # A forked child that ends must leave its parent's claim alone.
        if os.getpid() == holder[0]:
            # Unlinked while it is held, so that whoever has it open finds it gone. Windows removes it on release.
            if lock.lock_counter == 1:
                with suppress(OSError):
                    (folder / _LOCK).unlink()
            lock.release()
            _remove_empty([folder / PROGRESS, *made])
