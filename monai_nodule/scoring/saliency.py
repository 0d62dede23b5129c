"""Which parts of a nodule's cube each model's score rests on, by occlusion (Zeiler and Fergus, 2014).

Occlusion runs a bundle's whole chain, so it also works where there is no gradient: through RGD's radiomics,
3D-MCN's detached fusion and a user's own transforms.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Floats, vector
from monai_nodule.outline.outline import Outline
from monai_nodule.scans.grid import Grid
from monai_nodule.scoring.models import Models

LUNG_HU = -850
_BLOCKS = 6  # along each axis
_MARGIN_MM = 6
_LIKE_LUNG_HU = 100


@dataclass(frozen=True)
class Saliency:
    """How far each model's logit moves when a block of the cube is replaced by lung.

    Attributes:
        grid: the nodule's cube.
        start, block: the first block's first voxel, and each block's edge in voxels.
        changes: by model, the absolute change for each block, as nested lists `(6, 6, 6)`.
    """

    grid: Grid
    start: list[int]
    block: int
    changes: dict[str, list[Any]]

    @classmethod
    def of(cls, outline: Outline, models: Models) -> Saliency:
        """Occlude each block in and around the outline in turn."""
        size, extent = outline.grid.size, np.ptp(outline.box, axis=1).max() + 2 * _MARGIN_MM / outline.grid.spacing
        block = min(math.ceil(extent / _BLOCKS), size // _BLOCKS)
        start = np.rint(outline.box.mean(axis=1) + 0.5 - block * _BLOCKS / 2).astype(int)
        start = start.clip(0, size - block * _BLOCKS)
        whole = models.logits(outline)
        changes = {model: np.zeros((_BLOCKS,) * 3) for model in whole}
        for index in product(range(_BLOCKS), repeat=3):
            part = tuple(slice(first, first + block) for first in start + np.multiply(index, block))
            if np.abs(outline.hu[part] - LUNG_HU).max() > _LIKE_LUNG_HU:
                occluded = outline.hu.copy()
                occluded[part] = LUNG_HU
                for model, prediction in models.predict(outline, occluded).items():
                    changes[model][index] = abs(prediction.logit - whole[model])
        return cls(outline.grid, start.tolist(), block, {model: c.round(5).tolist() for model, c in changes.items()})

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Saliency:
        """Undo `dataclasses.asdict`."""
        origin, size, spacing = values["grid"].values()
        return cls(Grid(vector(origin), size, spacing), values["start"], values["block"], values["changes"])

    def on_cube(self, model: str) -> Floats:
        """Return the model's map on the cube's voxels, interpolated between the blocks and zero beyond them."""
        places = (np.indices((self.grid.size,) * 3) - np.reshape(self.start, (3, 1, 1, 1)) + 0.5) / self.block - 0.5
        blocks = np.array(self.changes[model], np.float32)
        voxels: Floats = ndimage.map_coordinates(blocks, places, order=1, mode="grid-constant")
        return voxels
