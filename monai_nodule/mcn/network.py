"""3D-MCN: a capsule network for each scale, and the layers that fuse them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from monai_nodule.mcn.capsules import CLASS_DIMENSIONS, CLASSES, CapsNet, length, mask_shorter
from monai_nodule.mcn.patches import MARGINS_PX


def fusion_layers(inputs: int, widths: Sequence[int]) -> nn.Sequential:
    """From `(B, inputs)` to the logits of benign and malignant."""
    layers = [layer for pair in pairwise([inputs, *widths]) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(widths[-1], CLASSES))


class MultiScaleCapsNet(nn.Module):
    """The defaults are the published widths; `capsnet` goes to each `CapsNet`.

    Shapes: patches `(B, scales, 3, size, size)` give logits of malignancy `(B, 1)`. `outputs` adds the
    class capsules `(B, scales, 2, 16)`.

    `shortcut` adds that many times the capsules' mean lengths to the fusion's output. The paper has none;
    with it, the fusion has only a correction to learn, which a small cohort can afford.
    """

    def __init__(self, *, fusion: Sequence[int] = (1028, 512, 256), shortcut: float = 0.0, **capsnet: Any) -> None:
        super().__init__()
        self.shortcut = shortcut
        self.scales = nn.ModuleList(CapsNet(**capsnet) for _ in MARGINS_PX)
        self.fusion = fusion_layers(len(MARGINS_PX) * CLASSES * CLASS_DIMENSIONS, fusion)

    def forward(self, patches: Tensor) -> Tensor:
        """Return the logits of malignancy `(B, 1)`."""
        return self.outputs(patches)[0]

    def outputs(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the class capsules `(B, scales, 2, 16)`."""
        outputs = []
        for index, capsnet in enumerate(self.scales):
            outputs.append(capsnet(patches[:, index]))
        capsules = torch.stack(outputs, dim=1)
        # Detached, because the paper trains each scale on its own.
        return self.fuse(capsules.detach()), capsules

    def fuse(self, capsules: Tensor) -> Tensor:
        """Return the logits `(B, 1)` that the fusion layers make of the class capsules."""
        classes = self.fusion(mask_shorter(capsules).flatten(1)) + self.shortcut * length(capsules).mean(dim=1)
        return classes[:, 1:] - classes[:, :1]
