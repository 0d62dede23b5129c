import numpy as np
import pytest

from monai_nodule.mcn.patches import McnPatches

BONE = np.full((50, 50, 50), 600.0, np.float32)


def box(width):
    return np.array([[24.5 - width / 2, 24.5 + width / 2]] * 3)


def test_each_scale_is_its_box_and_margin_padded_with_zeros():
    (patches,) = McnPatches()(BONE, box(14))  # 20 pixels
    assert patches.shape == (3, 3, 80, 80)
    assert np.sqrt(patches[:, 1].sum(axis=(1, 2))) == pytest.approx([20, 40 * 80 / 100, 60 * 80 / 120], abs=0.01)


def test_a_margin_is_clipped_to_the_cube():
    (patches,) = McnPatches()(BONE, box(42))
    assert np.sqrt(patches[2, 1].sum()) == pytest.approx(50 / 0.7 * 80 / 120, abs=0.01)


def test_the_slices_are_axial_neighbours_in_a_fixed_window():
    hu = np.broadcast_to(np.arange(50, dtype=np.float32) * 16 - 1000, (50, 50, 50))
    assert McnPatches()(hu, box(14))[0, 0, :, 40, 40] == pytest.approx([0.235, 0.245, 0.255])


def test_the_compact_patch_is_the_middle_of_the_papers():
    hu = np.random.default_rng(0).uniform(-1000, 600, BONE.shape).astype(np.float32)
    assert McnPatches(40)(hu, box(9.3)) == pytest.approx(McnPatches()(hu, box(9.3))[..., 20:60, 20:60], abs=1e-6)
