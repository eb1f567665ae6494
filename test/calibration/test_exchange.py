import cv2
import numpy as np
import pytest
import yaml

from lf_perception.geometry.camera import Distortion
from lf_perception.geometry.rig_file import load_rig, rig_text
from lf_perception.geometry.rotations import matrix_from_quaternion

from support.scenes import make_rig, rig_document

SNAKE_M = np.array([[0, 0, 0], [0.1, 0.001, 0], [0.1, 0.07, 0.0005], [0.002, 0.07, 0]])
ROS = """\
image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320, 0, 501, 240, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 1e-05, 0, 0, 0]}
rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [480, 0, 320, TX, 0, 480, 240, 0, 0, 0, 1, 0]}
"""


def camchain():
    turns, chain, poses = [np.eye(3)], {}, []
    for axis in np.eye(3):
        turns.append(turns[-1] @ cv2.Rodrigues(axis * np.radians(2))[0])
    for index, (turn, centre_m) in enumerate(zip(turns, SNAKE_M, strict=True)):
        poses.append(np.vstack([np.column_stack([turn, centre_m]), [0, 0, 0, 1]]))
        chain[f"cam{index}"] = {
            "camera_model": "pinhole",
            "intrinsics": [500, 501, 320, 240],
            "distortion_model": "radtan",
            "distortion_coeffs": [-0.1, 0.02, 1e-05, 0],
            "resolution": [640, 480],
            "rostopic": f"/eye{index}/image",
            "cam_overlaps": [1],
        } | (
            {"T_cn_cnm1": np.vstack([(np.linalg.inv(poses[-1]) @ poses[-2])[:3], [0, 0, 0, 1]]).tolist()}
            if index
            else {}
        )
    return chain, turns


@pytest.fixture
def imported(lfp, tmp_path):
    def run(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.yaml").write_bytes(text.encode())
        answer = lfp(
            "rig", "import", *(tmp_path / f"{name}.yaml" for name in texts), "--out", tmp_path / "out/rig.yaml"
        )
        return answer if isinstance(answer, str) else load_rig(tmp_path / "out/rig.yaml")

    return run


@pytest.mark.parametrize("start", ["", "%YAML:1.0\n"])
def test_a_kalibr_chain_in_snake_order_gives_the_true_centres(imported, start):
    chain, turns = camchain()
    rig = imported(chain=start + yaml.safe_dump(dict(reversed(chain.items())), sort_keys=False).replace("\n", "\r\n"))
    assert np.array([camera.position_m for camera in rig.cameras]) == pytest.approx(SNAKE_M, abs=1e-9)
    assert matrix_from_quaternion(rig.cameras[3].orientation) == pytest.approx(turns[3], abs=1e-9)
    assert (rig.cameras[2].topic, rig.cameras[2].distortion) == (
        "/eye2/image",
        Distortion("plumb_bob", (-0.1, 0.02, 1e-5, 0, 0)),
    )


@pytest.mark.parametrize("model", ["ds", "omni", "eucm"])
def test_kalibrs_other_models_are_refused_by_name(imported, model):
    chain, _ = camchain()
    chain["cam1"]["camera_model"] = model
    assert f"{model}-radtan is not supported" in imported(chain=yaml.safe_dump(chain))


def pair(*changes, tx="-28.8"):
    text = ROS
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        text = text.replace(old, new)
    return {"left": text.replace("TX", "0"), "right": text.replace("TX", tx)}


def test_ros_yamls_give_the_baseline_from_tx(imported):
    left, right = imported(**pair()).cameras
    assert (left.name, right.topic, right.position_m) == ("left", "/right/image_raw", pytest.approx((0.06, 0, 0)))


def test_a_fisheye_without_a_distortion_model_is_equidistant(imported):
    rig = imported(**pair("distortion_model: plumb_bob", "camera_model: fisheye", "05, 0, 0, 0", "05, 0, 0"))
    assert rig.cameras[0].distortion == Distortion("equidistant", (-0.1, 1e-5, 0, 0))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (pair(tx="-0.06"), "0.12 mm from the first. It looks like metres, but Tx is -fx times the baseline: -28.8"),
        (pair(tx="0"), "0 mm apart"),
        (pair(tx="-28800"), "if this is in millimetres, write 0.06"),
        (pair("05, 0, 0, 0", "05, 0, 0"), "If the lens is a fisheye, the model is equidistant"),
        (pair("05, 0, 0, 0", "05, 0, 0", "distortion_model: plumb_bob\n", ""), "ambiguous"),
        (pair("[1, 0, 0, 0, 1", "[0, 0, 0, 0, 0"), "not a rotation"),
        ({"left": pair()["left"]}, "depth takes two or more"),
    ],
)
def test_a_doubtful_calibration_is_refused(imported, tmp_path, files, words):
    assert words in imported(**files)
    assert not (tmp_path / "out").exists()


def test_export_then_import_gives_the_same_cameras_and_overwrites_nothing(lfp, tmp_path):
    rig = make_rig(tmp_path)
    files = lfp("rig", "export", tmp_path / "rig.yaml", "--out", tmp_path)["files"]
    lfp("rig", "import", *files, "--out", tmp_path / "back.yaml")
    for camera, back in zip(rig.cameras, load_rig(tmp_path / "back.yaml").cameras, strict=True):
        assert (back.name, back.pinhole, back.distortion) == (camera.name, camera.pinhole, camera.distortion)
        assert back.position_m == pytest.approx(np.subtract(camera.position_m, rig.cameras[0].position_m))
        assert back.orientation == pytest.approx(camera.orientation, abs=1e-4)
    assert "add --force" in lfp("rig", "export", tmp_path / "rig.yaml", "--out", tmp_path)
    assert "add --force" in lfp("rig", "import", *files, "--out", tmp_path / "rig.yaml")


def test_a_written_rig_reads_back_whatever_its_names(tmp_path):
    document = rig_document() | {"name": "no: [#1]", "depth_range": [0.5, float("inf")]}
    document["cameras"][0].update(source="v4l2src device=/dev/video0 ! appsink", tile=[2, 2])
    rig = make_rig(tmp_path, document)
    (tmp_path / "again.yaml").write_text(rig_text(rig))
    assert load_rig(tmp_path / "again.yaml") == rig
