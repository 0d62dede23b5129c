"""3D-MCN's losses. Targets run from 0 (benign) to 1 (malignant) and may lie between."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from monai_nodule.mcn.capsules import length
from monai_nodule.sampling.consistency import inconsistency


def margin_loss(
    capsules: Tensor, targets: Tensor, *, m_plus: float = 0.9, m_minus: float = 0.1, lambda_: float = 0.5
) -> Tensor:
    """Equation 4, summed over the classes. Capsules `(B, 2, D)` and targets `(B,)`."""
    present, lengths = torch.stack([1 - targets, targets], dim=1), length(capsules)
    losses = present * F.relu(m_plus - lengths) ** 2 + lambda_ * (1 - present) * F.relu(lengths - m_minus) ** 2
    return losses.sum(dim=1).mean()


def weighted_cross_entropy(logits: Tensor, targets: Tensor, *, alpha: float = 1.0, beta: float = 1.0) -> Tensor:
    """Equation 1, with `alpha` on the malignant term and `beta` on the benign."""
    return -(alpha * targets * F.logsigmoid(logits) + beta * (1 - targets) * F.logsigmoid(-logits)).mean()


class McnLoss(nn.Module):
    """The margin loss of each scale, and the fusion's cross-entropy. No gradient passes between the four.

    Beyond the paper, `consistency` weighs how far each capsule's length differs within an augmented pair.
    """

    def __init__(self, *, alpha: float = 1.0, beta: float = 1.0, consistency: float = 0.0) -> None:
        super().__init__()
        self.alpha = alpha
        self.beta = beta
        self.consistency = consistency

    def forward(self, outputs: tuple[Tensor, Tensor], targets: Tensor) -> Tensor:
        """Return the loss of logits `(B, 1)` and capsules `(B, scales, 2, 16)` against targets `(B,)`."""
        logits, capsules = outputs
        loss = weighted_cross_entropy(logits[:, 0], targets, alpha=self.alpha, beta=self.beta)
        for scale in capsules.unbind(dim=1):
            loss = loss + margin_loss(scale, targets)
        return loss + (self.consistency * inconsistency(length(capsules)) if self.consistency else 0)
