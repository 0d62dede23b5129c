"""Training patches for 3D-MCN."""

from __future__ import annotations

import numpy as np

from monai_nodule.arrays import Floats, Ints
from monai_nodule.mcn.patches import SLICES, McnPatches
from monai_nodule.sampling.example import Example
from monai_nodule.sampling.random_slabs import random_plane, randomly_flipped, rescanned_slab
from monai_nodule.sampling.slabs import Plane

# How far the outline network's box strays from the radiologists'.
_EDGE_JITTER_MM = 0.4
_SIZE_JITTER = 0.06


def draw_patches(
    example: Example, voxels: Ints, patches: McnPatches, rng: np.random.Generator, *, any_plane: bool
) -> Floats:
    """One view `(scales, 3, size, size)` of the nodule made of `voxels`, randomly flipped.

    With `any_plane` the slices also lie in a random plane, as another scanner might show them.
    """
    plane = random_plane(rng) if any_plane else Plane()
    turned = plane.of_voxels(voxels, len(example.hu))
    reach = 0.5 if plane.turn is None else 0.25
    box = _jittered(np.stack([turned.min(axis=0) - reach, turned.max(axis=0) + reach], axis=1), example.spacing, rng)
    slab = plane.slab(example.hu, box[0].mean(), SLICES, example.spacing)
    if any_plane:
        slab = rescanned_slab(slab, plane, rng)
    return randomly_flipped(patches.of_slab(slab, box[1:]), rng, transposed=any_plane)


def _jittered(box: Floats, spacing: float, rng: np.random.Generator) -> Floats:
    middle = box.mean(axis=1, keepdims=True)
    grown = middle + (box - middle) * np.exp(rng.normal(0, _SIZE_JITTER))
    return np.sort(grown + rng.normal(0, _EDGE_JITTER_MM / spacing, box.shape), axis=1)
