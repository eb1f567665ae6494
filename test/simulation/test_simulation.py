import cv2
import numpy as np
import pytest

from lf_perception.simulation.flaws import Flaws
from lf_perception.simulation.light_fields import random_light_field
from lf_perception.simulation.render import Snapshot, pinhole_slopes
from lf_perception.simulation.scene import Body, Scene, Shape


@pytest.mark.parametrize(("shape", "front_m"), [(Shape.BOX, 2.5), (Shape.ELLIPSOID, 2.5), (Shape.CARD, 3)])
def test_depth_is_exact(shape, front_m):
    _, depth_m = Snapshot(Scene((Body(shape, (0.2, 0, 3), (0.4, 0.3, 0.5)),))).view(
        (0.2, 0, 0), pinhole_slopes((41, 31), 40)
    )
    assert depth_m[15, 20] == pytest.approx(front_m, abs=1e-5)
    assert depth_m[0, 0] == np.inf


@pytest.mark.parametrize(("shape", "front_m"), [(Shape.CYLINDER, 2.7), (Shape.CONE, 2.85)])
def test_depth_of_upright_round_things_is_exact(shape, front_m):
    scene = Scene((Body(shape, (0, 0, 3), (0.4, 0.3, 0.5), rotation=(np.pi / 2, 0, 0)),))
    assert Snapshot(scene).view((0, 0, 0), pinhole_slopes((41, 31), 40))[1][15, 20] == pytest.approx(front_m, abs=1e-5)


def test_bodies_move():
    scene = Scene((Body(Shape.BOX, (0, 0, 3), (1, 1, 1), swing_m=(0, 0, 0.5), swing_hz=0.25),))
    assert Snapshot(scene, 1.0).view((0, 0, 0), pinhole_slopes((5, 5), 40))[1] == pytest.approx(2.5)


@pytest.mark.parametrize("seed", range(4))
def test_true_disparity_carries_one_view_onto_another(seed):
    positions = np.array([[0, 0], [1, -0.5]])
    field = random_light_field(np.random.default_rng(seed), positions, (96, 64), 8)
    places = np.mgrid[:96, :64].T - field.disparity[0, ..., None] * positions[1]
    there = cv2.remap(field.disparity[1], places.astype(np.float32), None, cv2.INTER_LINEAR)
    assert np.median(np.abs(there - field.disparity[0])) < 0.01
    assert np.array_equal(field.views, random_light_field(np.random.default_rng(seed), positions, (96, 64), 8).views)


def test_each_flaw_does_what_it_says():
    rng, grey = np.random.default_rng(0), np.full((60, 80, 3), 128, np.uint8)
    assert np.array_equal(Flaws().apply(grey, rng), grey)
    assert Flaws(gain=0.5, white_balance=(1, 1, 1.5)).apply(grey, rng)[0, 0].tolist() == [64, 64, 96]
    assert Flaws(gamma=2).apply(grey, rng)[0, 0, 0] == 64
    assert Flaws(noise=0.02).apply(grey, rng).std() == pytest.approx(0.02 * 255, rel=0.05)
    assert Flaws(vignetting=0.4).apply(grey, rng)[30, 0, 0] == 115
    grey[30, 40] = 255
    assert Flaws(misalignment_px=(2, -1, 0)).apply(grey, rng)[29, 42, 0] == 255
    assert Flaws(blur_px=1).apply(grey, rng)[30, 40, 0] == pytest.approx(128 + 127 / (2 * np.pi), abs=1)
