"""What MONAI's engines take from a batch, and what their metrics take from an output."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor


def prepare_clicks(batch: dict[str, Tensor], device: torch.device, non_blocking: bool = False) -> tuple[Any, ...]:
    """Inputs, targets, and the rows that the outline network has to outline."""
    image, mask, present, traits = (
        batch[key].to(device, non_blocking=non_blocking) for key in ("image", "mask", "present", "traits")
    )
    hits = present[:, 0] > 0
    # Batch norm needs a row to decode.
    outlined = hits if hits.any() else torch.arange(len(hits), device=device) == 0
    return image, (mask[outlined], present, traits[outlined]), (outlined,), {}


def prepare_rgd(batch: dict[str, Tensor], device: torch.device, non_blocking: bool = False) -> tuple[Any, ...]:
    """Images, targets, and the radiomics if the batch has them."""
    on_device = {key: value.to(device, non_blocking=non_blocking) for key, value in batch.items()}
    more = (on_device["radiomics"],) if "radiomics" in on_device else ()
    return on_device["image"], (on_device["label"], on_device["attributes"]), more, {}


def masks_of(output: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """Return the predicted and the true masks, `(B, 1, S, S, S)`, for Dice."""
    return (output["pred"][0] > 0).float(), output["label"][0]


def scores_of(output: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """Logits and labels, less the nodules that are indeterminate."""
    labels = output["label"][0] if isinstance(output["label"], tuple) else output["label"]
    decided = labels != 0.5
    return output["pred"][0][decided], (labels[decided, None] > 0.5).float()
