"""Hard negatives for the false-positive classifier: clicks without a nodule that are likely to be outlined."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import Floats
from monai_nodule.outline.clicks import free_of_nodules
from monai_nodule.sampling.example import Example


def decoys(example: Example, rng: np.random.Generator) -> Iterator[Floats]:
    """Yield hard negatives as voxel indices: on plain lung, on a vessel and twice on thick ones, if there are any."""
    hu, free = np.minimum(example.hu, 100).astype(np.float32), free_of_nodules(example)
    narrow, broad = (ndimage.uniform_filter(hu, round(mm / example.spacing)) for mm in (5, 21))
    thick = (narrow > -100) & (broad < -420)
    for kind in (hu < -700, (hu > -400) & (broad < -550), thick, thick):
        if len(places := np.argwhere(kind & free)):
            yield rng.choice(places).astype(float)
