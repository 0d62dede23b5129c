"""The combined model as the torch network that a bundle needs."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from monai_nodule.linear import LinearModel
from monai_nodule.scoring.bundles import COMBINATION


class CombinationNet(nn.Module):
    """The bundle's `LinearModel`, with its numbers as buffers."""

    def __init__(self, bundle_root: str) -> None:
        super().__init__()
        combination = LinearModel.read(Path(bundle_root, COMBINATION))
        self.intercept = combination.intercept
        self.vectors: Tensor
        self.register_buffer("vectors", torch.tensor(combination.vectors(), dtype=torch.float32))

    def forward(self, evidence: Tensor) -> tuple[Tensor]:
        held = torch.clamp(evidence, self.vectors[1], self.vectors[2])
        return (held @ self.vectors[0, :, None] + self.intercept,)
