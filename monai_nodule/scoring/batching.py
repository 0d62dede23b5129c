"""Joins the network calls of several nodules into batches, which is what makes a GPU worth having.

A nodule takes as many predictions as it needs, so each is scored by the usual code in a thread of its own, and
the threads meet at the networks.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np

from monai_nodule.arrays import Floats, Network

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_Call = tuple[tuple[Floats, ...], Future[list[Floats]]]

BATCH = 8
_current = threading.local()


def batchable(network: Network) -> Network:
    """Within `map_batched`, a call waits for those of the other items; elsewhere it runs at once."""

    def run(*inputs: Floats) -> list[Floats]:
        meeting: _Meeting | None = getattr(_current, "meeting", None)
        return meeting.call(network, inputs) if meeting else network(*inputs)

    return run


def map_in_batches(work: Callable[[Item], Answer], items: Iterator[Item]) -> Iterator[Answer]:
    """Yield `work` of each item in order, joining the network calls of `BATCH` items at a time."""
    while batch := list(islice(items, BATCH)):
        yield from map_batched(work, batch)


def map_batched(work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """Return `work` of each item, run in a thread each so that their network calls form batches."""
    if len(items) == 1:
        return [work(items[0])]
    meeting = _Meeting(len(items))

    def attend(item: Item) -> Answer:
        _current.meeting = meeting
        try:
            return work(item)
        finally:
            meeting.leave()

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(attend, items))


class _Meeting:
    """Whichever thread is the last to call or to leave runs the waiting calls."""

    def __init__(self, count: int) -> None:
        self._busy = count
        self._waiting: dict[Network, list[_Call]] = defaultdict(list)
        self._lock = threading.Lock()

    def call(self, network: Network, inputs: tuple[Floats, ...]) -> list[Floats]:
        answer: Future[list[Floats]] = Future()
        with self._lock:
            self._waiting[network].append((inputs, answer))
        self.leave()
        return answer.result()

    def leave(self) -> None:
        with self._lock:
            self._busy -= 1
            if self._busy:
                return
            waiting, self._waiting = self._waiting, defaultdict(list)
            self._busy = sum(map(len, waiting.values()))
        for network, calls in waiting.items():
            _run(network, calls)


def _run(network: Network, calls: list[_Call]) -> None:
    try:
        outputs = network(*map(np.concatenate, zip(*(inputs for inputs, _ in calls), strict=True)))
    except Exception as error:
        for _, answer in calls:
            answer.set_exception(error)
        return
    start = 0
    for inputs, answer in calls:
        answer.set_result([output[start : start + len(inputs[0])] for output in outputs])
        start += len(inputs[0])
