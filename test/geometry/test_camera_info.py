import cv2
import numpy as np
import pytest
import yaml

from lf_perception.calibration.formats.ros import format_ros_yaml
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rotations import quaternion_from_matrix
from lf_perception.pipeline.intake import Intake

from support import moving_rig
from support.bags import image_record, write_all
from support.moving_rig import SIZE, make_camera_info, make_room, render_view, to_rgb
from support.scenes import make_rig, six_cameras, write_rig

K = np.array([[270.0, 0, 157], [0, 272, 121], [0, 0, 1]])
D = np.array([-0.17, 0.03, 0, 0, 0])
SECOND_FROM_FIRST = cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
SECOND_POSITION_M = np.array([0.095, 0.002, -0.001])
POINTS_M = np.array([[0.3, -0.2, 2.0], [-0.4, 0.3, 1.2], [0.0, 0.1, 6.0]])


@pytest.fixture(scope="module")
def stereo_infos():
    """The camera_infos that a stereo calibration with OpenCV gives."""
    translation_m = -SECOND_FROM_FIRST @ SECOND_POSITION_M
    r0, r1, p0, p1, *_ = cv2.stereoRectify(K, D, K, D, SIZE, SECOND_FROM_FIRST, translation_m[:, None], alpha=0)
    return [make_camera_info(K, D, r0, p0), make_camera_info(K, D, r1, p1)]


def make_intake(tmp_path, infos, topic, position=(0.096, 0, 0), lens=None, **second):
    cameras = [
        {"name": f"cam{i}", "topic": f"/cam{i}/{topic}", "position": [0, 0, 0], **(lens or {})} for i in range(2)
    ]
    cameras[1] |= {"position": list(position), **second}
    intake = Intake(make_rig(tmp_path, {"version": 1, "depth_range": [0.5, 10], "cameras": cameras}))
    for camera, info in enumerate(infos):
        intake.add_info(camera, info)
    return intake


@pytest.mark.parametrize("topic", ["image_raw", "image_rect", "image_rect_color/compressed", "rect/image"])
@pytest.mark.parametrize("states_orientation", [False, True])
def test_a_stereo_pair_triangulates_true_distances_from_raw_and_rectified_topics(
    tmp_path, stereo_infos, topic, states_orientation
):
    stated = {"orientation": quaternion_from_matrix(SECOND_FROM_FIRST.T)} if states_orientation else {}
    intake = make_intake(tmp_path, stereo_infos, topic, **stated)
    assert intake.calibrated
    rectifier, pixels = Rectifier(intake.rig), []
    for camera, points_m in enumerate([POINTS_M, (POINTS_M - SECOND_POSITION_M) @ SECOND_FROM_FIRST.T]):
        published = cv2.projectPoints(points_m, np.zeros(3), np.zeros(3), K, D)[0]
        if "rect" in topic:
            info = stereo_infos[camera]
            published = cv2.undistortPoints(published, K, D, R=info.r.reshape(3, 3), P=info.p.reshape(3, 4))
        pixels.append(rectifier.from_raw(camera, published.reshape(-1, 2)))
    baseline = rectifier.positions_px_m[1]
    inverse_depth = (pixels[0] - pixels[1]) @ baseline / (baseline @ baseline)
    assert pixels[0] - inverse_depth[:, None] * baseline == pytest.approx(pixels[1], abs=0.05)
    distances_m = np.linalg.norm(Distortion().rays(rectifier.pinhole, pixels[0]), axis=1) / inverse_depth
    assert distances_m == pytest.approx(np.linalg.norm(POINTS_M, axis=1), rel=0.003)


@pytest.mark.parametrize(
    ("topic", "changes", "values"),
    [
        ("image_rect", {"position": (0.05, 0, 0)}, ["(0.05, 0, 0) m", "(0.095, 0, 0) m"]),
        ("image_rect", {"position": (-0.095, 0, 0)}, ["(-0.095, 0, 0) m", "(0.095, 0, 0) m"]),
        ("image_raw", {"position": (0, 0.095, 0)}, ["(0, 0.095, 0) m", "(0.095, 0.002, -0.001) m"]),
        ("image_raw", {"orientation": [0, 0.06, 0, 0.9982]}, ["0.06", "0.015"]),
        ("image_raw", {"lens": {"size": list(SIZE), "intrinsics": [240, 240, 157, 121]}}, ["[240, 240,", "[270, 272,"]),
        (
            "image_rect",
            {
                "lens": {
                    "size": list(SIZE),
                    "intrinsics": [300, 300, 157, 121],
                    "distortion": {"model": "plumb_bob", "coefficients": D.tolist()},
                }
            },
            ["distortion [-0.17,", "no distortion"],
        ),
    ],
)
def test_a_rig_file_that_contradicts_camera_info_is_an_error_with_both_values(
    tmp_path, stereo_infos, topic, changes, values
):
    intake = make_intake(tmp_path, stereo_infos, topic, **changes)
    assert not intake.calibrated
    assert all(value in intake.conflict for value in values), intake.conflict


@pytest.mark.parametrize("driver_k", [K, np.zeros((3, 3))])
def test_a_recalibrated_lens_in_the_rig_file_is_kept(tmp_path, driver_k):
    infos = [make_camera_info(driver_k, np.zeros(5), np.eye(3), driver_k @ np.eye(3, 4))] * 2
    distortion = {"model": "plumb_bob", "coefficients": D.tolist()}
    lens = {"size": list(SIZE), "intrinsics": [273, 275, 163, 118], "distortion": distortion}
    intake = make_intake(tmp_path, infos, "image_raw", lens=lens)
    assert intake.calibrated
    assert intake.rig.cameras[1].pinhole == Pinhole(SIZE, 273, 275, 163, 118)


def test_a_rig_agrees_with_the_camera_infos_that_are_exported_from_it(tmp_path):
    intake = Intake(rig := make_rig(tmp_path, six_cameras()))
    for camera in range(6):
        exported = yaml.safe_load(format_ros_yaml(Rectifier(rig), camera))
        keys = "camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"
        intake.add_info(camera, make_camera_info(*(exported[key]["data"] for key in keys)))
    assert (intake.conflict, intake.rig) == ("", rig)


def test_the_commands_refuse_a_baseline_that_contradicts_p(lfp, tmp_path):
    document, records = moving_rig.make_rig_document([(0, 0), (0.05, 0)], "image_rect"), []
    for camera, x_m in enumerate((0, 0.095)):
        projection = np.array([[250, 0, 159.5, -250 * x_m], [0, 250, 119.5, 0], [0, 0, 1, 0]])
        image = image_record(to_rgb(render_view(make_room(), (x_m, 0))[0]), 10**9)
        records += [(f"/cam{camera}/camera_info", 1, make_camera_info(K, D, np.eye(3), projection))]
        records += [(f"/cam{camera}/image_rect", 1, image)]
    rig, bag = write_rig(tmp_path, document), write_all(tmp_path / "bag", records)
    figures = lfp("rig", "check", rig, bag)
    assert not figures["ok"]
    assert "(0.095, 0, 0) m" in figures["checks"]["cam1"]["message"]
    assert "(0.095, 0, 0) m" in str(lfp("evaluate", bag, "--rig", rig, "--out", tmp_path / "out"))
