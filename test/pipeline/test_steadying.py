import numpy as np
import pytest

import lf_perception as lfp
from lf_perception.geometry.clouds import MIN_CONFIDENCE
from lf_perception.simulation.scene import Scene

from support.scenes import POSITIONS, RANGE, SIZE, card, photograph, steps, wall


def cameras(steady):
    return lfp.ArrayReconstructor(POSITIONS, SIZE, RANGE, [(0.05, 0.04)], steady=steady)


@pytest.fixture(scope="module")
def alone():
    return cameras(False)


def noisy(views, seed):
    return np.random.default_rng(seed).normal(views, 3).round().clip(0, 255).astype(np.uint8)


def test_a_still_noisy_scene_flickers_less_and_is_no_less_right(alone):
    (views, truth), figures = photograph(steps(), POSITIONS), []
    for array in (alone, cameras(True)):
        results = [array(noisy(views, seed)) for seed in range(10)][5:]
        disparity, pictures = (np.array([getattr(r, name) for r in results], float) for name in ("disparity", "views"))
        jumps = np.mean(np.abs(np.diff(pictures.mean(-1), axis=0)) > 8)
        figures.append((np.abs(np.diff(disparity, axis=0)).mean(), jumps, np.median(np.abs(disparity - truth[0]))))
    assert (np.divide(*figures[::-1]) < (0.5, 0.5, 1)).all()


def test_a_moving_thing_leaves_no_trail(alone):
    array = cameras(True)
    for frame, x in enumerate([0, 0, 0, 0, 0.01, 0.03, 0.08]):
        views = noisy(photograph(Scene((card((0, 0, 4)), card((x, 0, 1), 0.1, 13))), POSITIONS)[0], frame)
        result = array(views)
    expected, swept = alone(views), np.s_[50:100, 75:145]
    assert np.array_equal(result.disparity[swept], expected.disparity[swept])
    # Confidence also depends on that of the 16 px around.
    assert np.allclose(result.confidence[66:84, 91:129], expected.confidence[66:84, 91:129], atol=1e-5)
    assert not np.array_equal(result.disparity[:, :30], expected.disparity[:, :30])


def test_depth_that_changes_behind_an_unchanged_picture_is_unknown_and_then_followed(alone):
    near, array = photograph(wall(2), POSITIONS)[0], cameras(True)
    far = photograph(wall(2), POSITIONS / 2)[0]
    for _ in range(6):
        array(near)
    assert np.mean(array(far).confidence >= MIN_CONFIDENCE) < 0.001
    for _ in range(5):
        result = array(far)
    assert np.median(np.abs(result.disparity - alone(far).disparity)) < 0.01
    assert np.mean(result.confidence >= MIN_CONFIDENCE) > 0.8


def test_covering_the_other_cameras_takes_the_confidence_away_at_once():
    views, array = photograph(steps(), POSITIONS)[0], cameras(True)
    for _ in range(6):
        array(views)
    views[1:] = 20
    assert array(views).confidence.max() < MIN_CONFIDENCE
