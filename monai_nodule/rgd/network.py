"""RGD: CNNs, each fine-tuned with radiomics and graph features, and their weighted ensemble."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from monai_nodule.outline.traits import ATTRIBUTES
from monai_nodule.rgd.backbones import BACKBONES
from monai_nodule.rgd.backbones.layers import output_width
from monai_nodule.rgd.graph import ADJACENCIES, Gcn, adjacency
from monai_nodule.rgd.patches import SLICES
from monai_nodule.rgd.radiomics import radiomics_width

PAPER_BACKBONES = ("alexnet", "vgg13", "resnet34", "attention56", "googlenet")
_FARTHEST_DEVIATIONS = 4.0  # a texture unlike any in training must not decide a score alone


def ensemble_weights(accuracies: Tensor) -> Tensor:
    """Equation 9."""
    return accuracies / accuracies.sum()


def ensemble(probabilities: Tensor, weights: Tensor) -> Tensor:
    """Equation 10, from `(B, N)` to `(B, 1)`."""
    return (probabilities * weights).sum(dim=1, keepdim=True)


class Cnns(nn.Module):
    """The CNNs side by side, sharing nothing, so that training them together trains each on its own.

    Shapes: images `(B, 1, 8, size, size)` give features at a common width `(B, N, features)`, logits
    `(B, N)` and attribute logits `(B, N, len(ATTRIBUTES))`.
    """

    def __init__(self, names: Sequence[str], size: int, width: int, compact: bool, features: int) -> None:
        super().__init__()
        if unknown := set(names) - set(BACKBONES):
            raise ValueError(f"Expected backbones among {', '.join(BACKBONES)}, got {', '.join(unknown)}.")
        shape = (1, SLICES, size, size)
        bodies = [BACKBONES[name](shape, width, compact) for name in names]
        self.bodies = nn.ModuleList(
            nn.Sequential(body, nn.Linear(output_width(body, shape), features), nn.ReLU()) for body in bodies
        )
        self.heads = nn.Parameter(torch.randn(len(names) * features * (1 + len(ATTRIBUTES))) * 0.3 * features**-0.5)
        self.biases = nn.Parameter(torch.zeros(len(names) * (1 + len(ATTRIBUTES))))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = torch.stack([body(images) for body in self.bodies], dim=1)
        count, width = features.shape[1], features.shape[2]
        outputs = torch.einsum("bnf,nfo->bno", features, self.heads.view(count, width, -1)) + self.biases.view(
            count, -1
        )
        return features, outputs[:, :, 0], outputs[:, :, 1:]


class Rgd(nn.Module):
    """The defaults are the published ones. Train `cnns`, call `connect`, then train the whole.

    Shapes: images `(B, 1, 8, size, size)` and radiomics `(B, R)` give the ensemble's logit `(B, 1)`, each
    fine-tuned CNN's `(B, N)`, and their attribute logits.
    """

    def __init__(
        self,
        *,
        backbones: Sequence[str] = PAPER_BACKBONES,
        size: int = 128,
        width: int = 64,
        compact: bool = False,
        features: int = 512,
        grouped_lbp: bool = False,
        adjacency: str = "dissimilarity",
    ) -> None:
        super().__init__()
        if adjacency not in ADJACENCIES:
            raise ValueError(f"Expected an adjacency among {', '.join(ADJACENCIES)}, got {adjacency}.")
        count, radiomics = len(backbones), radiomics_width(grouped=grouped_lbp)
        self.kind, self.limit = adjacency, _FARTHEST_DEVIATIONS
        self.cnns = Cnns(backbones, size, width, compact, features)
        self.gcn = Gcn(features)
        self.standardise = nn.BatchNorm1d(radiomics, affine=False, momentum=0.03)
        # With each CNN's own head, these make one linear layer over its features, FR and FG. They start at
        # zero, so that fine-tuning starts from what the CNN has learned.
        self.from_radiomics = nn.Linear(radiomics, count, bias=False)
        self.from_graph = nn.Linear(count * features, count, bias=False)
        nn.init.zeros_(self.from_radiomics.weight)
        nn.init.zeros_(self.from_graph.weight)
        self.a: Tensor
        self.weights: Tensor
        self.register_buffer("a", torch.zeros(count, count))
        self.register_buffer("weights", torch.full((count,), 1 / count))

    def connect(self, decisions: Tensor) -> None:
        """Sets A from the CNNs' decisions `(samples, N)`."""
        self.a.copy_(adjacency(self.kind, decisions))

    def weigh(self, decisions: Tensor, malignant: Tensor) -> None:
        """Sets the ensemble's weights from the fine-tuned CNNs' decisions and the labels `(samples,)`."""
        self.weights.copy_(ensemble_weights((decisions == malignant[:, None]).float().mean(dim=0).clamp(min=1e-3)))

    def forward(self, images: Tensor, radiomics: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        features, logits, attributes = self.cnns(images)
        logits = logits + self.from_graph(self.gcn(features, self.a))
        if radiomics is not None:
            scaled = self.standardise(radiomics.clamp(min=0).sqrt()).clamp(-self.limit, self.limit)
            logits = logits + self.from_radiomics(scaled) * radiomics.shape[1] ** -0.5
        probability = ensemble(torch.sigmoid(logits), self.weights).clamp(1e-6, 1 - 1e-6)
        return torch.log(probability / (1 - probability)), logits, attributes
