"""The outline network's loss."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from monai_nodule.sampling.consistency import inconsistency

_VOLUME_WEIGHT = 4


def known_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean over the targets that aren't NaN."""
    known = ~targets.isnan()
    errors = F.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    return (errors * known).sum() / known.sum().clamp(min=1)


class OutlineLoss(nn.Module):
    """Soft Dice and cross-entropy on the mask, and cross-entropy on presence and the attributes that are known.

    Masks and attributes are given only for the rows that hold a nodule. `consistency` weighs how far the attributes
    and the volume differ within an augmented pair.
    """

    def __init__(self, *, presence_weight: float = 0.5, trait_weight: float = 0.5, consistency: float = 0.0) -> None:
        super().__init__()
        self.presence_weight = presence_weight
        self.trait_weight = trait_weight
        self.consistency = consistency

    def forward(self, outputs: tuple[Tensor, Tensor, Tensor], targets: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        """Return the loss. Each tuple holds the masks, the presence `(B, 1)` and the attributes."""
        logits, presence_logits, trait_logits = outputs
        masks, presence, traits = targets
        loss = self.presence_weight * F.binary_cross_entropy_with_logits(presence_logits, presence)

        logits, masks = logits.flatten(1).float(), masks.flatten(1)
        inside, volume = torch.sigmoid(logits), masks.sum(dim=1)
        dice = 2 * (inside * masks).sum(dim=1) / (inside.square().sum(dim=1) + masks.square().sum(dim=1) + 1)
        # Relative to the nodule's own volume, so that small ones count as much as large ones.
        entropy = F.binary_cross_entropy_with_logits(logits, masks, reduction="none").sum(dim=1) / (volume + 50)
        trait_loss = known_cross_entropy(trait_logits, traits)
        if self.consistency and len(logits) > 1:
            log_volumes = torch.log(inside.sum(dim=1) + 10)
            loss = loss + self.consistency * (inconsistency(trait_logits) + _VOLUME_WEIGHT * inconsistency(log_volumes))
        return loss + (1 - dice + 0.25 * torch.log1p(entropy)).mean() + self.trait_weight * trait_loss
