"""The processes that `torchrun` starts. Without it there is one, and torch isn't imported."""

from __future__ import annotations

import os
from datetime import timedelta
from typing import Any

_PATIENCE = timedelta(days=1)  # one rank's share of a cohort can take far longer than another's


def rank() -> int:
    """Return this process's number among all, from 0."""
    return int(os.environ.get("RANK", 0)) if world_size() > 1 else 0


def local_rank() -> int:
    """The rank's number on its own machine, and so its GPU."""
    return int(os.environ.get("LOCAL_RANK", 0))


def world_size() -> int:
    """Return the number of processes."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "MASTER_ADDR" in os.environ else 1


def join(job: str, backend: str = "gloo") -> None:
    """`job` keeps apart the jobs that one launch runs in turn, which all meet at the launcher's store."""
    import torch.distributed as dist

    if world_size() > 1 and not dist.is_initialized():
        store, _, _ = next(dist.rendezvous("env://", timeout=_PATIENCE))  # type: ignore[attr-defined]
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", 0)
        store = dist.PrefixStore(f"{job} {attempt}", store)  # type: ignore[attr-defined]
        dist.init_process_group(backend, store=store, rank=rank(), world_size=world_size(), timeout=_PATIENCE)


def leave() -> None:
    """Wait for every rank, and close the process group if there is one."""
    import torch.distributed as dist

    if world_size() > 1 and dist.is_initialized():
        dist.barrier()
        dist.destroy_process_group()


def gathered(job: str, share: Any) -> list[Any]:
    """Waits for every rank. The first gets all of their shares, and the others none."""
    if world_size() == 1:
        return [share]
    import torch.distributed as dist

    shares: list[Any] = [] if rank() else [None] * world_size()
    join(job)
    dist.gather_object(share, shares or None)
    leave()
    return shares
