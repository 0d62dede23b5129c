"""The capsule network of 3D-MCN, after equations 2 and 3 of Afshar et al. 2020."""

from __future__ import annotations

import torch
from torch import Tensor, nn

CLASSES = 2  # benign, malignant
CLASS_DIMENSIONS = 16
PRIMARY_DIMENSIONS = 8


def length(capsules: Tensor) -> Tensor:
    """The norm over the last axis, with a gradient at zero."""
    return torch.sqrt((capsules * capsules).sum(dim=-1) + 1e-12)


def squash(s: Tensor) -> Tensor:
    """Keeps each capsule's direction and maps its length |s| to |s|² / (1 + |s|²)."""
    norm = length(s).unsqueeze(-1)
    return s * (norm / (1 + norm * norm))


def predictions(weights: Tensor, u: Tensor) -> Tensor:
    """Equation 2: `û_j|i = W_ij u_i`. Weights `(I, J, D, E)` and capsules `(B, I, E)` give `(B, J, I, D)`."""
    return torch.einsum("ijde,bie->bjid", weights, u)


def routing_by_agreement(u_hat: Tensor, rounds: int) -> Tensor:
    """Equation 3. Predictions `(B, J, I, D)` give squashed capsules `(B, J, D)`."""
    b = torch.zeros_like(u_hat[:, :, :, 0])
    v = squash(u_hat.sum(dim=2) / u_hat.shape[1])
    for _ in range(rounds - 1):
        b = b + torch.matmul(u_hat, v.unsqueeze(-1)).squeeze(-1)
        c = torch.softmax(b, dim=1)
        v = squash(torch.matmul(c.unsqueeze(2), u_hat).squeeze(2))
    return v


def mask_shorter(capsules: Tensor) -> Tensor:
    """Zeroes the shorter of two class capsules `(..., 2, D)`."""
    lengths = length(capsules)
    malignant = lengths[..., 1] > lengths[..., 0]
    return capsules * torch.stack([~malignant, malignant], dim=-1).unsqueeze(-1).to(capsules.dtype)


class CapsNet(nn.Module):
    """A convolution, primary capsules and two class capsules.

    Shapes: patches `(B, 3, size, size)` give capsules `(B, 2, 16)`.
    """

    def __init__(
        self,
        *,
        size: int = 80,
        channels: int = 256,
        types: int = 32,
        kernel: int = 9,
        stride: int = 1,
        rounds: int = 3,
        batch_norm: bool = False,
    ) -> None:
        super().__init__()
        self.rounds = rounds
        self.dimensions = PRIMARY_DIMENSIONS
        self.convolution = nn.Sequential(
            nn.Conv2d(3, channels, kernel, stride), nn.BatchNorm2d(channels) if batch_norm else nn.Identity(), nn.ReLU()
        )
        self.primary = nn.Conv2d(channels, types * PRIMARY_DIMENSIONS, kernel, 2)
        side = ((size - kernel) // stride + 1 - kernel) // 2 + 1
        count = types * side * side
        self.weights = nn.Parameter(torch.randn(count, CLASSES, CLASS_DIMENSIONS, PRIMARY_DIMENSIONS) * 0.3)
        self.gain = count**-0.5

    def forward(self, patches: Tensor) -> Tensor:
        """Return the class capsules `(B, 2, 16)`. The three slices are the channels of 2D convolutions."""
        features = self.primary(self.convolution(patches)).permute(0, 2, 3, 1)
        u = squash(features.reshape(-1, self.weights.shape[0], self.dimensions))
        return routing_by_agreement(predictions(self.weights * self.gain, u), self.rounds)
