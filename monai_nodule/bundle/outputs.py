"""A network's `forward` gives one tensor, as MONAI's tools expect. Training and the export need all of them."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class AllOutputs(nn.Module):
    """Calls the network's `outputs`, or else its `forward`, and gives a tuple.

    With `amp` it runs in bfloat16; the outputs stay float32. Unlike float16, that needs no loss scaling and keeps a
    capsule's squared length from vanishing.
    """

    def __init__(self, network: nn.Module, amp: bool = False) -> None:
        super().__init__()
        self.network, self.amp = network, amp

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Return the network's outputs as float32."""
        with torch.autocast(inputs[0].device.type, torch.bfloat16, enabled=self.amp):
            outputs = getattr(self.network, "outputs", self.network)(*inputs)
        return tuple(output.float() for output in ((outputs,) if isinstance(outputs, Tensor) else outputs))


class LogitLoss(nn.Module):
    """Applies a stock loss, such as `BCEWithLogitsLoss`, to a network's first output `(B, 1)` and labels `(B,)`."""

    def __init__(self, loss: nn.Module) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, outputs: tuple[Tensor, ...], labels: Tensor) -> Tensor:
        """Return the loss of what `AllOutputs` gave."""
        return self.loss(outputs[0], labels[:, None])
