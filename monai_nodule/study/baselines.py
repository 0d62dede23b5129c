"""The networks and samples that 3D-MCN's paper compares it with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from monai_nodule.bundle.transforms import FindVoxelsd, Item, RandomTransform
from monai_nodule.mcn.loss import weighted_cross_entropy
from monai_nodule.mcn.network import MultiScaleCapsNet, fusion_layers
from monai_nodule.mcn.patches import MARGINS_PX, SLICES
from monai_nodule.sampling.consistency import inconsistency

_UNITS = 32
_INDETERMINATE = 3


class CentralSlice(MultiScaleCapsNet):
    """Sees the middle slice in place of its neighbours."""

    def outputs(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Return the network's outputs for patches whose three slices are all the central one."""
        return super().outputs(patches[:, :, SLICES // 2, None].expand_as(patches).contiguous())


class MultiScaleCnn(nn.Module):
    """The 3D-CNN: each scale has the capsule network's two convolutions, then 32 units in place of the capsules.

    Shapes: patches `(B, scales, 3, size, size)` give the fused logit `(B, 1)` and each scale's `(B, scales)`.
    """

    def __init__(
        self,
        *,
        size: int,
        channels: int,
        types: int,
        kernel: int,
        stride: int,
        batch_norm: bool,
        fusion: Sequence[int],
        shortcut: float,
    ) -> None:
        super().__init__()
        side = ((size - kernel) // stride + 1 - kernel) // 2 + 1
        self.scales = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(SLICES, channels, kernel, stride),
                nn.BatchNorm2d(channels) if batch_norm else nn.Identity(),
                nn.ReLU(),
                nn.Conv2d(channels, 8 * types, kernel, 2),
                nn.ReLU(),
                nn.Flatten(),
                nn.Linear(8 * types * side**2, _UNITS),
                nn.ReLU(),
            )
            for _ in MARGINS_PX
        )
        self.heads = nn.ModuleList(nn.Linear(_UNITS, 1) for _ in MARGINS_PX)
        self.fusion, self.shortcut = fusion_layers(len(MARGINS_PX) * _UNITS, fusion), bool(shortcut)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Return the fused logit `(B, 1)` and each scale's, `(B, scales)`."""
        units = [scale(patches[:, index]) for index, scale in enumerate(self.scales)]
        logits = torch.cat([head(own) for head, own in zip(self.heads, units, strict=True)], dim=1)
        fused = self.fusion(torch.cat(units, dim=1).detach()).diff(dim=1)
        return fused + self.shortcut * logits.detach().mean(dim=1, keepdim=True), logits


class CnnLoss(nn.Module):
    """Cross-entropy in place of each scale's margin loss."""

    def __init__(self, consistency: float, **weights: Any) -> None:
        super().__init__()
        self.consistency, self.weights = consistency, weights

    def forward(self, outputs: tuple[Tensor, Tensor], targets: Tensor) -> Tensor:
        """Return the sum of each logit's cross-entropy, plus the consistency loss."""
        loss = sum(weighted_cross_entropy(own, targets, **self.weights) for own in torch.cat(outputs, dim=1).T)
        return loss + (self.consistency * inconsistency(torch.sigmoid(outputs[1])) if self.consistency else 0)  # type: ignore[return-value]


class RandReaderd(RandomTransform):
    """Labels the example as one of its radiologists did, leaving out those who couldn't decide.

    It takes the place of `FindVoxelsd`.
    """

    def __call__(self, data: Item) -> Item:
        """Return the item with one radiologist's label, and with "voxels"."""
        labels = [float(rating > _INDETERMINATE) for rating in data["example"].readers if rating != _INDETERMINATE]
        target = self.generator().choice(labels) if labels else data["example"].target
        return FindVoxelsd()({**data, "example": replace(data["example"], target=target)})
