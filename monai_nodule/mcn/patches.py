"""3D-MCN's input: three slices at three scales, cut to the nodule's box and padded with zeros."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.sampling.slabs import AXIAL, PIXEL_MM, WINDOW_HU, Plane, windowed
from monai_nodule.scans.resampling import linear_weights

SLICES = 3
MARGINS_PX = (0, 10, 20)
CANVAS_PX = 80  # the first scale's canvas, and the size that the other two are resized to


def slabs_through(hu: Floats, box: Floats, planes: Sequence[int], slices: int, spacing: float) -> tuple[Floats, Floats]:
    """Slices `(planes, slices, S, S)` through the middle of a box `(3, 2)`, and the box in each, `(planes, 2, 2)`."""
    slabs = [Plane(axis).slab(hu, box[axis].mean(), slices, spacing) for axis in planes]
    return np.stack(slabs), np.stack([np.delete(box, axis, 0) for axis in planes])


@dataclass(frozen=True)
class McnPatches:
    """Cuts the patches of one nodule.

    Attributes:
        size: how many of the paper's 80 pixels to keep, around the middle.
        planes: for each view, the cube's axis across its slices; the paper has only 2, the axial view.
        mirrored: whether each view is followed by its mirror image.
        spacing: the cube's voxel size in mm.
        window: the HU values that become 0 and 1.
        margins: for each scale, the pixels that are kept around the box.
    """

    size: int = CANVAS_PX
    planes: tuple[int, ...] = (AXIAL,)
    mirrored: bool = False
    spacing: float = 1.0
    window: Sequence[float] = WINDOW_HU
    margins: Sequence[int] = MARGINS_PX

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> McnPatches:
        """From a bundle's `settings`."""
        size, planes, window = settings["patch_size"], tuple(settings["planes"]), settings.get("window", WINDOW_HU)
        return cls(size, planes, settings["mirrored"], settings["spacing"], window)

    def __call__(self, hu: Floats, box: Floats) -> Floats:
        """A cube and the nodule's box in it, `(3, 2)` in voxels, give `(views, scales, 3, size, size)`."""
        slabs, boxes = slabs_through(hu, box, self.planes, SLICES, self.spacing)
        views = np.stack([self.of_slab(slab, edges) for slab, edges in zip(slabs, boxes, strict=True)])
        return np.concatenate([views, np.flip(views, (2, 3, 4))]) if self.mirrored else views

    def of_slab(self, slab: Floats, box: Floats) -> Floats:
        """Slices `(..., 3, S, S)` and the box in their plane, `(2, 2)`, give `(..., scales, 3, size, size)`."""
        return self.at_scales(windowed(slab, self.window), box)

    def at_scales(self, values: Floats, box: Floats) -> Floats:
        """As `of_slab`, for slices that are windowed already."""
        scales = []
        for margin in self.margins:
            rows, columns = (self._weights(edges, margin, values.shape[-1]) for edges in box)
            scales.append(rows @ values @ columns.T)
        return np.stack(scales, axis=-4).astype(np.float32)

    def _weights(self, edges: Floats, margin_px: int, count: int) -> Floats:
        """Cropping, padding and resizing along one axis, as one matrix.

        A pixel that the box's edge crosses keeps its share, so the patch changes smoothly with the outline.
        """
        pixel = PIXEL_MM / self.spacing
        step = pixel * (CANVAS_PX + 2 * margin_px) / CANVAS_PX
        positions = edges.mean() + (np.arange(self.size) - (self.size - 1) / 2) * step
        start, stop = max(edges[0] - margin_px * pixel, -0.5), min(edges[1] + margin_px * pixel, count - 0.5)
        share = np.clip(np.minimum(positions - start, stop - positions) / step + 0.5, 0, 1)
        return (linear_weights(positions, count) * share[:, None]).astype(np.float32)
