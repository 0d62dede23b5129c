"""What the outline knows of a nodule, as numbers: its size, shape, density, surroundings and traits."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from monai_nodule.arrays import logit
from monai_nodule.outline.outline import Outline
from monai_nodule.outline.traits import ATTRIBUTES

DESCRIPTORS = (
    "outline_rating",
    "log_volume",
    "log_long_axis",
    "flatness",
    "solidity",
    "mean_density",
    "calcium",
    "attached",
    "surround_density",
    *ATTRIBUTES,
)
_SURROUND_MM = 4


def describe(outline: Outline) -> dict[str, float]:
    """Each is smooth in the outline's shares, so that two clicks in one nodule give the same values."""
    size, spacing = outline.measurements, outline.grid.spacing
    reach = round(_SURROUND_MM / spacing)
    box = tuple(slice(max(int(low) - reach - 1, 0), int(high) + reach + 3) for low, high in outline.box)
    hu, shares = outline.hu[box], outline.shares[box]
    voxels = np.argwhere(shares > 0.05)
    spreads = np.sqrt(np.linalg.eigvalsh(np.cov(voxels.T, aweights=shares[shares > 0.05], ddof=0)) + 1 / 12)
    surround = ndimage.maximum_filter(shares, 2 * reach + 1) * (1 - ndimage.maximum_filter(shares, 3)) + 1e-6
    values = {
        "outline_rating": logit((outline.traits["rating"] - 1) / 4),
        "log_volume": np.log(size.volume_mm3),
        "log_long_axis": np.log(max(size.long_axis_mm, spacing)),
        "flatness": np.log(spreads[0] / spreads[2]),
        # The volume against that of the ellipsoid with the same moments: lobes and spicules lower it.
        "solidity": shares.sum() / (4 / 3 * np.pi * np.prod(spreads * 5**0.5)),
        "mean_density": np.average(np.minimum(hu, 200), weights=shares) / 1000,
        "calcium": np.sqrt(np.average(np.clip((hu - 150) / 250, 0, 1), weights=shares)),
        "attached": np.average(np.clip((hu + 400) / 300, 0, 1), weights=surround),
        "surround_density": np.average(np.minimum(hu, -500), weights=surround) / 1000,
    }
    return {name: float(value) for name, value in values.items()} | {name: outline.traits[name] for name in ATTRIBUTES}
