import numpy as np
import pytest

import lf_perception as lfp
from lf_perception.evaluation.scores import psnr_y
from lf_perception.geometry.clouds import MIN_CONFIDENCE
from lf_perception.geometry.selection import grid_positions

from support.scenes import FOCAL_PX, POSITIONS, RANGE, SIZE, photograph, steps, wall

TARGETS = np.array([[0.05, 0.04], [0.13, -0.01], [0.08, 0.07]])
BASELINE = 0.11


@pytest.fixture(scope="module")
def scene():
    return photograph(steps(), np.concatenate([POSITIONS, TARGETS]))


@pytest.fixture(scope="module", params=["fast", "quality"])
def array(request):
    return lfp.ArrayReconstructor(POSITIONS, SIZE, RANGE, TARGETS, preset=request.param, backend="cpu")


def assert_right(result, truth, baseline=BASELINE, coverage=0.7):
    passed = result.confidence >= MIN_CONFIDENCE
    assert passed.mean() > coverage
    assert np.mean(np.abs(result.disparity - truth)[passed] * baseline < 1) > 0.98


def test_disparity_and_views_match_the_scene(array, scene):
    views, truth = scene
    result = array(views[:4])
    assert (result.disparity.dtype, result.confidence.dtype, result.views.dtype) == (np.float32, np.float32, np.uint8)
    assert result.disparity.shape == result.confidence.shape == (150, 200)
    assert 0 <= result.confidence.min() <= result.confidence.max() <= 1
    assert_right(result, truth[0])
    for view, expected in zip(result.views, views[4:], strict=True):
        assert psnr_y(view[None], expected[None], 8) > 28


def test_results_belong_to_the_caller(array, scene):
    first = array(scene[0][:4])
    kept = first.disparity.copy(), first.confidence.copy(), first.views.copy()
    array(scene[0][:4, ::-1])
    again = array(scene[0][:4])
    for result in (first, again):
        assert all(map(np.array_equal, (result.disparity, result.confidence, result.views), kept))


def test_the_harshest_contrast_stays_finite(array):
    views = np.random.default_rng(0).integers(0, 2, (4, 50, 50), np.uint8).repeat(3, 1).repeat(4, 2) * 255
    assert np.isfinite(array(views).disparity).all()


def test_grey_views_work(array, scene):
    result = array(scene[0][:4, :, :, 1])
    assert result.views.shape == (3, 150, 200, 3)
    assert_right(result, scene[1][0])


def test_a_darker_and_bluer_camera_changes_neither_depth_nor_views(array, scene):
    views, truth = scene[0][:4].copy(), scene[1]
    even = array(views).views.mean((1, 2))
    views[3] = views[3] * np.array([0.63, 0.7, 0.77])
    result = array(views)
    assert_right(result, truth[0])
    assert np.abs(result.views.mean((1, 2)) / even - 1).max() < 0.02


@pytest.mark.parametrize(("level", "noise"), [(128, 300), (128, 40), (128, 3), (12, 2), (0, 0), (255, 0), (90, 0)])
def test_noise_and_blank_frames_pass_nothing(array, level, noise):
    views = np.random.default_rng(level).normal(level, noise, (4, 150, 200, 3)).clip(0, 255).astype(np.uint8)
    result = array(views)
    assert result.confidence.max() < MIN_CONFIDENCE
    assert np.isfinite(result.disparity).all()


@pytest.mark.parametrize("distance_m", [0.3, 0.45, 0.6])
def test_a_wall_nearer_than_the_range_passes_nothing(array, distance_m):
    assert array(photograph(wall(distance_m), POSITIONS)[0]).confidence.max() < MIN_CONFIDENCE


def test_the_order_of_the_cameras_changes_nothing(scene):
    order = [2, 0, 3, 1]
    a = lfp.ArrayReconstructor(POSITIONS, SIZE, RANGE, TARGETS[:1])(scene[0][:4])
    b = lfp.ArrayReconstructor(POSITIONS[order], SIZE, RANGE, TARGETS[:1], reference=POSITIONS[0])(scene[0][order])
    assert np.array_equal(a.disparity, b.disparity)
    assert np.array_equal(a.views, b.views)


def test_the_unit_and_origin_of_positions_change_nothing(scene):
    metres = lfp.ArrayReconstructor(POSITIONS, SIZE, RANGE)(scene[0][:4])
    millimetres = lfp.ArrayReconstructor(POSITIONS * 1000 + 500, SIZE, np.divide(RANGE, 1000))(scene[0][:4])
    assert np.mean(np.abs(millimetres.disparity * 1000 - metres.disparity) * BASELINE < 0.01) > 0.999
    assert metres.views.shape == (0, 150, 200, 3)


def test_disparity_from_where_there_is_no_camera(scene):
    assert_right(lfp.ArrayReconstructor(POSITIONS, SIZE, RANGE, reference=TARGETS[0])(scene[0][:4]), scene[1][4])


def test_a_cameras_own_view_comes_back(scene):
    view = lfp.ArrayReconstructor(POSITIONS, SIZE, RANGE, POSITIONS[2:3])(scene[0][:4]).views
    assert np.abs(view.astype(int) - scene[0][2]).max() <= 1


def test_one_view_has_no_confidence(scene):
    result = lfp.ArrayReconstructor(POSITIONS[:1], SIZE, (-50, 300), TARGETS, reference=(0.01, 0))(scene[0][:1])
    assert not result.confidence.any()
    assert np.isfinite(result.disparity).all()
    assert psnr_y(result.views[:1], scene[0][:1], 0) > 30


def test_more_cameras_give_better_views():
    grid = grid_positions(POSITIONS, 4, 4)
    views, truth = photograph(steps(), np.concatenate([grid, TARGETS[::2]]))
    scores = []
    for chosen in ([0, 7], [0, 7, 13], list(range(16))):
        result = lfp.ArrayReconstructor(grid[chosen], SIZE, RANGE, TARGETS[::2])(views[chosen])
        assert_right(result, truth[0], coverage=0.6)
        scores.append(psnr_y(result.views, views[16:], 8))
    assert 24 < scores[0] < scores[1] < scores[2]


@pytest.mark.parametrize(("parallax_px", "span_px", "tolerance_px"), [(0.4, 1, 0.1), (-7.3, 20, 0.15), (185, 192, 0.3)])
def test_from_a_fraction_of_a_pixel_to_192(parallax_px, span_px, tolerance_px):
    positions = np.array([[0, 0], [1, 0], [-0.5, 0.1]])
    views, _ = photograph(wall(2), positions * parallax_px * 2 / FOCAL_PX, (480, 96))
    result = lfp.ArrayReconstructor(positions, (480, 96), (0, span_px) if parallax_px > 0 else (-span_px, 0))(views)
    assert np.median(np.abs(result.disparity - parallax_px)) < tolerance_px


def test_a_place_is_found_in_a_table_with_more_values_than_a_float_can_count():
    views, _ = photograph(wall(2), [(0, 0), (0.06, 0), (0.02, 0)], (200, 150))
    views = np.tile(views, (1, 7, 7, 1))
    result = lfp.ArrayReconstructor([(0, 0), (0.06, 0)], (1400, 1050), (50, 200), [(0.02, 0)])(views[:2])
    corner = np.s_[:, -140:-10, -180:-20]
    assert psnr_y(result.views[corner], views[2:][corner], 0) > 36


@pytest.mark.parametrize("size", [(1, 1), (33, 7), (65, 131)])
def test_any_size(size):
    result = lfp.ArrayReconstructor([(0, 0), (0, 1)], size, (-1, 1), [(0, 0.5)])(
        np.full((2, *size[::-1], 3), 77, np.uint8)
    )
    assert result.disparity.shape == size[::-1]
    assert np.abs(result.views.astype(int) - 77).max() <= 1
