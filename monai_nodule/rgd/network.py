"""RGD: CNNs, each fine-tuned with radiomics and graph features, and their weighted ensemble."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from monai_nodule.outline.traits import ATTRIBUTES
from monai_nodule.rgd.backbones import BACKBONES
from monai_nodule.rgd.backbones.layers import output_width
from monai_nodule.rgd.fusion import Fusion
from monai_nodule.rgd.patches import SLICES
from monai_nodule.rgd.radiomics import radiomics_width

PAPER_BACKBONES = ("alexnet", "vgg13", "resnet34", "attention56", "googlenet")


class Cnns(nn.Module):
    """The CNNs side by side, sharing nothing, so that training them together trains each on its own.

    Shapes: images of `shape` give features at a common width `(B, N, features)`, logits
    `(B, N)` and attribute logits `(B, N, len(ATTRIBUTES))`.
    """

    def __init__(self, names: Sequence[str], shape: tuple[int, ...], width: int, compact: bool, features: int) -> None:
        super().__init__()
        if unknown := set(names) - set(BACKBONES):
            raise ValueError(f"Expected backbones among {', '.join(BACKBONES)}, got {', '.join(unknown)}.")
        bodies = [BACKBONES[name](shape, width, compact) for name in names]
        self.bodies = nn.ModuleList(
            nn.Sequential(body, nn.Linear(output_width(body, shape), features), nn.ReLU()) for body in bodies
        )
        self.heads = nn.Parameter(torch.randn(len(names) * features * (1 + len(ATTRIBUTES))) * 0.3 * features**-0.5)
        self.biases = nn.Parameter(torch.zeros(len(names) * (1 + len(ATTRIBUTES))))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each CNN's features, logit and attribute logits."""
        features = torch.stack([body(images) for body in self.bodies], dim=1)
        count, width = features.shape[1], features.shape[2]
        outputs = torch.einsum("bnf,nfo->bno", features, self.heads.view(count, width, -1)) + self.biases.view(
            count, -1
        )
        return features, outputs[:, :, 0], outputs[:, :, 1:]


class Rgd(nn.Module):
    """The defaults are the published ones. Train `cnns`, connect `fusion`, then train the whole.

    Shapes: images `(B, channels, 8, size, size)` and radiomics `(B, R)` give the ensemble's logit `(B, 1)`.
    `outputs` adds each fine-tuned CNN's `(B, N)`, and their attribute logits.
    """

    def __init__(
        self,
        *,
        backbones: Sequence[str] = PAPER_BACKBONES,
        channels: int = 1,
        size: int = 128,
        width: int = 64,
        compact: bool = False,
        features: int = 512,
        grouped_lbp: bool = False,
        adjacency: str = "dissimilarity",
    ) -> None:
        super().__init__()
        self.cnns = Cnns(backbones, (channels, SLICES, size, size), width, compact, features)
        self.fusion = Fusion(len(backbones), features, radiomics_width(grouped=grouped_lbp), adjacency)

    def forward(self, images: Tensor, radiomics: Tensor | None = None) -> Tensor:
        """Return the ensemble's logit `(B, 1)`."""
        return self.outputs(images, radiomics)[0]

    def outputs(self, images: Tensor, radiomics: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Return the ensemble's logit, each fine-tuned CNN's, and their attribute logits."""
        features, logits, attributes = self.cnns(images)
        joined, logits = self.fusion(logits, features, radiomics)
        return joined, logits, attributes
