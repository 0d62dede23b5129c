"""The outline network: a U-Net that looks closest at the middle of its cube."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from monai_nodule.outline.traits import TRAITS

# Few voxels are nodule; starting there spares the first epochs of unlearning an even guess.
_INITIAL_LOGIT = -4.0


def _block(before: int, after: int, *, kernel: int = 3, stride: int = 1, padding: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(before, after, kernel, stride, padding, bias=False), nn.BatchNorm3d(after), nn.ReLU(inplace=True)
    )


def _middle(volume: Tensor, size: int) -> Tensor:
    start = (volume.shape[-1] - size) // 2
    return volume[:, :, start : start + size, start : start + size, start : start + size]


def _windows(hu: Tensor) -> Tensor:
    """Air to soft tissue, and soft tissue to calcium, as two channels."""
    lung = (hu.clamp(-1000.0, 200.0) + 500.0) / 400.0
    dense = hu.clamp(-100.0, 1000.0).add(100.0) / 400.0
    return torch.cat([lung, dense], dim=1)


class OutlineNet(nn.Module):
    """Outlines the nodule at the middle of a cube, and says whether there is one.

    The click is always the cube's middle. The whole cube is decoded at half resolution, and only the
    `fovea`, which holds most nodules whole, at full resolution.

    Shapes: cubes `(B, 1, S, S, S)` in HU give mask logits `(B, 1, S, S, S)`. `outputs` adds presence logits
    `(B, 1)` and traits `(B, len(TRAITS))`.

    Args:
        size: S, the cube's edge in voxels; two more than a multiple of 16.
        widths: channels at 1, 2, 4, 8 and 16 voxels a step.
        fovea: edge of the full-resolution window in voxels; a multiple of 4.
    """

    def __init__(self, *, size: int = 50, widths: Sequence[int] = (16, 16, 32, 48, 64), fovea: int = 20) -> None:
        super().__init__()
        if size % 16 != 2 or fovea % 4 or fovea >= size:
            raise ValueError(f"Expected a size of 16n + 2 and a smaller fovea of 4n, got {size} and {fovea}.")
        w1, w2, w4, w8, w16 = widths
        self.fovea = fovea
        self.down2 = _block(2, w2, kernel=4, stride=2, padding=0)
        self.down4 = nn.Sequential(_block(w2, w4, kernel=2, stride=2, padding=0), _block(w4, w4))
        self.down8 = nn.Sequential(_block(w4, w8, kernel=2, stride=2, padding=0), _block(w8, w8))
        self.down16 = nn.Sequential(_block(w8, w16, kernel=2, stride=2, padding=0), _block(w16, w16))
        self.summary = nn.Sequential(nn.Linear(2 * w16 + w8 + w4, w16), nn.LayerNorm(w16), nn.ReLU())
        self.presence = nn.Linear(w16, 1)

        self.up16, self.merge8 = nn.ConvTranspose3d(w16, w8, 2, 2), _block(w8, w8)
        self.up8, self.merge4 = nn.ConvTranspose3d(w8, w4, 2, 2), _block(w4, w4)
        self.up4, self.merge2 = nn.ConvTranspose3d(w4, w2, 2, 2), _block(w2, 8)
        self.coarse = nn.ConvTranspose3d(8, 1, 2, 2)
        self.detail = _block(2, w1, padding=0)
        self.up2 = nn.ConvTranspose3d(w2 + 8, w1, 2, 2)
        self.merge1 = nn.Sequential(_block(w1, w1), _block(w1, w1))
        self.fine = nn.Linear(w1, 1)
        self.traits = nn.Sequential(nn.Linear(w16 + w4 + w1 + 1, w16), nn.ReLU(), nn.Linear(w16, len(TRAITS)))

        # Convolutions can't tell where the click is, so the distance from it is added as a learned bias.
        steps = (size - 2) // 4
        axis = (torch.arange(steps) - (steps - 1) / 2) * 4
        distance = torch.stack(torch.meshgrid(axis, axis, axis, indexing="ij")).norm(dim=0)
        self.nearness: Tensor
        self.register_buffer("nearness", torch.exp(-distance / 8)[None, None], persistent=False)
        self.click = nn.Parameter(torch.randn(1, w4, 1, 1, 1) * 2)
        with torch.no_grad():
            self.coarse.weight.mul_(0.2)
            self.coarse.bias.fill_(_INITIAL_LOGIT)  # type: ignore[union-attr]

    def forward(self, cubes: Tensor) -> Tensor:
        """Return the mask logits `(B, 1, S, S, S)` of cubes in HU."""
        return self.outputs(cubes)[0]

    def outputs(self, cubes: Tensor, outlined: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """`outlined` picks the rows that get a mask and traits: training saves the decoder's time on misses."""
        x1 = _windows(cubes)
        if self.training:
            x1 = x1.contiguous(memory_format=torch.channels_last_3d)
        x2 = self.down2(x1)
        x4 = self.down4[1](self.down4[0](x2) + self.click * self.nearness)
        x8 = self.down8(x4)
        x16 = self.down16(x8)
        centres = [x16, _middle(x16, 2 - x16.shape[-1] % 2), _middle(x8, 2), _middle(x4, 2)]
        summary = self.summary(torch.cat([centre.mean(dim=(2, 3, 4)) for centre in centres], dim=1))
        presence = self.presence(summary)
        if outlined is not None:
            x1, x2, x4, x8, x16, summary = (
                x1[outlined], x2[outlined], x4[outlined], x8[outlined], x16[outlined], summary[outlined],
            )  # fmt: skip

        y4 = self.merge4(self.up8(self.merge8(self.up16(x16) + x8)) + x4)
        z2 = self.up4(y4) + x2
        y2 = self.merge2(z2)
        context = torch.cat([_middle(z2, self.fovea // 2), _middle(y2, self.fovea // 2)], dim=1)
        y1 = self.merge1(self.detail(_middle(x1, self.fovea + 2)) + self.up2(context))
        fine = self.fine(y1.permute(0, 2, 3, 4, 1)).permute(0, 4, 1, 2, 3)
        coarse = self.coarse(y2)
        logits = coarse + F.pad(fine, [(coarse.shape[-1] - self.fovea) // 2] * 6)

        inside = torch.sigmoid(logits.detach())
        pooled = [
            summary,
            _mean_within(y4, F.avg_pool3d(inside, 4)),
            _mean_within(y1, _middle(inside, self.fovea)),
            torch.log(inside.sum(dim=(2, 3, 4)) + 1.0) / 2 - 2.5,
        ]
        return F.pad(logits, [1] * 6, value=-20.0), presence, self.traits(torch.cat(pooled, dim=1))


def _mean_within(features: Tensor, weights: Tensor) -> Tensor:
    return (features * weights).sum(dim=(2, 3, 4)) / (weights.sum(dim=(2, 3, 4)) + 1e-3)
