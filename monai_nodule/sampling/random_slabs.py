"""Random planes and mirror images for training on slabs."""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation

from monai_nodule.arrays import Floats
from monai_nodule.sampling.slabs import AXIAL, Plane
from monai_nodule.sampling.views import rescanned


def random_plane(rng: np.random.Generator) -> Plane:
    """Half are oblique. The others are interpolated no more than scoring's slabs are."""
    if rng.random() < 0.5:
        return Plane(turn=Rotation.from_quat(rng.normal(size=4)).as_matrix())
    return Plane(int(rng.choice([0, 1, AXIAL, AXIAL])))


def rescanned_slab(slab: Floats, plane: Plane, rng: np.random.Generator, *, harsh: bool = False) -> Floats:
    """Return a slab `(slices, S, S)` in HU as another scanner might show it; see `views.rescanned`."""
    return np.moveaxis(rescanned(np.moveaxis(slab, 0, plane.axis), rng, harsh=harsh), plane.axis, 0)


def twins(slab: Floats, plane: Plane, rng: np.random.Generator) -> list[Floats]:
    """Return an augmented pair, the slab as two scanners might show it, for the consistency loss."""
    return [rescanned_slab(slab, plane, rng, harsh=harsh) for harsh in (False, True)]


def randomly_flipped(patches: Floats, rng: np.random.Generator, *, transposed: bool) -> Floats:
    """Flips the last three axes at random and, with `transposed`, swaps the last two half of the time."""
    patches = np.flip(patches, tuple(np.flatnonzero(rng.random(3) < 0.5) - 3))
    return np.ascontiguousarray(patches.swapaxes(-1, -2) if transposed and rng.random() < 0.5 else patches)
