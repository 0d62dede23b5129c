"""Keeps scans open, so that further clicks cost no reading."""

from __future__ import annotations

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from monai_nodule.scans.scan import Scan

_BYTES_A_VOXEL = 4
_MOST_SCANS = 256


class KeyedLocks:
    """Lets one thread work on a key while those with other keys carry on."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()
        self._guard = threading.Lock()

    @contextmanager
    def holding(self, key: Hashable) -> Iterator[None]:
        with self._guard:
            lock = self._locks.setdefault(key, threading.Semaphore())
        with lock:
            yield


class ScanCache:
    """Drops the scans that were used longest ago once they could hold more than `limit` bytes.

    A key must change with the scan's content, and never be a name alone.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._scans: OrderedDict[Hashable, Scan] = OrderedDict()
        self._guard, self._opening = threading.Lock(), KeyedLocks()

    def get(self, key: Hashable, open_scan: Callable[[], Scan]) -> Scan:
        with self._opening.holding(key):
            scan = self._scans.get(key) or open_scan()
            with self._guard:
                self._scans[key] = scan
                self._scans.move_to_end(key)
                # The newest stays even if it is over the limit alone: it is in use.
                while len(self._scans) > _MOST_SCANS or (len(self._scans) > 1 and self.bytes > self._limit):
                    self._scans.popitem(last=False)
        return scan

    def forget(self, key: Hashable) -> None:
        with self._guard:
            self._scans.pop(key, None)

    @property
    def bytes(self) -> int:
        return sum(math.prod(scan.geometry.shape) * _BYTES_A_VOXEL for scan in self._scans.values())
