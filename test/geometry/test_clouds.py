import numpy as np
import pytest

from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.clouds import cloud_from_depth, depth_from_inverse


def test_depth_follows_rep_117():
    inverse, known = np.array([0.5, 0.5, 3, 0.01, 0, -0.1], np.float32), np.array([1, 0, 1, 1, 1, 1], bool)
    np.testing.assert_equal(depth_from_inverse(inverse, known, (0.5, 10)), [2, np.nan, -np.inf, np.inf, np.inf, np.inf])


def test_points_lie_on_their_rays_and_none_flies():
    depth_m = np.tile(np.array([1, 1, 1, 1.5, 2, 2, np.nan, np.inf], np.float32), (4, 1))
    points = cloud_from_depth(depth_m, np.full((4, 8, 3), (10, 20, 30), np.uint8), Pinhole((8, 4), 10, 20, 3, 1))
    assert sorted(points["xyz"][:, 2]) == [1] * 12 + [2] * 8
    assert points["xyz"][-1] == pytest.approx([0.4, 0.2, 2])
    assert points["bgra"][0].tolist() == [30, 20, 10, 255]
