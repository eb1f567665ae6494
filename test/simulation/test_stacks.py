import cv2
import numpy as np
import pytest

from lf_perception.geometry.optics import Aperture
from lf_perception.imaging.light_field import LightField
from lf_perception.simulation.stacks import shift_and_add

from support.scenes import disc, poster


def test_a_plane_sees_round_the_edge_of_a_blurred_occluder():
    """A white card at disparity 2 covers the left half of a black wall at 0, which has one bright line behind it."""
    positions = np.array([(x, 0.0) for x in range(-4, 5)])
    views = np.zeros((9, 4, 40, 3), np.uint8)
    views[:, :, 17] = 90
    for view, (x, _) in zip(views, positions, strict=True):
        view[:, : 20 - 2 * int(x)] = 180
    far, near = shift_and_add(LightField(views, positions), [0, 2])[:, 0, :, 0]
    assert near[:20].tolist() == [180] * 20
    assert near[20:].max() <= 10
    assert far[16:18].tolist() == [6 * 20, 6 * 20 + 3 * 10]


@pytest.mark.parametrize("blur_px", [0, 7, 24])
def test_a_few_views_of_a_wall_add_up_to_the_discs_own_blur(blur_px):
    texture, aperture = poster((80, 60), margin=20).astype(np.uint8), Aperture.sampled("disc", 5)
    field = LightField(
        np.array([texture] * len(aperture.points)),
        aperture.points,
        np.zeros((len(aperture.points), 100, 120), np.float32),
    )
    [plane] = shift_and_add(field, [blur_px], aperture.shares, aperture.cell)
    expected = cv2.filter2D(texture.astype(np.float32), -1, disc(blur_px))
    assert np.abs(plane - expected)[20:-20, 20:-20].mean() < 1
