import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import yaml

from lf_perception.geometry.camera import Distortion
from lf_perception.geometry.rig_file import load_rig
from lf_perception.geometry.rotations import pose_matrix

# One pair, written in each format. Both cameras are rotated, so an inverted or transposed pose fails.
MATRICES = [np.array([[500.0 + index, 0, 320], [0, 502, 240 + index], [0, 0, 1]]) for index in range(2)]
COEFFICIENTS = [np.array([-0.1, 0.02 * index, 1e-5, 0, 0]) for index in range(2)]
RIG_FROM_CAMERAS = [
    pose_matrix(cv2.Rodrigues(np.array(rotation))[0], (x, 0, 0))
    for rotation, x in (([0.01, 0.02, -0.01], 0), ([-0.02, -0.03, 0.02], 0.12))
]
RIGHT_FROM_LEFT = np.linalg.inv(RIG_FROM_CAMERAS[1]) @ RIG_FROM_CAMERAS[0]
IMU_FROM_RIG = pose_matrix(cv2.Rodrigues(np.array([1.2, -1.2, 1.2]))[0], (0.3, -0.1, 0.05))


def format_numbers(values):
    return " ".join(f"{value:.12e}" for value in np.ravel(values))


def describe_lens(index):
    intrinsics = MATRICES[index][(0, 1, 0, 1), (0, 1, 2, 2)].tolist()
    return {"camera_model": "pinhole", "resolution": [640, 480], "intrinsics": intrinsics}


def make_camchain(pose_key):
    chain = {}
    for index, pose in enumerate(IMU_FROM_RIG @ RIG_FROM_CAMERAS):
        chain[f"cam{index}"] = describe_lens(index) | {
            "distortion_model": "radtan",
            "distortion_coeffs": COEFFICIENTS[index][:4].tolist(),
            pose_key: (pose if pose_key == "T_imu_cam" else np.linalg.inv(pose)).tolist(),
        }
    return {"camchain.yaml": yaml.safe_dump(chain)}


def make_euroc():
    documents = [
        describe_lens(index)
        | {"T_BS": {"rows": 4, "cols": 4, "data": pose.ravel().tolist()}, "distortion_model": "radial-tangential"}
        | {"sensor_type": "camera", "distortion_coefficients": COEFFICIENTS[index][:4].tolist()}
        for index, pose in enumerate(IMU_FROM_RIG @ RIG_FROM_CAMERAS)
    ]
    return {f"cam{index}/sensor.yaml": "%YAML:1.0\n" + yaml.safe_dump(each) for index, each in enumerate(documents)}


def format_file_storage(suffix, **values):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in values.items():
        storage.write(key, value)
    return storage.releaseAndGetString()


def make_opencv(suffix, units_per_m=1, coefficients=COEFFICIENTS, **extra):
    intrinsics = {"M1": MATRICES[0], "D1": coefficients[0][None], "M2": MATRICES[1], "D2": coefficients[1][None]}
    extrinsics = {"R": RIGHT_FROM_LEFT[:3, :3], "T": RIGHT_FROM_LEFT[:3, 3:] * units_per_m, "P1": np.eye(3, 4)}
    return {
        f"intrinsics{suffix}": format_file_storage(suffix, **intrinsics, **extra),
        f"extrinsics{suffix}": format_file_storage(suffix, **extrinsics),
    }


def make_projection(index):
    return np.array([[480, 0, 320, -480 * 0.12 * index], [0, 480, 200, 0], [0, 0, 1, 0]])


def make_kitti():
    lines = ["calib_time: 09-Jan-2012 13:57:47"]
    for index, pose in enumerate((np.eye(4), RIGHT_FROM_LEFT)):
        values = {"S": (640, 480), "K": MATRICES[index], "D": COEFFICIENTS[index], "R": pose[:3, :3], "T": pose[:3, 3]}
        values |= {"S_rect": (600, 400), "P_rect": make_projection(index)}
        lines += [f"{key}_{index:02}: {format_numbers(value)}" for key, value in values.items()]
    return {"calib_cam_to_cam.txt": "\n".join(lines)}


def make_ost(names=("left", "right")):
    text = ""
    for index, name in enumerate(names):
        text += f"# oST version 5.0 parameters\n\n[image]\n\nwidth\n640\n\nheight\n480\n\n[narrow_stereo/{name}]\n\n"
        matrices = MATRICES[index], [COEFFICIENTS[index]], RIG_FROM_CAMERAS[index][:3, :3], make_projection(index)
        for key, rows in zip(("camera matrix", "distortion", "rectification", "projection"), matrices, strict=True):
            text += "\n".join([key, *map(format_numbers, rows), "", ""])
    return {"ost.txt": text}


def write_files(directory, texts):
    for name, text in texts.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text, "utf-8")
    return [directory / name for name in texts]


@pytest.fixture
def import_files(lfp, tmp_path):
    """Return the imported rig, or the error message."""

    def run_import(texts, *options):
        result = lfp("rig", "import", *write_files(tmp_path, texts), "--out", tmp_path / "rig.yaml", *options)
        return result if isinstance(result, str) else load_rig(tmp_path / "rig.yaml")

    return run_import


@pytest.mark.parametrize(
    ("texts", "options", "names"),
    [
        (make_camchain("T_imu_cam"), (), ["cam0", "cam1"]),
        (make_camchain("T_cam_imu"), (), ["cam0", "cam1"]),
        (make_euroc(), (), ["cam0", "cam1"]),
        (make_opencv(".yml", 1000), ("--size", "640x480", "--unit", 0.001), ["left", "right"]),
        (make_opencv(".xml", image_width=640, image_height=480), (), ["left", "right"]),
        (make_opencv(".json", imageSize=np.array([[640.0, 480]])), (), ["left", "right"]),
        (make_kitti(), ("--unrectified",), ["image_00", "image_01"]),
        (make_ost(), (), ["left", "right"]),
    ],
    ids=["T_imu_cam", "T_cam_imu", "euroc", "opencv_yaml", "opencv_xml", "opencv_json", "kitti", "ost"],
)
def test_each_format_gives_the_same_pair(import_files, texts, options, names):
    left, right = cameras = import_files(texts, *options).cameras
    assert [camera.name for camera in cameras] == names
    assert np.linalg.inv(right.rig_from_camera) @ left.rig_from_camera == pytest.approx(RIGHT_FROM_LEFT, abs=1e-9)
    for camera, matrix, coefficients in zip(cameras, MATRICES, COEFFICIENTS, strict=True):
        assert (camera.pinhole.size, camera.pinhole.matrix) == ((640, 480), pytest.approx(matrix))
        assert camera.distortion == Distortion("plumb_bob", tuple(coefficients))


def test_kitti_defaults_to_its_rectified_cameras_in_the_chosen_order(import_files):
    right, left = import_files(make_kitti(), "--cameras", "image_01", "image_00").cameras
    assert (left.position_m, right.position_m) == ((0, 0, 0), pytest.approx((0.12, 0, 0)))
    assert (right.pinhole.size, right.pinhole.fx, right.distortion) == ((600, 400), 480, Distortion())


def test_kittis_odometry_file_gives_centres_with_their_forward_offset(import_files):
    centres_m = [(0, 0, 0), (0.54, 0.001, -0.003)]
    projections = [MATRICES[0] @ np.column_stack([np.eye(3), np.negative(centre)]) for centre in centres_m]
    text = "".join(f"P{index}: {format_numbers(matrix)}\n" for index, matrix in enumerate(projections))
    assert import_files({"calib.txt": text}, "--size", "640x480").cameras[1].position_m == pytest.approx(centres_m[1])


@pytest.mark.parametrize(
    ("count", "options", "expected_model"),
    [(14, (), "rational_polynomial"), (4, ("--model", "equidistant"), "equidistant")],
)
def test_opencvs_other_lens_models(import_files, count, options, expected_model):
    texts = make_opencv(".yml", coefficients=[np.eye(1, count)[0] / 100] * 2)
    assert import_files(texts, "--size", "640x480", *options).cameras[1].distortion.model == expected_model


@pytest.mark.parametrize(
    ("texts", "options", "expected"),
    [
        (make_opencv(".yml"), (), "--size WIDTHxHEIGHT"),
        (make_opencv(".yml", 1 / 0.03), ("--size", "640x480"), "the baseline is 4, in the unit of the board's squares"),
        (make_opencv(".yml", coefficients=[np.ones(14)] * 2), ("--size", "640x480"), "thin-prism"),
        (dict([make_opencv(".xml").popitem()]), (), "no M1, M2, D1, D2"),
        (make_camchain("T_body_cam"), (), "T_cam_imu or T_imu_cam"),
        (make_kitti() | make_ost(), (), "different formats"),
        (make_kitti(), ("--cameras", "left"), "the calibration has image_00, image_01"),
        ({"ost.txt": make_ost()["ost.txt"].replace("480", "4,80", 1)}, (), "line 8, image_height: '4,80'"),
        ({"notes.txt": "baseline 12 cm"}, (), "Kalibr camchain, EuRoC sensor.yaml, ROS camera YAML or oST, OpenCV"),
        ({"ost.txt": make_ost()["ost.txt"].replace("480", "x" * 9000, 1).replace("\nx", "\n1x")}, (), "not a finite"),
    ],
)
def test_an_incomplete_or_ambiguous_calibration_gets_one_short_remedy(import_files, texts, options, expected):
    [message] = import_files(texts, *options).splitlines()
    assert expected in message
    assert len(message) < 600


def test_a_name_outside_the_locales_encoding_is_imported(tmp_path):
    paths = write_files(tmp_path, make_ost(("left", "cam\xe9ra")))
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = sys.executable, "-m", "lf_perception", "rig", "import", *paths, "--out", tmp_path / "rig.yaml"
    assert rb"cam\xe9ra" in subprocess.check_output(command, env=environment)
    assert load_rig(tmp_path / "rig.yaml").cameras[1].name == "cam\xe9ra"
