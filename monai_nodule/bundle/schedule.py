"""The learning rate's course."""

from __future__ import annotations

from collections.abc import Sized

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

_WARM_UP_STEPS = 20


def trapezoid(optimizer: Optimizer, epochs: int, loader: Sized, decay_share: float = 0.7) -> LambdaLR:
    """Warms up, holds, then falls in a line to zero, so the last epoch is the one to keep and none is chosen."""
    steps = epochs * len(loader)
    return LambdaLR(optimizer, lambda step: min((step + 1) / _WARM_UP_STEPS, 1, (steps - step) / (decay_share * steps)))
