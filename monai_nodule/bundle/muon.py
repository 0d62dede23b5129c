"""An optimiser that reaches a given loss in fewer steps than Adam, which is what counts on a CPU."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def orthogonalise(matrix: Tensor, steps: int = 5) -> Tensor:
    """Moves a matrix's singular values close to 1 by a quintic Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-7)
    for _ in range(steps):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.7750 * gram) @ x
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al. 2024) for kernels and matrices, and Adam for the rest.

    Unlike torch's own Muon it takes convolution kernels, and stays in fp32: bf16 is slow on most CPUs.
    Both kinds of step are scaled to a like size, so one learning rate serves.
    """

    def __init__(
        self, params: Iterable[Tensor], lr: float = 5e-3, weight_decay: float = 0.05, momentum: float = 0.9
    ) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:  # type: ignore[override]
        """Update each parameter from its gradient. Return the loss of `closure`, if there is one."""
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad, group)
        return loss

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, beta = self.state[parameter], group["momentum"]
        if not state:
            state.update(mean=torch.zeros_like(parameter), square=torch.zeros_like(parameter), steps=0)
        state["steps"] += 1
        mean = state["mean"].lerp_(gradient, 1 - beta)
        if parameter.ndim > 1 and min(len(parameter), parameter[0].numel()) >= 8:
            matrix = gradient.lerp(mean, beta).reshape(len(parameter), -1)
            change = orthogonalise(matrix).reshape(parameter.shape) * 0.2 * max(matrix.shape) ** 0.5
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
        else:
            square = state["square"].lerp_(gradient.square(), 0.01) / (1 - 0.99 ** state["steps"])
            change = mean / (1 - beta ** state["steps"]) / (square.sqrt() + 1e-8)
        parameter.sub_(change, alpha=group["lr"])
