"""RGD's loss. Targets run from 0 (benign) to 1 (malignant) and may lie between."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from monai_nodule.outline.loss import known_cross_entropy
from monai_nodule.sampling.consistency import inconsistency


def focal_loss(logits: Tensor, targets: Tensor, *, alpha: float = 0.25, gamma: float = 2.0) -> Tensor:
    """Equation 8: return the mean focal loss of logits against targets from 0 to 1."""
    p = torch.sigmoid(logits)
    malignant = alpha * (1 - p) ** gamma * F.logsigmoid(logits)
    benign = (1 - alpha) * p**gamma * F.logsigmoid(-logits)
    return -(targets * malignant + (1 - targets) * benign).mean()


class RgdLoss(nn.Module):
    """Each CNN's focal loss and, beyond the paper, its error on the attributes and the consistency loss."""

    def __init__(
        self, *, alpha: float = 0.25, gamma: float = 2.0, attribute_weight: float = 0.0, consistency: float = 0.0
    ) -> None:
        super().__init__()
        self.alpha, self.gamma, self.attribute_weight, self.consistency = alpha, gamma, attribute_weight, consistency

    def forward(self, outputs: tuple[Tensor, Tensor, Tensor], targets: tuple[Tensor, Tensor]) -> Tensor:
        """Return the loss of `Rgd.outputs` against labels `(B,)` and attributes `(B, 5)`, NaN where unknown."""
        (_, logits, attribute_logits), (labels, attributes) = outputs, targets
        loss = focal_loss(logits, labels[:, None], alpha=self.alpha, gamma=self.gamma)
        errors = known_cross_entropy(attribute_logits, attributes[:, None].expand_as(attribute_logits))
        return (
            loss
            + self.attribute_weight * errors
            + (self.consistency * inconsistency(logits) if self.consistency else 0)
        )
