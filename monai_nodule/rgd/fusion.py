"""What RGD adds to its CNNs: the radiomics, the graph features and the weighted ensemble."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from monai_nodule.rgd.graph import ADJACENCIES, Gcn, adjacency

_FARTHEST_DEVIATIONS = 4.0  # a texture unlike any in training must not decide a score alone


def ensemble_weights(accuracies: Tensor) -> Tensor:
    """Equation 9: return each CNN's accuracy as a fraction of their sum."""
    return accuracies / accuracies.sum()


def ensemble(probabilities: Tensor, weights: Tensor) -> Tensor:
    """Equation 10, from `(B, N)` to `(B, 1)`."""
    return (probabilities * weights).sum(dim=1, keepdim=True)


class Fusion(nn.Module):
    """With each CNN's own head, one linear layer over its features, the paper's FR and its FG.

    Shapes: the CNNs' logits `(B, count)`, their features `(B, count, features)` and radiomics `(B, radiomics)`
    give the ensemble's logit `(B, 1)` and each fine-tuned CNN's `(B, count)`. Without features there is no graph.
    """

    def __init__(self, count: int, features: int, radiomics: int, kind: str) -> None:
        super().__init__()
        if kind not in ADJACENCIES:
            raise ValueError(f"Expected an adjacency among {', '.join(ADJACENCIES)}, got {kind}.")
        self.kind, self.limit = kind, _FARTHEST_DEVIATIONS
        self.gcn = Gcn(features)
        self.standardise = nn.BatchNorm1d(radiomics, affine=False, momentum=0.03)
        self.from_radiomics = nn.Linear(radiomics, count, bias=False)
        self.from_graph = nn.Linear(count * features, count, bias=False)
        # Fine-tuning starts from what the CNNs have learned.
        nn.init.zeros_(self.from_radiomics.weight)
        nn.init.zeros_(self.from_graph.weight)
        self.a: Tensor
        self.weights: Tensor
        self.register_buffer("a", torch.zeros(count, count))
        self.register_buffer("weights", torch.full((count,), 1 / count))

    def connect(self, decisions: Tensor) -> None:
        """Sets A from the CNNs' decisions `(samples, count)`."""
        self.a.copy_(adjacency(self.kind, decisions))

    def weigh(self, decisions: Tensor, targets: Tensor) -> None:
        """Sets the ensemble's weights from the fine-tuned CNNs' decisions and the targets `(samples,)`."""
        right = (decisions == (targets[:, None] > 0.5))[targets != 0.5]
        self.weights.copy_(ensemble_weights((right.sum(dim=0) + 1e-3) / (len(right) + 1e-3)))

    def scaled(self, radiomics: Tensor) -> Tensor:
        """Standardise the square roots of radiomics `(B, R)`, clip them, and divide by the root of R."""
        standard = self.standardise(radiomics.clamp(min=0).sqrt()).clamp(-self.limit, self.limit)
        return standard * radiomics.shape[1] ** -0.5

    def forward(self, logits: Tensor, features: Tensor | None, radiomics: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the ensemble's logit `(B, 1)` and each CNN's `(B, count)`. A part given as None is left out."""
        if features is not None:
            logits = logits + self.from_graph(self.gcn(features, self.a))
        if radiomics is not None:
            logits = logits + self.from_radiomics(self.scaled(radiomics))
        probability = ensemble(torch.sigmoid(logits.float()), self.weights).clamp(1e-6, 1 - 1e-6)
        return torch.log(probability / (1 - probability)), logits
