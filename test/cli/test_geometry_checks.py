import cv2
import numpy as np
import pytest

from lf_perception.imaging.files import write_image

from support import moving_rig
from support.bags import write_bag
from support.moving_rig import FOCAL_PX, PAIR, make_room, render_view, to_rgb
from support.scenes import write_rig


def write_grid(directory, columns_m, rows_m, convergence_m=np.inf):
    """Write views from these positions, shifted so that their disparity is zero at ``convergence_m``."""
    directory.mkdir()
    for row, y_m in enumerate(rows_m):
        for column, x_m in enumerate(columns_m):
            shift_px = [round(FOCAL_PX * offset_m / convergence_m) for offset_m in (y_m, x_m)]
            image = np.roll(render_view(make_room(), (x_m, y_m))[0], shift_px, (0, 1))
            write_image(directory / f"room_{row}_{column}.png", to_rgb(image))
    return directory


@pytest.mark.parametrize(
    ("columns_m", "rows_m", "convergence_m", "expected"),
    [
        ((0, -0.1), (0, -0.1), np.inf, "order of the views is reversed"),
        ((0, -0.1), (0, -0.1), 2.5, "order of the views is reversed"),
        ((0, 0.1), (0, -0.1), np.inf, "from where their columns and rows put them"),
    ],
)
def test_a_grid_with_reversed_axes_is_refused(lfp, tmp_path, columns_m, rows_m, convergence_m, expected):
    views = write_grid(tmp_path / "views", columns_m, rows_m, convergence_m)
    assert expected in lfp("reconstruct", views, "--out", tmp_path / "out", "--grid", "1x1", "--range", -20, 20)
    assert not (tmp_path / "out").exists()


def test_a_reversed_pair_is_reported(lfp, tmp_path, caplog):
    views = write_grid(tmp_path / "views", (0, -0.1), (0,))
    result = lfp("reconstruct", views, "--out", tmp_path / "out", "--grid", "1x1", "--range", -20, 20)
    assert "reversed" in f"{result} {caplog.text}"


def test_unequal_pitches_are_measured_and_give_the_true_disparity(lfp, tmp_path, caplog):
    views = write_grid(tmp_path / "views", (0, 0.1), (0, 0.06))
    assert lfp("reconstruct", views, "--out", tmp_path / "out", "--grid", "1x1", "--range", -20, 20)["views"] == 1
    assert "rows at [0.0, 0.6]" in caplog.text
    disparity = cv2.imread(str(tmp_path / "out/disparity.pfm"), cv2.IMREAD_UNCHANGED)
    correct, wrong = moving_rig.score_depth(0.1 * FOCAL_PX / disparity, render_view(make_room(), (0, 0))[1])
    assert correct > 0.9
    assert wrong < 0.02


@pytest.mark.parametrize(
    ("positions", "expected"), [(PAIR[::-1], "cam0 and cam1 are swapped"), ([(0, 0), (0.1, 0.04)], "has drifted")]
)
def test_reconstruct_refuses_images_that_contradict_the_rig_file(lfp, tmp_path, positions, expected):
    for camera, position in enumerate(positions):
        write_image(tmp_path / f"cam{camera}.png", to_rgb(render_view(make_room(), position)[0]))
    rig = write_rig(tmp_path, moving_rig.make_rig_document(PAIR))
    assert expected in lfp("reconstruct", tmp_path, "--rig", rig, "--out", tmp_path / "out")


def test_rig_check_fails_if_it_could_not_judge_the_calibration(lfp, tmp_path):
    blank = {f"/cam{camera}/image_raw": np.full((240, 320, 3), 90, np.uint8) for camera in range(2)}
    rig = write_rig(tmp_path, moving_rig.make_rig_document(PAIR))
    figures = lfp("rig", "check", rig, write_bag(tmp_path / "bag", [blank] * 3))
    assert not figures["ok"]
    assert "could not be judged" in figures["checks"]["calibration"]["message"]
