"""Layers that the backbones share. Volumes are `(B, C, slices, rows, columns)`."""

from __future__ import annotations

import torch
from torch import Tensor, nn

Size = int | tuple[int, int, int]

IN_PLANE = (1, 2, 2)  # eight slices are too few to halve as often as the pixels


def conv(
    before: int, after: int, kernel: Size = 3, stride: Size = 1, *, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    """A convolution that keeps the size but for its stride, with batch norm."""
    z, y, x = (kernel,) * 3 if isinstance(kernel, int) else kernel
    convolution = nn.Conv3d(before, after, (z, y, x), stride, (z // 2, y // 2, x // 2), groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(after), *([nn.ReLU(inplace=True)] if relu else []))


def pool(stride: Size = 2) -> nn.MaxPool3d:
    """Halves the size, rounding up."""
    return nn.MaxPool3d(stride, stride, ceil_mode=True)


class Mean(nn.Module):
    """Global average pooling."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=(2, 3, 4))


def fully_connected(before: int, width: int) -> list[nn.Module]:
    """AlexNet's and VGG's two hidden layers."""
    return [nn.Flatten(), nn.Linear(before, width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(width, width), nn.ReLU()]


def output_width(network: nn.Module, shape: tuple[int, ...]) -> int:
    """How many values the network gives for one input of `shape`."""
    with torch.no_grad():
        width = int(network.eval()(torch.zeros(1, *shape)).numel())
    network.train()
    return width
