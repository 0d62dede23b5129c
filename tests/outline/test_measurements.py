import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_nodule.outline.measurements import measure, soft_box


@given(st.floats(4, 30), st.floats(0.6, 1), st.floats(0, np.pi), st.floats(0, 1))
def test_an_ellipsoid_has_its_true_axes_and_volume(long, ratio, angle, shift):
    short = max(long * ratio, 4)
    x, y, z = np.ix_(*[(np.arange(36 * 3) - 1) / 3 - 17 - shift] * 3)
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    inside = (u / long) ** 2 + (v / short) ** 2 + (z / short) ** 2 <= 0.25
    shares = inside.reshape(36, 3, 36, 3, 36, 3).mean(axis=(1, 3, 5))
    size = measure(np.full(shares.shape, 30.0), shares, 1.0)
    assert (size.long_axis_mm, size.short_axis_mm) == pytest.approx((long, short), abs=0.5)
    assert size.volume_mm3 == pytest.approx(np.pi / 6 * long * short**2, rel=0.05)
    assert size.mean_hu == pytest.approx(30)


def test_the_box_moves_by_the_share_of_its_last_slice():
    shares = np.zeros((10, 10, 10))
    shares[2:5, 3:8, 4:6] = 1
    shares[5, 3:8, 4:6] = 0.25
    assert soft_box(shares).tolist() == [[1.5, 4.75], [2.5, 7.5], [3.5, 5.5]]
