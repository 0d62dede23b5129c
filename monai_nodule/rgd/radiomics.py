"""RGD's three families of texture features, after equations 1 to 4 of Ma et al. 2023.

Each takes a patch of whole Hounsfield units, indexed slice, row, column.
"""

from __future__ import annotations

from functools import cache
from itertools import product

import numpy as np

from monai_nodule.arrays import Array, Floats, Ints

# Equation 2's order: the centre of the slice before, the rings of the three slices, the centre of the slice after.
_RING = ((0, 1), (-1, 0), (0, -1), (1, 0))
LBP_NEIGHBOURS = ((-1, 0, 0), *((step, *place) for step in (-1, 0, 1) for place in _RING), (1, 0, 0))
LBP_CODES = 2 ** len(LBP_NEIGHBOURS)
LBP_GROUPS = 6 * 5 * 6

HOG_CELLS, HOG_AZIMUTHS, HOG_ELEVATIONS = 4, 8, 4

GLCM_LOWEST_HU, GLCM_BIN_HU, GLCM_LEVELS = -1000, 50, 32
_DIRECTIONS = [step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]
GLCM_OFFSETS = [
    (z * distance, y * distance, x * distance)
    for z, y, x in _DIRECTIONS
    for distance in ((1, 2, 3, 4) if z else (1, 2, 4, 8))
]


def radiomics(patch: Array, *, grouped: bool) -> Floats:
    """The paper's FR: LBP, HOG and GLCM in a row. `grouped` reduces the LBP by `group_lbp`."""
    lbp = volume_lbp(patch)
    return np.concatenate(
        [group_lbp(lbp) if grouped else lbp, hog(patch), glcm_features(glcm(patch)).ravel()], dtype=np.float32
    )


def radiomics_width(*, grouped: bool) -> int:
    """Return the number of values that `radiomics` gives."""
    return (LBP_GROUPS if grouped else LBP_CODES) + HOG_CELLS**2 * HOG_AZIMUTHS * HOG_ELEVATIONS + 4 * len(GLCM_OFFSETS)


def volume_lbp(patch: Array) -> Floats:
    """Equations 1 and 2 with L = 1, P = 4, R = 1: the normalised histogram of the inner voxels' codes."""
    centre = patch[1:-1, 1:-1, 1:-1]
    codes = np.zeros(centre.shape, np.uint16)
    for offset in reversed(LBP_NEIGHBOURS):
        codes += codes
        codes += (
            patch[tuple(slice(1 + step, size - 1 + step) for step, size in zip(offset, patch.shape, strict=True))]
            >= centre
        )
    return np.bincount(codes.ravel(), minlength=LBP_CODES) / codes.size


def group_lbp(histogram: Floats) -> Floats:
    """Joins the codes that have as many bits set in each of the three slices, which no turn of the ring changes."""
    return np.bincount(_lbp_group_of_code(), histogram, LBP_GROUPS).astype(float)


@cache
def _lbp_group_of_code() -> Ints:
    bits = np.arange(LBP_CODES)[:, None] >> np.arange(len(LBP_NEIGHBOURS)) & 1
    groups: Ints = (bits[:, :5].sum(axis=1) * 5 + bits[:, 5:9].sum(axis=1)) * 6 + bits[:, 9:].sum(axis=1)
    return groups


def hog(patch: Array) -> Floats:
    """Equation 3: in each of 4 x 4 x 1 cells, the inner voxels' gradient magnitudes by direction, summing to 1."""
    values = patch.astype(np.float32)
    gz = values[2:, 1:-1, 1:-1] - values[:-2, 1:-1, 1:-1]
    gy = values[1:-1, 2:, 1:-1] - values[1:-1, :-2, 1:-1]
    gx = values[1:-1, 1:-1, 2:] - values[1:-1, 1:-1, :-2]
    flat, steep = gx * gx + gy * gy, gz * gz
    # Both angles fall into bins of 45 degrees, which signs and comparisons find exactly and without arctangents.
    lower = (gy < 0) | ((gy == 0) & (gx < 0))
    sign = 1 - 2 * lower.view(np.int8)
    x, y = gx * sign, gy * sign
    azimuth = 4 * lower.view(np.uint8) + (y > 0) * ((y >= x).view(np.uint8) + (x <= 0) + (y <= -x))
    elevation = ((gz >= 0) | (steep <= flat)).view(np.uint8) + (gz >= 0) + ((gz > 0) & (steep >= flat))

    rows, columns = (np.arange(1, size - 1) * HOG_CELLS // size for size in patch.shape[1:])
    directions = HOG_AZIMUTHS * HOG_ELEVATIONS
    bins = (rows[:, None] * HOG_CELLS + columns) * directions + (azimuth * HOG_ELEVATIONS + elevation)
    cells = np.bincount(bins.ravel(), np.sqrt(flat + steep).ravel(), HOG_CELLS**2 * directions).reshape(-1, directions)
    normalised: Floats = (cells / np.maximum(cells.sum(axis=1, keepdims=True), 1e-6)).ravel()
    return normalised


def grey_levels(patch: Array) -> Ints:
    """Return each voxel's grey level for the GLCM: 32 bins of 50 HU, from -1000 HU."""
    return np.clip((patch - GLCM_LOWEST_HU) // GLCM_BIN_HU, 0, GLCM_LEVELS - 1).astype(np.int16)


def glcm(patch: Array) -> Floats:
    """Equation 4: a symmetric, normalised co-occurrence matrix for each of `GLCM_OFFSETS`."""
    levels = grey_levels(patch)
    scaled = levels * np.int16(GLCM_LEVELS)
    counts = []
    for offset in GLCM_OFFSETS:
        here = tuple(slice(max(-step, 0), size - max(step, 0)) for step, size in zip(offset, patch.shape, strict=True))
        there = tuple(slice(part.start + step, part.stop + step) for part, step in zip(here, offset, strict=True))
        counts.append(np.bincount((scaled[here] + levels[there]).ravel(), minlength=GLCM_LEVELS**2))
    matrices = np.array(counts, np.float32).reshape(-1, GLCM_LEVELS, GLCM_LEVELS)
    matrices = matrices + matrices.transpose(0, 2, 1)
    normalised: Floats = matrices / matrices.sum(axis=(1, 2), keepdims=True)
    return normalised


def glcm_features(matrices: Floats) -> Floats:
    """Energy, entropy (bits), contrast and homogeneity of each matrix, `(matrices, 4)`."""
    p = matrices.reshape(len(matrices), -1)
    apart = np.square(np.subtract.outer(*[np.arange(GLCM_LEVELS, dtype=np.float32)] * 2)).ravel()
    entropy = -(p * np.log2(np.maximum(p, 1e-30))).sum(axis=1)
    return np.stack([(p * p).sum(axis=1), entropy, p @ apart, p @ (1 / (1 + apart))], axis=1)
