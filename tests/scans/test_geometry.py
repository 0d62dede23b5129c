import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.scans import ball

from monai_nodule import InputError, Scan
from monai_nodule.outline.measurements import centroid
from monai_nodule.scans.geometry import Geometry
from monai_nodule.scans.grid import Grid


@st.composite
def geometries(draw):
    """Any turn, handedness, pixel size, tilt and uneven spacing, or else any order of the patient's axes."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    oblique, tilted, uneven = (draw(st.booleans()) for _ in range(3))
    turn = Rotation.from_quat(rng.normal(size=4)).as_matrix() if oblique else np.eye(3)[rng.permutation(3)]
    turn = turn * rng.choice([-1, 1], (3, 1))
    axes = turn[:2] * rng.uniform(0.6, 1.1, (2, 1))
    steps = rng.uniform(1, 1.5, 30) if uneven else np.full(30, rng.uniform(1, 2))
    origins = np.cumsum(steps)[:, None] * (turn[2] + tilted * rng.uniform(-0.5, 0.5) * turn[1])
    return Geometry((60, 64, 30), axes, origins + rng.uniform(-300, 300, 3))


@given(geometries())
def test_a_ball_is_sampled_at_its_true_place_and_size(geometry):
    positions = geometry.lps_from_voxel(np.moveaxis(np.indices(geometry.shape), 0, -1))
    centre = positions[30, 32, 15] + 0.3
    scan = Scan(geometry, ball(positions, centre, 14).__getitem__)
    grid = Grid.around(centre, size=20)
    shares = np.clip((scan.sample(grid) + 850) / 850, 0, 1)
    assert grid.lps_from_voxel(centroid(shares)) == pytest.approx(centre, abs=0.15)
    assert shares.sum() == pytest.approx(np.pi / 6 * 14**3, rel=0.04)


@given(geometries(), st.tuples(*[st.floats(-20, 80)] * 3))
def test_voxels_and_positions_convert_back_and_forth(geometry, voxel):
    assert np.array(geometry.voxel_from_lps(*geometry.lps_from_voxel(voxel))) == pytest.approx(voxel, abs=1e-3)


def stack(heights):
    return Geometry((4, 4, len(heights)), np.eye(3)[:2], np.outer(heights, [0, 0, 1]))


@pytest.mark.parametrize("missing", [[1], [20], [20, 22], [20, 21, 22], [38]])
def test_missing_slices_are_gaps(missing):
    heights = np.delete(np.arange(40) * 2.5, missing)
    assert np.array_equal(stack(heights).gaps, np.diff(heights) > 2.5)


@pytest.mark.parametrize("steps", [[1] * 20 + [2.5] * 20, [1, 2] * 20, [1.25, 1.2, 1.3] * 10])
def test_uneven_spacing_is_no_gap(steps):
    assert not stack(np.cumsum(steps)).gaps.any()


@pytest.mark.parametrize("diagonal", [(1, 0, 1), (1, 1, 0), (1, np.nan, 1)])
def test_a_degenerate_affine_is_refused(diagonal):
    with pytest.raises(InputError, match="no usable position"):
        Geometry.from_affine(np.diag([*diagonal, 1]), (5, 5, 5))


def test_padding_is_raised_to_air_before_it_is_interpolated():
    hu = np.zeros((4, 4, 4), np.int16)
    hu[:2] = -3024
    scan = Scan.from_array(hu, affine_lps=np.diag([2.0, 2, 2, 1]))
    assert scan.sample(Grid((2, 2, 2), 3, 1.0))[:, 0, 0].tolist() == [-1024, -512, 0]


def test_a_grid_lies_on_whole_millimetres_around_its_centre():
    assert Grid.around((10.2, -0.2, 72 - 1e-6)).origin == (-14, -25, 48)
