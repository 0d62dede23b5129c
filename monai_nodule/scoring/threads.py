"""Shares a CPU's cores: among one nodule's networks, or, which wastes far less, among several nodules."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from monai_nodule.scoring.forking import no_fork

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MOST_THREADS = 4  # more only get in each other's way on networks this small
_current = threading.local()


def threads() -> int:
    """How many the calling thread may keep busy."""
    if getattr(_current, "one_of_several", False):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return (int(stated) if stated.isdigit() else 0) or min(cores, _MOST_THREADS)


class _QuietBlas:
    """Holds NumPy's matrix products to one thread while anyone is inside, and then lets them go again.

    Ours are too small to gain from more, and idle BLAS threads spin on the cores that the networks need.
    """

    def __init__(self) -> None:
        self._inside = 0

    @cached_property
    def _pools(self) -> Any:
        blas = ThreadpoolController().select(user_api="blas")
        return blas.select(
            filepath=[pool["filepath"] for pool in blas.info() if "torch" not in Path(pool["filepath"]).parent.name]
        )

    def __enter__(self) -> None:
        with no_fork:
            self._inside += 1
            if self._inside == 1:
                self._limits = self._pools.limit(limits=1)

    def __exit__(self, *_: object) -> None:
        with no_fork:
            self._inside -= 1
            if not self._inside:
                self._limits.restore_original_limits()


quiet_blas = _QuietBlas()


def map_in_threads(work: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """In order. Only one item more than there are threads is held, because each may hold a scan."""
    items, count = iter(items), threads()
    first = deque(islice(items, 2))
    alone = len(first) < 2 or count == 1
    items = chain((first.popleft() for _ in range(len(first))), items)
    if alone:
        yield from map(work, items)
        return
    waiting: deque[Future[Answer]] = deque()
    with ThreadPoolExecutor(count, initializer=lambda: setattr(_current, "one_of_several", True)) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > count:
                yield waiting.popleft().result()
        yield from (answer.result() for answer in waiting)
