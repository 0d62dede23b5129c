"""RGD's inputs, on cubes whose value at any position is known without interpolating."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from monai_nodule.rgd.patches import RgdInputs
from monai_nodule.rgd.radiomics import radiomics

SLOPES = np.array([7.0, -11.0, 17.0])  # HU a voxel


def ramp(voxels):
    return (voxels - 25) @ SLOPES - 100


def patch_positions(centre, axis, size, width_mm, spacing=1.0):
    """In voxels, `(8, size, size, 3)`: the middles of the pixels of eight slices, 1 mm apart across `axis`."""
    pixels = np.linspace(-width_mm / 2, width_mm / 2, 2 * size + 1)[1::2]
    across, *in_plane = np.meshgrid(np.arange(-3.5, 4), pixels, pixels, indexing="ij")
    in_plane.insert(axis, across)
    return centre + np.stack(in_plane, axis=-1) / spacing


def box_at(corner):
    """A nodule of 5 x 6 x 7 voxels in a cube of 50, and its centre."""
    inside = np.zeros((50, 50, 50), np.float32)
    inside[tuple(map(slice, corner, np.add(corner, (5, 6, 7))))] = 1
    return inside, np.add(corner, (2, 2.5, 3))


CUBE = ramp(np.moveaxis(np.indices((50, 50, 50)), 0, -1)).astype(np.float32)


@given(st.tuples(*[st.integers(18, 24)] * 3), st.sampled_from([1.0, 1.25]))
def test_each_compact_view_has_both_windows_and_the_outline_around_the_nodules_centre(corner, spacing):
    inside, centre = box_at(corner)
    inputs = RgdInputs(size=32, extent=46, planes=(0, 1, 2), grouped=True, channels=3, spacing=spacing)
    images, features = inputs(CUBE, inside)
    assert (images.shape, features.shape) == ((3, 3, 8, 32, 32), (3, 180 + 512 + 208))
    for axis, (image, outline, dense) in enumerate(images):
        positions = patch_positions(centre, axis, 32, 46 * 0.7, spacing)
        assert np.allclose(image, np.interp(ramp(positions), [-1000, 600], [0, 1]), atol=1e-5)
        assert np.allclose(dense, np.interp(ramp(positions), [-100, 700], [0, 2]), atol=1e-5)
        assert np.allclose(outline, ndimage.map_coordinates(inside, np.moveaxis(positions, -1, 0), order=1), atol=1e-5)


def test_the_papers_input_is_56_axial_pixels_resized_to_128_and_saturates_at_the_windows_ends():
    inside, centre = box_at((22, 21, 23))
    images, features = RgdInputs()(4 * CUBE, inside)
    assert (images.shape, features.shape) == ((1, 1, 8, 128, 128), (1, 2**14 + 512 + 208))
    expected = np.interp(4 * ramp(patch_positions(centre, 2, 128, 56 * 0.7)), [-1000, 600], [0, 1])
    assert (expected.min(), expected.max()) == (0, 1)
    assert np.allclose(images[0, 0], expected, atol=1e-5)


def test_every_view_gets_the_radiomics_of_the_whole_axial_patch_whatever_the_cnns_see():
    inside, centre = box_at((22, 21, 23))
    hu = np.random.default_rng(0).normal(-300, 400, inside.shape).astype(np.float32)
    patch = ndimage.map_coordinates(hu, np.moveaxis(patch_positions(centre, 2, 56, 56 * 0.7), -1, 0), order=1)
    expected = radiomics(np.rint(patch).astype(np.int16), grouped=True)
    _, features = RgdInputs(size=32, extent=46, planes=(0, 1), grouped=True)(hu, inside)
    # A value that lies halfway between two whole HU may be rounded either way.
    assert features == pytest.approx(np.stack([expected, expected]), rel=2e-3, abs=1e-3)
