"""The combined model as the torch network that a bundle needs."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from monai_nodule.bundle.export import save_weights
from monai_nodule.bundle.export_record import write_export
from monai_nodule.linear import LinearModel


class CombinationNet(nn.Module):
    """A `LinearModel` of `size` values, with its numbers as buffers: `(B, size)` gives logits `(B, 1)`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.vectors: Tensor
        self.intercept: Tensor
        self.register_buffer("vectors", torch.zeros(3, size))
        self.register_buffer("intercept", torch.zeros(1))

    def forward(self, evidence: Tensor) -> Tensor:
        """Clamp each value to the range that the fit saw, and sum them by their weights."""
        return torch.clamp(evidence, self.vectors[1], self.vectors[2]) @ self.vectors[0].unsqueeze(1) + self.intercept

    def take(self, combination: LinearModel) -> None:
        """Make a fitted combination this network's weights."""
        self.vectors.copy_(torch.from_numpy(combination.vectors()))
        self.intercept.fill_(combination.intercept)

    def outputs(self, evidence: Tensor) -> tuple[Tensor]:
        """The logits, as the export's only output."""
        return (self(evidence),)


def write_combination(combination: LinearModel, root: Path) -> None:
    """Write a fitted combination into the bundle at `root`, as its network's weights and their export."""
    network = CombinationNet(len(combination.weights))
    network.take(combination)
    save_weights(network, root)
    write_export(root)
