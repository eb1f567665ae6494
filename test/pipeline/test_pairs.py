"""The format 3 models, which the presets run for two cameras."""

import numpy as np
import pytest

import lf_perception as lfp

from support.scenes import POSITIONS, RANGE, SIZE, photograph, steps, wall

PAIR = POSITIONS[:2]


@pytest.fixture(scope="module", params=["fast", "quality"])
def pair(request):
    return lfp.ArrayReconstructor(PAIR, SIZE, RANGE, preset=request.param, backend="cpu")


def test_valid_pixels_are_within_the_tolerance(pair):
    views, truth = photograph(steps(), PAIR)
    result, baseline = pair(views), np.abs(PAIR[1]).max()
    is_right = np.abs(result.disparity - truth[0]) < np.maximum(0.1 * truth[0], 1 / baseline)
    assert result.valid.mean() > 0.7
    assert is_right[result.valid].mean() > 0.98
    assert np.array_equal(result.valid, result.valid_probability >= 0.75)


@pytest.mark.parametrize(("level", "noise"), [(128, 300), (128, 40), (128, 3), (12, 2), (0, 0), (255, 0), (90, 0)])
def test_noise_and_blank_frames_give_no_distance(pair, level, noise):
    views = np.random.default_rng(level).normal(level, noise, (2, *SIZE[::-1], 3)).clip(0, 255).astype(np.uint8)
    assert pair(views).valid.mean() == 0


@pytest.mark.parametrize("covered", [0, 1])
def test_one_covered_lens_gives_no_distance(pair, covered):
    views, _ = photograph(steps(), PAIR)
    views[covered] = np.random.default_rng(0).normal(12, 2, views.shape[1:]).clip(0, 255)
    assert pair(views).valid.mean() == 0


@pytest.mark.parametrize("distance_m", [0.3, 0.45, 0.6])
def test_a_wall_nearer_than_the_range_gives_no_distance(pair, distance_m):
    assert pair(photograph(wall(distance_m), PAIR)[0]).valid.mean() == 0


def test_noise_gives_no_distance_from_between_the_cameras():
    pair = lfp.ArrayReconstructor(PAIR, SIZE, RANGE, reference=PAIR.mean(0), preset="quality")
    assert not pair(np.random.default_rng(128).normal(128, 3, (2, *SIZE[::-1], 3)).astype(np.uint8)).valid.any()
    assert pair(photograph(steps(), PAIR)[0]).valid.mean() > 0.7
