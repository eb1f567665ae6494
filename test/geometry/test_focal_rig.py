import cv2
import numpy as np
import pytest
import yaml

from lf_perception import InputError
from lf_perception.geometry.optics import Aperture, Lens, transfer
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig_file import load_rig, rig_text

from support.moving_rig import make_texture
from support.scenes import ROOT, disc, focal_document, make_rig, sweep_document


def test_the_thin_lens_agrees_with_the_textbook():
    lens = Lens(0.05, 2.0, 1e-5)
    assert lens.conjugate_m(1.05) == pytest.approx(0.0525)
    assert lens.conjugate_m(0.0525) == pytest.approx(1.05)
    assert lens.focal_px(np.inf) == pytest.approx(5000)
    assert lens.confusion_px(3, 1.05) == pytest.approx(0.025 * (3 - 1.05) / 3 * 0.05 / (1.05 - 0.05) / 1e-5)


@pytest.mark.parametrize(("shape", "kernel"), [("disc", disc(41)), ("square", np.full((41, 41), 1 / 41**2))])
def test_an_apertures_transfer_and_samples_are_those_of_its_shape(shape, kernel):
    waves, places = np.array([[0.01, 0.0], [0.02, 0.015], [0.0, 0.04]]), np.arange(len(kernel)) - len(kernel) // 2
    expected = [np.sum(kernel * np.cos(2 * np.pi * (x * places + y * places[:, None]))) for x, y in waves]
    assert transfer(shape, np.array(41.0), waves) == pytest.approx(expected, abs=0.003)
    aperture = Aperture.sampled(shape, 5)
    variance = aperture.shares @ aperture.points[:, 0] ** 2 + aperture.cell**2 / 12
    assert variance * 41**2 == pytest.approx(np.sum(kernel * places**2), rel=0.002)


def test_planes_breathe_and_dim_in_the_order_of_their_sensors(tmp_path):
    rig = make_rig(tmp_path, focal_document(focus=(0.6, 3.0, 1.0)))
    assert [camera.pinhole.fx for camera in rig.cameras] == pytest.approx([2608.7, 2521.0, 2564.1], abs=0.1)
    assert rig.brightness == pytest.approx([0.92**2, 1, 0.92])
    assert rig.lead == 0


@pytest.mark.parametrize("document", [focal_document(focus=(np.inf, 0.6)), sweep_document()])
def test_a_written_rig_reads_back(tmp_path, document):
    document["planes"][1] |= {"scale": 1.03, "offset": [1.5, -2], "gain": 0.8, "name": "back"}
    rig = make_rig(tmp_path, document)
    (tmp_path / "again.yaml").write_text(rig_text(rig))
    assert load_rig(tmp_path / "again.yaml") == rig


@pytest.mark.parametrize(("name", "swept"), [("demo_focal_rig", False), ("sweep_rig", True)])
def test_the_examples_load_as_windows_saves_them(tmp_path, name, swept):
    text = (ROOT / f"config/{name}.yaml").read_text()
    (tmp_path / "rig.yaml").write_bytes(
        text.replace("5.6e-5", "56E-6").replace("lens", "Lens").replace("\n", "\r\n\r\n").encode("utf-8-sig")
    )
    assert load_rig(tmp_path / "rig.yaml") == load_rig(ROOT / f"config/{name}.yaml")
    assert load_rig(tmp_path / "rig.yaml").swept == swept


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("focus_distance: 0.6", "focus_distance: 1.5", "both focused at 1.5 m"),
        ("focus_distance: 0.6", "focus_distance: 0.026", "cannot focus at 0.026 m"),
        ("focal_length: 0.025", "focal_length: 25", "for 25 mm, write 0.025"),
        ("pixel_pitch: 1.0e-05", "pixel_pitch: 10", "3.45e-6"),
        ("f_number: 2.0", "f_number: 0", "from 0.5 to 64"),
        ("transmission: 0.92", "transmission: 92", "write 0.92"),
        ("/cam1/", "/cam0/", "two planes share a topic"),
        ("[0.4, 3.0]", "[0.01, 3.0]", "beyond the focal length"),
        ("focus_distance: 0.6", "focus: 0.6", "unknown key"),
        ("lens:", "optics:", "unknown key"),
    ],
)
def test_impossible_optics_are_named(tmp_path, old, new, message):
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(focal_document(), default_flow_style=None).replace(old, new))
    with pytest.raises(InputError, match=message):
        load_rig(tmp_path / "rig.yaml")


def test_lens_distortion_is_stored_and_removed_from_every_plane(tmp_path):
    document = focal_document()
    ideal = make_rig(tmp_path, document)
    document["lens"] |= {"distortion": {"model": "plumb_bob", "coefficients": [-8.0, 0, 0, 0, 0]}}
    (tmp_path / "saved.yaml").write_text(rig_text(make_rig(tmp_path, document)))
    distorted, grid = load_rig(tmp_path / "saved.yaml"), np.mgrid[:320, :240].T.astype(np.float32)
    image = np.dstack([make_texture(0)[:240, :320].clip(0, 255).astype(np.uint8)] * 3)
    for index, camera in enumerate(distorted.cameras):
        matrix, coefficients = camera.pinhole.matrix, np.array([-8.0, 0, 0, 0, 0])
        undistorted = cv2.undistortPoints(grid.reshape(-1, 1, 2), matrix, coefficients, P=matrix).reshape(grid.shape)
        raw, expected = cv2.remap(image, undistorted, None, cv2.INTER_CUBIC), Rectifier(ideal).rectify(index, image)
        errors = [
            np.abs(Rectifier(rig).rectify(index, raw) - expected.astype(int)).mean() for rig in (distorted, ideal)
        ]
        assert errors[0] < 3 < 10 < errors[1]
