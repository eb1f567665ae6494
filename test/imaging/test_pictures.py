import numpy as np

from lf_perception.imaging.pictures import colour_disparity, mosaic, refocus


def test_a_mosaic_is_row_major():
    views = np.arange(6, dtype=np.uint8)[:, None, None, None] * np.ones((6, 4, 5, 3), np.uint8)
    assert mosaic(views, 3)[::4, ::5, 0].tolist() == [[0, 1, 2], [3, 4, 5]]


def test_near_is_red_far_is_blue_and_unknown_is_black():
    [[far, near, unknown]] = colour_disparity(np.array([[0, 10, np.nan]], np.float32), 0, 10)
    assert (far.argmax(), near.argmax(), unknown.max()) == (2, 0, 0)


def test_refocusing_gathers_a_point_at_its_own_disparity():
    views = np.zeros((2, 20, 30, 3), np.uint8)
    views[0, 10, 15 + 3], views[1, 10 - 6, 15] = 200, 200
    assert np.argwhere(refocus(views, np.array([[-1.0, 0], [0, 2]]), 3)[..., 0] == 200).tolist() == [[10, 15]]
