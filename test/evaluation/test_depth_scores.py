import numpy as np
import pytest
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from lf_perception.evaluation.depth_scores import DepthTally
from lf_perception.evaluation.flicker import Flicker
from lf_perception.evaluation.reprojection import Reprojection
from lf_perception.evaluation.scores import view_scores
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.rotations import pose_matrix

from support.scenes import blurred, poster


def test_unknown_and_out_of_range_depth_lower_coverage_and_nothing_else():
    depth_m, confidence, truth_m = np.array(
        [[2.2, 1, 2], [np.nan, 1, 2], [np.inf, 1, 2], [9, 0.2, 2], [5, 1, np.nan], [np.inf, 1, 50], [1, 1, 1]],
        np.float32,
    ).T
    scores = DepthTally.of(depth_m, confidence, truth_m, confidence >= 0.75, (0.5, 10), 30).scores()
    expected = {
        "coverage": 0.4,
        "abs_rel": 0.05,
        "rmse": 0.02**0.5,
        "bad_1px": 0.5,
        "bad_3px": 0,
        "delta_105": 0.5,
        "pixels": 2,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert DepthTally().scores()["abs_rel"] is None


@pytest.mark.parametrize("zoom", [0.4, 1, 2.5])
def test_the_nearer_surface_hides_the_farther_at_any_resolution(zoom):
    view = Pinhole((100, 50), 100, 100, 49.5, 24.5)
    sensor = view.resized((round(100 * zoom), round(50 * zoom)))
    depth_m = np.full(sensor.size[::-1], 4, np.float32)
    depth_m[:, round(40 * zoom) : round(60 * zoom)] = 1
    row = Reprojection(sensor, Distortion(), view, pose_matrix(np.eye(3), (0.2, 0, 0)))(depth_m)[25]
    assert row == pytest.approx([np.nan] * 5 + [4] * 40 + [np.nan] * 15 + [1] * 20 + [4] * 20, nan_ok=True)


def test_psnr_and_ssim_are_scikit_images():
    a, b = blurred(poster(), [0, 3])
    first, second = (rgb2ycbcr(image)[..., 0] / 255 for image in (a, b))
    _, ssim = structural_similarity(
        first, second, data_range=1, gaussian_weights=True, use_sample_covariance=False, full=True
    )
    inner = (slice(22, -22),) * 2
    expected = {"psnr": peak_signal_noise_ratio(first[inner], second[inner], data_range=1), "ssim": ssim[inner].mean()}
    assert view_scores(a, b) == pytest.approx(expected, rel=1e-4)


def test_flicker_counts_only_while_the_picture_is_still():
    still, again, moved = blurred(poster(), [0, 0, 0], shifts=[(0, 0), (0, 0), (2, 0)])
    flicker, depth_m = Flicker(), np.array([[2, 4, np.nan, 1]], np.float32)
    assert flicker.measure(still, depth_m) == {}
    assert flicker.measure(again, np.array([[2.2, 4, 3, 1]], np.float32)) == pytest.approx(
        {"flicker": 0.1 / 3, "toggled": 0.25}
    )
    assert flicker.measure(moved, depth_m) == {}
