"""Keeps scans open, so that further clicks cost no reading."""

from __future__ import annotations

import math
import threading
import traceback
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from monai_nodule.scans.scan import Scan

_BYTES_A_VOXEL = 4
_MOST_SCANS = 256

Entry = tuple[Hashable, Scan]


class ScanCache:
    """Holds open scans within `limit` bytes, counting those that requests are still using.

    A scan's size is unknown until it is open, so requests take turns to open one. A request whose scans don't fit
    beside those in use keeps the turn until it ends. So the limit is passed by one request's scans at most, and
    that request never waits for another.

    A key must change with the scan's content, and never be a name alone.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._scans: OrderedDict[Hashable, Scan] = OrderedDict()
        self._in_use: dict[int, set[Entry]] = {}  # by the request's thread
        self._guard, self._turn = threading.Lock(), threading.Lock()
        self._has_turn: int | None = None

    @contextmanager
    def request(self) -> Iterator[None]:
        """The scans that this thread gets within the block count as in use until the outermost block ends."""
        thread = threading.get_ident()
        if thread in self._in_use:
            yield
            return
        with self._guard:
            self._in_use[thread] = set()
        try:
            yield
        except Exception as error:
            _forget_locals(error)
            raise
        finally:
            with self._guard:
                del self._in_use[thread]
                self._evict(spared=1)
                self._end_turn(thread)

    def get(self, key: Hashable, open_scan: Callable[[], Scan]) -> Scan:
        """Return the scan that is kept under `key`, or else open it. Waits while there is no room."""
        thread = threading.get_ident()
        with self.request():
            with self._guard:
                if key in self._scans and self._fits({(key, self._scans[key])}, without=self._has_turn):
                    return self._use(key, self._scans[key], thread)
            if self._has_turn != thread:
                self._turn.acquire()
                self._has_turn = thread
            with self._guard:
                if (scan := self._scans.get(key)) is None:
                    self._evict(spared=0)
            scan = scan or open_scan()
            with self._guard:
                self._use(key, scan, thread)
                if self._fits(set()):
                    self._end_turn(thread)
            return scan

    def forget(self, key: Hashable) -> None:
        """Drops a scan. A request that is using it can finish."""
        with self._guard:
            self._scans.pop(key, None)

    def _use(self, key: Hashable, scan: Scan, thread: int) -> Scan:
        self._scans[key] = scan
        self._scans.move_to_end(key)
        self._in_use[thread].add((key, scan))
        self._evict(spared=1)
        return scan

    def _fits(self, entries: set[Entry], without: int | None = None) -> bool:
        """Whether `entries` fit beside those that are in use, other than by the thread `without`."""
        entries = entries.union(*(used for thread, used in self._in_use.items() if thread != without))
        return sum(math.prod(scan.geometry.shape) * _BYTES_A_VOXEL for _, scan in entries) <= self._limit

    def _evict(self, spared: int) -> None:
        """Drops idle scans, the oldest first, until all fit. The `spared` newest stay for the next click."""
        for key in list(self._scans)[: len(self._scans) - spared]:
            if len(self._scans) <= _MOST_SCANS and self._fits(set(self._scans.items())):
                return
            if not any((key, self._scans[key]) in used for used in self._in_use.values()):
                del self._scans[key]

    def _end_turn(self, thread: int) -> None:
        if self._has_turn == thread:
            self._has_turn = None
            self._turn.release()


def _forget_locals(error: BaseException | None) -> None:
    """A traceback holds its frames' variables, and so a refused scan's voxels, until a garbage collection."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
