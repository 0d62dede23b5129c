"""Training inputs for RGD."""

from __future__ import annotations

import numpy as np

from monai_nodule.arrays import Floats
from monai_nodule.rgd.patches import RgdInputs
from monai_nodule.sampling.example import Example
from monai_nodule.sampling.random_slabs import random_plane, randomly_flipped, rescanned_slab
from monai_nodule.sampling.slabs import Plane

_CENTRE_JITTER_MM = 0.5  # how far the outline network's centre strays from the radiologists'


def draw_image(
    example: Example, centre: Floats, inputs: RgdInputs, rng: np.random.Generator, *, any_plane: bool
) -> Floats:
    """One view `(1, 8, size, size)`, randomly flipped and, with `any_plane`, in a random plane."""
    plane = random_plane(rng) if any_plane else Plane()
    slab, place = inputs.slab(example.hu, _jittered(centre, example, rng), plane)
    if any_plane:
        slab = rescanned_slab(slab, plane, rng)
    return randomly_flipped(inputs.image(slab, place), rng, transposed=any_plane)


def draw_radiomics(example: Example, centre: Floats, inputs: RgdInputs, rng: np.random.Generator) -> Floats:
    """The radiomics of the axial patch, mirrored at random."""
    flips = rng.random(3) < 0.5
    hu, centre = (
        np.flip(example.hu, tuple(np.flatnonzero(flips))),
        np.where(flips, len(example.hu) - 1 - centre, centre),
    )
    slab, place = inputs.slab(hu, _jittered(centre, example, rng), Plane())
    return inputs.radiomics(rescanned_slab(slab, Plane(), rng), place)


def _jittered(centre: Floats, example: Example, rng: np.random.Generator) -> Floats:
    return centre + rng.normal(0, _CENTRE_JITTER_MM / example.spacing, 3)
