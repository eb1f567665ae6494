import csv
import shutil

import cv2
import numpy as np
import pytest

from lf_perception.errors import InputError
from lf_perception.evaluation import sgbm
from lf_perception.evaluation.checkerboard import fit_board_disparity, load_checkerboard_samples
from lf_perception.evaluation.reliability import compute_reliability_sums, summarize_reliability
from lf_perception.evaluation.stereo_datasets import D1, StereoSample, find_datasets, find_scenes, load_sample
from lf_perception.evaluation.stereo_run import score_disparity
from lf_perception.imaging.files import write_image

WIDTH, HEIGHT, DISPARITY_PX = 160, 96, 12
KITTI_2015, KITTI_2012 = ("image_2", "image_3", "disp_noc_0"), ("colored_0", "colored_1", "disp_noc")


def make_pair():
    """Return the left and right images of a textured plane at DISPARITY_PX."""
    noise = np.random.default_rng(0).integers(0, 256, (HEIGHT // 2, (WIDTH + DISPARITY_PX) // 2, 3), np.uint8)
    texture = cv2.resize(noise, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    return texture[:, :WIDTH], texture[:, DISPARITY_PX:]


def write_images(images_by_path):
    for path, image in images_by_path.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_image(path, image)


def write_kitti_scene(directory, layout, name="000000", labelled_px=DISPARITY_PX):
    ground_truth = np.full((HEIGHT, WIDTH), labelled_px * 256, np.uint16)
    ground_truth[:, :DISPARITY_PX] = 0
    paths = [directory / subdirectory / f"{name}_10.png" for subdirectory in layout]
    write_images(dict(zip(paths, (*make_pair(), ground_truth), strict=False)))
    write_images({paths[0].with_name(f"{name}_11.png"): make_pair()[0]})


def write_scene(directory, ndisp, ground_truth_directory=None, labelled_px=DISPARITY_PX):
    """Write an ETH3D or MiddEval3 scene. Its occluded columns have a wrong disparity, which must not be scored."""
    ground_truth, mask = np.full((HEIGHT, WIDTH), labelled_px, "<f4"), np.full((HEIGHT, WIDTH), 255, np.uint8)
    ground_truth[:, :DISPARITY_PX], mask[:, :DISPARITY_PX], ground_truth[0] = 30, 128, np.inf
    mask_path = (ground_truth_directory or directory) / "mask0nocc.png"
    write_images({directory / "im0.png": make_pair()[0], directory / "im1.png": make_pair()[1], mask_path: mask})
    header = f"Pf\n{WIDTH} {HEIGHT}\n-0.003922\n".encode()
    mask_path.with_name("disp0GT.pfm").write_bytes(header + ground_truth[::-1].tobytes())
    (directory / "calib.txt").write_text(f"doffs=0\r\n width= {WIDTH} \r\nndisp= {ndisp} \r\n")


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "datasets"
    for name in ("000000", "000001"):
        write_kitti_scene(root / "kitti2015/training", KITTI_2015, name)
    write_kitti_scene(root / "kitti2015/testing", KITTI_2015[:2])
    write_kitti_scene(root / "kitti2012/training", KITTI_2012)
    write_scene(root / "eth3d/two_view_training/forest", WIDTH, root / "eth3d/two_view_training_gt/forest")
    write_scene(root / "MiddEval3/trainingQ/Piano", 40)
    return root


def test_each_layout_is_found_and_gets_its_protocol(root):
    samples = {
        path.relative_to(root).as_posix(): list(map(load_sample, find_scenes(path))) for path in find_datasets(root)
    }
    assert {
        name: [(sample.dataset, sample.range_px, sample.bad_threshold.absolute_px) for sample in dataset]
        for name, dataset in samples.items()
    } == {
        "kitti2015/training": [("KITTI 2015", 192, 3)] * 2,
        "kitti2012/training": [("KITTI 2012", 192, 3)],
        "eth3d/two_view_training": [("ETH3D", 64, 1)],
        "MiddEval3/trainingQ": [("Middlebury 2014", 40, 2)],
    }
    for sample, *_ in samples.values():
        assert np.isnan(sample.ground_truth[:, :DISPARITY_PX]).all()
        assert (sample.ground_truth[1:, DISPARITY_PX:] == DISPARITY_PX).all()
        np.testing.assert_array_equal(sample.images, make_pair())


@pytest.mark.parametrize(
    ("path", "name"),
    [("kitti2015/training/image_2/000001_10.png", "000001_10"), ("eth3d/two_view_training/forest", "forest")],
)
def test_one_scene_can_be_selected(root, path, name):
    assert find_datasets(root / path) == [root / path]
    assert [scene.name for scene in find_scenes(root / path)] == [name]


def test_full_middlebury_scene_is_cross_checked_and_reduced_to_quarter_size(tmp_path):
    left_disparity = np.full((16, 2002), 40, np.float32)
    left_disparity[:, 1000:1200] = 80
    right_disparity = np.full_like(left_disparity, 40)
    right_disparity[:, 920:1120] = 80
    image = np.zeros((16, 2002, 3), np.uint8)
    files = {"im0.png": image, "im1.png": image, "disp0.pfm": left_disparity, "disp1.pfm": right_disparity}
    write_images({tmp_path / "Vintage-perfect" / name: content for name, content in files.items()})
    (tmp_path / "Vintage-perfect/calib.txt").write_text("ndisp=760\n")
    [scene] = find_scenes(tmp_path)
    sample, expected = load_sample(scene), np.full(500, 10.0)
    expected[:10], expected[240:250], expected[250:300] = np.nan, np.nan, 20
    np.testing.assert_array_equal(sample.ground_truth[0], expected)
    assert (sample.images.shape, sample.range_px) == ((2, 4, 500, 3), 190)
    assert load_sample(scene, 1).range_px == 760


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("calib.txt", None, "calib.txt is missing"),
        ("calib.txt", b"ndisp=many", "no line such as ndisp=64"),
        ("im1.png", None, "im1.png is missing"),
        ("mask0nocc.png", None, "occlusions are unknown"),
        ("disp0GT.pfm", b"Pf\n1 1\n-1\n" + bytes(4), "is 1x1, but the images are 160x96"),
        ("disp0GT.pfm", b"Pf\n160 96\n-1\n" + bytes(4 * WIDTH * HEIGHT), "no known, non-occluded pixel"),
    ],
    ids=range(6),
)
def test_incomplete_scene_names_the_cause(tmp_path, name, content, message):
    write_scene(tmp_path, 40)
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_sample(*find_scenes(tmp_path))


def test_scores_count_known_pixels_and_outliers_among_the_valid():
    ground_truth = np.array([[10, 10, 100, 100, 10, np.nan]], np.float32)
    disparity = np.array([[10.5, 13.5, 104, 106, np.nan, 50]], np.float32)
    sample = StereoSample("", "", None, ground_truth, 192, D1)
    scores = score_disparity(disparity, np.array([[1, 1, 1, 0, 0, 1]], bool), sample)
    assert scores == pytest.approx({"bad": 3 / 5, "coverage": 3 / 5, "outliers": 1 / 3, "valid_within_1px": 1 / 5})
    assert score_disparity(disparity, np.zeros((1, 6), bool), sample)["outliers"] is None


def test_calibration_error_is_the_pixel_weighted_gap():
    sums = compute_reliability_sums(np.array([0.25, 0.9, 0.95, 1], np.float32), np.array([1, 1, 0, 1], bool))
    summary = summarize_reliability(sums)
    assert [(row["from"], row["pixels"], row["within_1px"]) for row in summary["reliability"]] == [
        (0.2, 1, 1),
        (0.9, 3, 2 / 3),
    ]
    assert summary["ece"] == pytest.approx((0.75 + 3 * (0.95 - 2 / 3)) / 4)


def test_padded_sgbm_matches_columns_within_the_range():
    disparity, valid = sgbm.compute_disparity(*make_pair(), 60)
    assert valid[:, 16:64].mean() > 0.99
    assert np.median(disparity[:, 16:64]) == DISPARITY_PX
    assert not sgbm.compute_disparity(*make_pair(), 60, padded=False)[1][:, :64].any()


def test_board_ground_truth_is_a_plane_inside_the_corners():
    left = np.array([[10.0, 5], [30, 5], [10, 15], [30, 15]])
    ground_truth = fit_board_disparity(left, left - np.outer(left @ [0.1, 0.2] + 3, [1, 0]), (40, 20))
    assert ground_truth[10, 20] == pytest.approx(7)
    assert np.isfinite(ground_truth).sum() == 21 * 11


def test_evaluate_averages_scenes_and_bench_agrees(lfp, tmp_path):
    dataset, output_directory = tmp_path / "MiddEval3/trainingQ", tmp_path / "out"
    write_scene(dataset / "correct", 32)
    write_scene(dataset / "mislabelled", 32, labelled_px=20)
    metrics = lfp("evaluate", dataset.parent, "--out", output_directory, "--max", "disparity.bad=0.1")
    assert metrics["failures"][0].startswith("trainingQ: disparity.bad is 0.5")
    for group in ("disparity", "sgbm"):
        assert (metrics[group]["bad"], metrics[group]["outliers"]) == pytest.approx((0.5, 0.5), abs=0.02)
        assert metrics[group]["coverage"] > 0.85
    assert metrics["confidence"]["ece"] == pytest.approx(0.45, abs=0.06)
    rows = csv.DictReader((output_directory / "frames.csv").read_text().splitlines())
    assert [(row["scene"], round(float(row["disparity_bad"]))) for row in rows] == [("correct", 0), ("mislabelled", 1)]
    assert "Scene mislabelled, bad pixels" in (output_directory / "report.html").read_text()
    benchmark = lfp("bench", "--only", "stereo", "--data", tmp_path)["stereo"]["trainingQ"]
    assert benchmark["bad_percent"] == pytest.approx(100 * metrics["disparity"]["bad"])

    shutil.copy(dataset / "correct/disp0GT.pfm", dataset / "mislabelled")
    assert "add --force" in lfp("evaluate", dataset.parent, "--out", output_directory)


def test_split_without_ground_truth_is_an_error(lfp, root, tmp_path):
    assert "no stereo data set with ground truth" in lfp(
        "evaluate", root / "kitti2015/testing", "--out", tmp_path / "out"
    )
    assert "for stereo" in lfp("bench", "--only", "stereo", "--data", root / "kitti2015/testing")


def test_sgbm_has_its_reference_scores_on_middlebury_2014(data):
    samples = map(load_sample, find_scenes(data / "stereo/middlebury2014"))
    scores = [score_disparity(*sgbm.compute_disparity(*each.images, each.range_px), each) for each in samples]
    means = [100 * np.mean([score[name] for score in scores]) for name in ("bad", "coverage", "outliers")]
    assert means == pytest.approx([16.4, 91, 10.9], abs=0.5)


def test_sgbm_finds_the_checkerboard_on_its_fitted_plane(data):
    samples = load_checkerboard_samples(data / "calibration/wide")
    scores = [score_disparity(*sgbm.compute_disparity(*each.images, each.range_px), each) for each in samples]
    assert len(scores) == 12
    assert np.mean([score["valid_within_1px"] for score in scores]) == pytest.approx(0.955, abs=0.015)
