"""Times two ways of doing one job, in turns, and prints their ratio."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

HEADER = "| Job | Ours | Peer | Ratio (lowest to highest) |\n| --- | --- | --- | --- |"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(
    job: str, ours: Callable[[], object], peer: Callable[[], object], rounds: int, *, warm: bool = True
) -> None:
    """Medians. With `warm`, each runs once before it is timed."""
    if warm:
        ours(), peer()
    own, other = np.array([(seconds(ours), seconds(peer)) for _ in range(rounds)]).T
    ratios = other / own
    spread = f"{np.median(ratios):.1f}x ({ratios.min():.1f} to {ratios.max():.1f})"
    print(f"| {job} | {np.median(own):.3g} s | {np.median(other):.3g} s | {spread} |", flush=True)
