import numpy as np
import pytest

from lf_perception.evaluation import quality
from lf_perception.evaluation.scores import bad_percent, psnr_y


def test_psnr_is_of_studio_range_luma_inside_the_border():
    truth = np.full((1, 50, 50, 3), 100, np.uint8)
    views = truth + 1
    views[:, :22] = 0
    assert psnr_y(views, truth) == pytest.approx(20 * np.log10(255**2 / 219))


def test_a_missing_estimate_is_bad_and_missing_truth_is_not_counted():
    assert bad_percent(np.array([0, 1, 1.1, np.nan, 9]), np.array([0, 0, 0, 0, np.nan])) == 50


@pytest.mark.parametrize(
    ("preset", "scene", "least_db"),
    [("fast", "hci/bicycle", 31.9), ("quality", "hci/bicycle", 34.3), ("quality", "lytro/2067", 44.0)],
)
def test_views_of_public_light_fields(lfp, data, tmp_path, preset, scene, least_db):
    assert lfp("evaluate", data / scene, "--preset", preset, "--out", tmp_path)["views"]["psnr"] >= least_db


def test_fast_multiview_depth_beats_sgbm_on_photographs(data):
    scores = [
        quality.score_depth(quality.stereo_scene(data / "middlebury" / name), "fast_multiview", "cpu")
        for name in quality.STEREO_SCENES
    ]
    assert sum(s["bad_percent"] for s in scores) <= 0.7 * sum(s["sgbm_bad_percent"] for s in scores)
    assert sum(s["pair_bad_percent"] for s in scores) <= 0.8 * sum(s["sgbm_bad_percent"] for s in scores)
    assert max(s["passed_bad_percent"] for s in scores) < 4


def test_a_middlebury_folder_is_scored_as_the_benchmark_scores_it(lfp, data, tmp_path):
    found = lfp("evaluate", data / "middlebury/cones", "--out", tmp_path)
    expected = quality.score_depth(quality.stereo_scene(data / "middlebury/cones"), "fast", "cpu")["bad_percent"]
    assert 100 * found["disparity"]["bad"] == pytest.approx(expected, rel=0.01)
    assert found["views"]["psnr"] > 27


def test_any_inputs_and_grid_give_views_disparity_and_metres(lfp, data, tmp_path):
    found = lfp("evaluate", data / "hci/cotton", "--inputs", "4,4", "1,3", "6,7", "--grid", "3x1", "--out", tmp_path)
    assert found["views"]["psnr"] > 38
    assert found["disparity"]["rmse"] < 0.2
    assert found["depth"]["abs_rel"] < 0.003


def test_two_focal_planes_of_a_public_light_field(lfp, data, tmp_path):
    found = lfp(
        "evaluate", data / "hci/cotton", "--planes", 2, "--preset", "quality", "--grid", "3x3", "--out", tmp_path
    )
    assert found["disparity"]["rmse"] <= 0.2
    assert found["views"]["psnr"] >= 41


@pytest.mark.parametrize(
    ("dataset", "max_bad", "min_coverage", "max_outliers"), [("kitti2015", 4.3, 80, 1.5), ("eth3d", 4.0, 80, 1.5)]
)
def test_fast_depth_on_real_pairs(lfp, data, dataset, max_bad, min_coverage, max_outliers):
    scores = lfp("bench", "--only", "stereo", "--data", data / "stereo" / dataset)["stereo"][dataset]
    assert scores["bad_percent"] <= max_bad
    assert scores["coverage_percent"] >= min_coverage
    assert scores["outliers_percent"] <= max_outliers
