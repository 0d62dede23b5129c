"""The layers and blocks that RGD's CNNs are built from. Volumes are `(B, C, slices, rows, columns)`."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Size = int | tuple[int, int, int]

IN_PLANE = (1, 2, 2)  # eight slices are too few to halve as often as the pixels
_GROUPS = 2  # of ShuffleNet's 1 x 1 convolutions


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
        """Average `(B, C, slices, rows, columns)` to `(B, C)`."""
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


class ResidualUnit(nn.Module):
    """A bottleneck residual unit."""

    def __init__(self, before: int, after: int, stride: int = 1) -> None:
        super().__init__()
        narrow = max(after // 4, 8)
        self.body = nn.Sequential(
            conv(before, narrow, 1), conv(narrow, narrow, 3, stride), conv(narrow, after, 1, relu=False)
        )
        self.shortcut = nn.Identity() if (before, stride) == (after, 1) else conv(before, after, 1, stride, relu=False)
        # Each unit starts close to the identity, which lets so deep a network train in few epochs.
        nn.init.constant_(list(self.body.parameters())[-2], 0.2)

    def forward(self, x: Tensor) -> Tensor:
        """Add the bottleneck's output to the shortcut's."""
        return F.relu(self.body(x) + self.shortcut(x))


class SoftMask(nn.Module):
    """The bottom-up, top-down branch: it pools `depth` times, with a skip at each inner level."""

    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        self.down = nn.Sequential(pool(), ResidualUnit(channels, channels))
        self.skip = ResidualUnit(channels, channels) if depth > 1 else None
        self.inner = SoftMask(channels, depth - 1) if depth > 1 else None
        self.up = ResidualUnit(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        """Return the mask's features, in the shape of `x`."""
        y = self.down(x)
        if self.inner is not None and self.skip is not None:
            y = self.inner(y) + self.skip(y)
        return F.interpolate(self.up(y), scale_factor=2.0)[:, :, : x.shape[2], : x.shape[3], : x.shape[4]]


class AttentionModule(nn.Module):
    """`(1 + mask) * trunk`, with p = 1, t = 2 and r = 1."""

    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        self.first, self.last = ResidualUnit(channels, channels), ResidualUnit(channels, channels)
        self.trunk = nn.Sequential(ResidualUnit(channels, channels), ResidualUnit(channels, channels))
        self.mask = nn.Sequential(
            SoftMask(channels, depth), conv(channels, channels, 1), nn.Conv3d(channels, channels, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Return the trunk's features weighted by the mask, in the shape of `x`."""
        x = self.first(x)
        return self.last((1 + torch.sigmoid(self.mask(x))) * self.trunk(x))


class Inception(nn.Module):
    """GoogLeNet's module of four parallel branches. `widths` is a row of its paper's table 1."""

    def __init__(self, before: int, widths: list[int]) -> None:
        super().__init__()
        single, narrow3, wide3, narrow5, wide5, projected = widths
        self.width = single + wide3 + wide5 + projected
        self.branches = nn.ModuleList(
            [
                conv(before, single, 1),
                nn.Sequential(conv(before, narrow3, 1), conv(narrow3, wide3)),
                nn.Sequential(conv(before, narrow5, 1), conv(narrow5, wide5, (3, 5, 5))),
                nn.Sequential(nn.MaxPool3d((1, 3, 3), 1, (0, 1, 1)), conv(before, projected, 1)),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        """Join the branches' outputs along the channels."""
        return torch.cat([branch(x) for branch in self.branches], dim=1)


def shuffle(x: Tensor, groups: int) -> Tensor:
    """Interleave the channels of `groups` groups."""
    batch, channels, slices, rows, columns = x.shape
    return x.reshape(batch, groups, channels // groups, slices, rows, columns).transpose(1, 2).reshape(x.shape)


class ShuffleUnit(nn.Module):
    """Adds to its input or, where it widens, halves the size and is joined to its pooled input."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.groups, self.widens = _GROUPS, before != after
        narrow = after // (4 * _GROUPS) * _GROUPS
        self.squeeze = conv(before, narrow, 1, groups=_GROUPS)
        self.depthwise = conv(narrow, narrow, 3, 2 if self.widens else 1, groups=narrow, relu=False)
        self.expand = conv(narrow, after - before if self.widens else after, 1, groups=_GROUPS, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        """Return the unit's output, at half the size if it widens."""
        y = self.expand(self.depthwise(shuffle(self.squeeze(x), self.groups)))
        if self.widens:
            return F.relu(torch.cat([F.avg_pool3d(F.pad(x, [1] * 6), 3, 2), y], dim=1))
        return F.relu(x + y)
