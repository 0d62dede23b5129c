"""A bundle's training on one device or, under `torchrun`, on several."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count
from typing import Any

import torch
from monai.data.dataloader import DataLoader
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DistributedSampler

from monai_nodule import ranks
from monai_nodule.bundle.outputs import AllOutputs
from monai_nodule.scoring.runtime import gpu_problem
from monai_nodule.scoring.threads import quiet_blas

_ROOM_BYTES = 2 * 2**30
_wrappers: list[DistributedDataParallel] = []
_undo = ExitStack()
_ballots = count()


def own_device() -> torch.device:
    """Return this rank's GPU if every rank's works and has room, and else the CPU."""
    problem = gpu_problem(_ROOM_BYTES)
    if problem and torch.cuda.is_available():
        print(f"The GPU is not used: {problem}.", file=sys.stderr)
    return torch.device("cuda", ranks.local_rank()) if _on_every_rank(not problem) else torch.device("cpu")


def _on_every_rank(holds: bool) -> bool:
    """Ranks on a GPU and ranks on a CPU would wait for each other for ever, each in their own backend."""
    if ranks.world_size() == 1 or torch.distributed.is_initialized():
        return holds
    votes = [holds] * ranks.world_size()
    ranks.join(f"device {next(_ballots)}")
    torch.distributed.all_gather_object(votes, holds)
    ranks.leave()
    return all(votes)


def has_bfloat16(device: torch.device | str) -> bool:
    """On most CPUs it is many times slower than float32."""
    return torch.device(device).type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def start(job: str, device: torch.device | str) -> None:
    """Set this rank's GPU, if any, and join the process group of the job."""
    if on_gpu := torch.device(device).type == "cuda":
        torch.cuda.set_device(torch.device(device).index or 0)
    _undo.enter_context(quiet_blas)
    ranks.join(job, "nccl" if on_gpu else "gloo")


def finish() -> None:
    """A wrapper that still holds the process group can abort the process at exit."""
    while _wrappers:
        vars(_wrappers.pop()).clear()
    _undo.close()
    ranks.leave()


def for_training(network: nn.Module, amp: bool) -> nn.Module:
    """Wrap the network so that it gives all outputs and, among several ranks, shares its gradients."""
    if ranks.world_size() == 1:
        return AllOutputs(network, amp)
    _wrappers.append(DistributedDataParallel(AllOutputs(network, amp)))
    return _wrappers[-1]


def shuffled(dataset: Sequence[Any], batch_size: int, workers: int, seed: int) -> DataLoader:
    """The ranks share each batch, so that the recipe doesn't depend on their number."""
    sampler: Any = DistributedSampler(dataset, seed=seed) if ranks.world_size() > 1 else None  # type: ignore[arg-type]
    share = max(batch_size // ranks.world_size(), 2)
    # Batch norm can't train on a last batch of one.
    alone = len(sampler or dataset) % share == 1 and len(sampler or dataset) > 1
    return DataLoader(dataset, workers, batch_size=share, shuffle=not sampler, sampler=sampler, drop_last=alone)  # type: ignore[arg-type]
