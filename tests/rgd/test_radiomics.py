"""Each family against a plain loop written from its equation in Ma et al. 2023."""

from itertools import product
from math import atan2, floor, hypot, log2, pi

import numpy as np
import pytest
import SimpleITK as sitk

from monai_nodule.rgd import radiomics as fast

RNG = np.random.default_rng(0)
# The second has few values, and so many ties and gradients on the edge of a bin.
PATCHES = [
    RNG.integers(-1100, 700, (6, 12, 12)).astype(np.int16),
    (RNG.integers(0, 3, (6, 12, 12)) * 60).astype(np.int16),
]
each_patch = pytest.mark.parametrize("patch", PATCHES)


def inner_voxels(patch):
    return product(*(range(1, size - 1) for size in patch.shape))


@each_patch
def test_volume_lbp(patch):
    expected = np.zeros(2**14)
    for s, y, x in inner_voxels(patch):
        ring = [(y - round(np.sin(2 * pi * p / 4)), x + round(np.cos(2 * pi * p / 4))) for p in range(4)]
        neighbours = [patch[s - 1, y, x], *(patch[t][at] for t in (s - 1, s, s + 1) for at in ring), patch[s + 1, y, x]]
        expected[sum(2**q for q, value in enumerate(neighbours) if value >= patch[s, y, x])] += 1
    assert np.allclose(fast.volume_lbp(patch), expected / expected.sum())


def test_grouped_lbp_ignores_a_quarter_turn():
    own, turned = (fast.volume_lbp(patch) for patch in (PATCHES[0], np.rot90(PATCHES[0], axes=(1, 2))))
    assert not np.allclose(own, turned)
    assert fast.group_lbp(own) == pytest.approx(fast.group_lbp(turned))


@each_patch
def test_hog(patch):
    expected, g = np.zeros((4, 4, 8, 4)), patch.astype(float)
    for z, y, x in inner_voxels(patch):
        gx, gy, gz = g[z, y, x + 1] - g[z, y, x - 1], g[z, y + 1, x] - g[z, y - 1, x], g[z + 1, y, x] - g[z - 1, y, x]
        azimuth = floor(atan2(gy, gx) / (pi / 4) + 1e-9) % 8
        elevation = min(floor((atan2(gz, hypot(gx, gy)) + pi / 2) / (pi / 4) + 1e-9), 3)
        expected[y // 3, x // 3, azimuth, elevation] += hypot(gx, gy, gz)
    assert fast.hog(patch) == pytest.approx((expected / expected.sum(axis=(2, 3), keepdims=True)).ravel(), abs=1e-6)


@each_patch
def test_glcm_features(patch):
    levels, features = np.clip((patch + 1000) // 50, 0, 31), fast.glcm_features(fast.glcm(patch))
    assert len(set(fast.GLCM_OFFSETS)) == 52
    for offset, own in zip(fast.GLCM_OFFSETS, features, strict=True):
        counts = np.zeros((32, 32))
        for here in np.ndindex(patch.shape):
            there = tuple(a + b for a, b in zip(here, offset, strict=True))
            if all(0 <= index < size for index, size in zip(there, patch.shape, strict=True)):
                counts[levels[here], levels[there]] += 1
                counts[levels[there], levels[here]] += 1
        cells = [(i - j, count / counts.sum()) for (i, j), count in np.ndenumerate(counts) if count]
        expected = np.sum([(p * p, -p * log2(p), d * d * p, p / (1 + d * d)) for d, p in cells], axis=0)
        assert own == pytest.approx(expected, rel=1e-4)


def test_glcm_features_are_pyradiomics():
    glcm = pytest.importorskip("radiomics.glcm", reason="needs the radiomics extra")
    patch = PATCHES[0]
    image, mask = (
        sitk.GetImageFromArray(fast.grey_levels(patch)),
        sitk.GetImageFromArray(np.ones(patch.shape, np.uint8)),
    )
    theirs = glcm.RadiomicsGLCM(image, mask, binWidth=1, distances=[1]).execute()
    nearest = np.abs(fast.GLCM_OFFSETS).max(axis=1) == 1
    expected = [float(theirs[name]) for name in ("JointEnergy", "JointEntropy", "Contrast", "Idm")]
    assert fast.glcm_features(fast.glcm(patch))[nearest].mean(axis=0) == pytest.approx(expected, rel=1e-4)
