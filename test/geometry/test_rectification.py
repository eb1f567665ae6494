import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lf_perception.errors import InputError
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rotations import matrix_from_quaternion, quaternion_from_matrix

from support.scenes import make_rig, rig_document


def test_a_quarter_turn_about_z_takes_x_to_y():
    assert matrix_from_quaternion([0, 0, 1, 1]) @ [1, 0, 0] == pytest.approx([0, 1, 0])


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=3), st.floats(0.05, 1))
def test_quaternions_survive_a_round_trip(axis, w):
    quaternion = np.array([*axis, w]) / np.linalg.norm([*axis, w])
    assert quaternion_from_matrix(matrix_from_quaternion(quaternion)) == pytest.approx(quaternion, abs=1e-5)


def test_an_ideal_reference_camera_is_left_alone(tmp_path):
    rig = make_rig(tmp_path)
    rectifier, image = Rectifier(rig), np.random.default_rng(0).integers(0, 256, (180, 240, 3), np.uint8)
    assert rectifier.pinhole.matrix == pytest.approx(rig.cameras[0].pinhole.matrix)
    assert np.array_equal(rectifier.rectify(0, image), image)
    assert rectifier.valid.all()


def test_a_row_that_is_a_hair_off_its_line_still_looks_forward(tmp_path):
    document = rig_document()
    for camera, position in zip(document["cameras"], ([0, 0, 0], [0.05, 0.0002, 0.0006], [0.15, 0, 0]), strict=True):
        camera["position"] = position
    assert Rectifier(make_rig(tmp_path, document)).rig_from_rectified[2, 2] > 0.999


def test_cameras_off_one_plane_are_refused_with_the_numbers(tmp_path):
    document = rig_document()
    document["cameras"].append(
        document["cameras"][0] | {"name": "bent", "topic": "/bent", "position": [0.15, 0.1, 0.03]}
    )
    with pytest.raises(
        InputError, match=r"not in one plane: bent is (29|30)\.\d mm ahead of .* 0\.7 m .* by 3\.\d px.*offset under"
    ):
        Rectifier(make_rig(tmp_path, document))


def test_positions_in_a_body_frame_are_refused(tmp_path):
    document = rig_document()
    for camera in document["cameras"]:
        camera["position"] = [0, -camera["position"][0], -camera["position"][1]]
    with pytest.raises(InputError, match="x right, y down, z forward"):
        Rectifier(make_rig(tmp_path, document))


def test_an_image_of_another_size_is_refused_with_both_sizes(tmp_path):
    with pytest.raises(InputError, match="is 120x90, but cam1 was calibrated at 240x180"):
        Rectifier(make_rig(tmp_path)).rectify(1, np.zeros((90, 120, 3), np.uint8))


def test_a_fisheye_of_170_degrees_is_cropped_to_112(tmp_path):
    document, focal_px = rig_document(), 320 / np.radians(170).item()
    for camera in document["cameras"]:
        camera |= {"size": [320, 240], "intrinsics": [focal_px, focal_px, 159.5, 119.5], "orientation": [0, 0, 0, 1]}
        camera["distortion"] = {"model": "equidistant", "coefficients": [0, 0, 0, 0]}
    (left_px, _), (right_px, _) = Rectifier(make_rig(tmp_path, document)).to_raw(
        0, np.array([[-0.5, 119.5], [319.5, 119.5]])
    )
    assert np.degrees((right_px - left_px) / focal_px) == pytest.approx(112, abs=0.5)
