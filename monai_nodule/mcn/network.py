"""3D-MCN: a capsule network for each scale, and the layers that fuse them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from monai_nodule.mcn.capsules import CLASS_DIMENSIONS, CLASSES, CapsNet, length, mask_shorter
from monai_nodule.mcn.patches import MARGINS_PX


class MultiScaleCapsNet(nn.Module):
    """The defaults are the published widths; `capsnet` goes to each `CapsNet`.

    Shapes: patches `(B, scales, 3, size, size)` give logits of malignancy `(B, 1)` and class capsules
    `(B, scales, 2, 16)`.

    `shortcut` adds that many times the capsules' mean lengths to the fusion's output. The paper has none;
    with it, the fusion has only a correction to learn, which a small cohort can afford.
    """

    def __init__(self, *, fusion: Sequence[int] = (1028, 512, 256), shortcut: float = 0.0, **capsnet: Any) -> None:
        super().__init__()
        self.shortcut = shortcut
        self.scales = nn.ModuleList(CapsNet(**capsnet) for _ in MARGINS_PX)
        widths = [len(MARGINS_PX) * CLASSES * CLASS_DIMENSIONS, *fusion]
        layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
        self.fusion = nn.Sequential(*layers, nn.Linear(widths[-1], CLASSES))

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        outputs = []
        for index, capsnet in enumerate(self.scales):
            outputs.append(capsnet(patches[:, index]))
        capsules = torch.stack(outputs, dim=1)
        # Detached, because the paper trains each scale on its own.
        classes = self.fusion(mask_shorter(capsules.detach()).flatten(1))
        lengths = length(capsules.detach()).mean(dim=1)
        classes = classes + self.shortcut * lengths
        return classes[:, 1:] - classes[:, :1], capsules
