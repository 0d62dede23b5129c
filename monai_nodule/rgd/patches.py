"""RGD's input: 56 x 56 pixels by 8 slices at the nodule's centre."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monai_nodule.arrays import Array, Floats
from monai_nodule.outline.measurements import centroid
from monai_nodule.rgd.radiomics import radiomics
from monai_nodule.sampling.slabs import AXIAL, PIXEL_MM, WINDOW_HU, Plane, windowed
from monai_nodule.scans.resampling import linear_weights

PATCH_PX = 56
SLICES = 8
CALCIUM_WINDOW_HU = (-100, 700)


@dataclass(frozen=True)
class RgdInputs:
    """Cuts the inputs of one nodule.

    Attributes:
        size: the pixels a side that the CNNs get the patch in.
        extent: how many of the patch's 56 pixels the CNNs get, around the middle.
        planes: for each view, the cube's axis across its slices; the paper has only 2, the axial view.
        grouped: whether the LBP's codes are grouped.
        channels: 1 is the paper's image; 3 adds the outline, and a window from soft tissue to calcium.
        spacing: the cube's voxel size in mm.
        window: the HU values that become 0 and 1 in the first channel.
    """

    size: int = 128
    extent: int = PATCH_PX
    planes: tuple[int, ...] = (AXIAL,)
    grouped: bool = False
    channels: int = 1
    spacing: float = 1.0
    window: Sequence[float] = WINDOW_HU

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> RgdInputs:
        """From a bundle's `settings`."""
        return cls(
            settings["patch_size"],
            settings["patch_extent"],
            tuple(settings["planes"]),
            settings["grouped_lbp"],
            settings["channels"],
            settings["spacing"],
            settings.get("window", WINDOW_HU),
        )

    def __call__(self, hu: Array, shares: Floats) -> tuple[Floats, Floats]:
        """Images `(views, channels, 8, size, size)`, and the axial patch's radiomics once for each view."""
        centre, images = centroid(shares), []
        for plane in map(Plane, self.planes):
            slab, place = self.slab(hu, centre, plane)
            images.append(self.image(slab, self.slab(shares, centre, plane)[0], place))
        return np.stack(images), np.tile(self.radiomics(*self.slab(hu, centre, Plane())), (len(images), 1))

    def slab(self, hu: Array, centre: Floats, plane: Plane) -> tuple[Floats, Floats]:
        """The eight slices through `centre`, and where it lies in them."""
        (place,) = plane.of_voxels(centre[None], len(hu))
        return plane.slab(hu, place[0], SLICES, self.spacing), place[1:]

    def patch(self, slab: Floats, centre: Floats) -> Floats:
        """The part `(..., 8, size, size)` of the slices that the CNNs get."""
        return self._patch(slab, centre, self.size, self.extent)

    def image(self, slab: Floats, mask: Floats, centre: Floats) -> Floats:
        """The CNNs' input `(channels, 8, size, size)`, from the slices in HU and those of the mask."""
        hu, inside = self.patch(np.stack([slab, mask]), centre)
        channels = [windowed(hu, self.window), inside, 2 * windowed(hu, CALCIUM_WINDOW_HU)]
        return np.stack(channels[: self.channels], dtype=np.float32)

    def radiomics(self, slab: Floats, centre: Floats) -> Floats:
        """On whole HU, so that rounding noise can't decide the LBP's ties."""
        patch = np.rint(np.minimum(self._patch(slab, centre, PATCH_PX, PATCH_PX), 3071)).astype(np.int16)
        return radiomics(patch, grouped=self.grouped)

    def _patch(self, slab: Floats, centre: Floats, size: int, extent: int) -> Floats:
        steps = (np.arange(size) - (size - 1) / 2) * extent * PIXEL_MM / size / self.spacing
        rows, columns = (linear_weights(middle + steps, slab.shape[-1]) for middle in centre)
        return rows @ slab @ columns.T
