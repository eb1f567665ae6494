import math
import re

import pytest

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.rig import Camera, Rig
from lf_perception.geometry.rig_file import load_rig

VERSION_1 = """\
version: 1
name: front
depth_range: [0.5, 10.0]
cameras:
  - name: cam0
    topic: /cam0/image_raw
    size: [640, 480]
    intrinsics: [500.0, 501.0, 319.5, 239.5]
    distortion: {model: plumb_bob, coefficients: [0.1, 0, 0.00001, 0, 0]}
    position: [0.0, 0.0, 0.0]
    orientation: [0.0, 0.6, 0.0, 0.8]
  - name: cam1
    topic: /cam1/image_raw
    position: [0.06, 0.0, 0.0]
"""
LENS = Pinhole((640, 480), 500, 501, 319.5, 239.5), Distortion("plumb_bob", (0.1, 0, 1e-5, 0, 0))
RIG = Rig(
    "front",
    (0.5, 10),
    (
        Camera("cam0", "/cam0/image_raw", (0, 0, 0), (0, 0.6, 0, 0.8), *LENS),
        Camera("cam1", "/cam1/image_raw", (0.06, 0, 0)),
    ),
)


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "rig.yaml").write_bytes(text.encode(encoding))
    return load_rig(tmp_path / "rig.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\n"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  \n\n"),
        ("0.00001", "1e-05"),
        ("0.06", "+6E-2"),
        ("0.06", "'.06'"),
        ("640", "640.0"),
        ("plumb_bob", "Plumb_Bob"),
        ("position", "Position"),
        ("    position: [0.06", "    <<: {position: [9, 9, 9], name: other}\n    position: [0.06"),
    ],
)
def test_ordinary_ways_of_typing_and_saving_give_the_same_rig(tmp_path, old, new, encoding):
    assert load(tmp_path, VERSION_1.replace(old, new), encoding) == RIG


def test_non_breaking_spaces_are_spaces(tmp_path):
    assert load(tmp_path, VERSION_1.replace(" ", "\xa0")) == RIG


def test_the_range_may_be_endless(tmp_path):
    assert load(tmp_path, VERSION_1.replace("10.0]", ".inf]")).depth_range_m == (0.5, math.inf)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("version: 1", "version: 2", "line 1, version: this release reads version 1"),
        ("version: 1\n", "", "add the missing version"),
        ("intrinsics", "intrinsic", "line 8, cameras[0].intrinsic: unknown key. Did you mean 'intrinsics'?"),
        ("name: front", "name: front\nname: rear", "'name' appears twice"),
        ("[0.5, 10.0]", "[10, 0.5]", "the nearest first"),
        (
            "0.06,",
            "60,",
            "60 m apart, too far to share a view at the nearest depth of 0.5 m. Positions are in metres: "
            "if this is in millimetres, write 0.06",
        ),
        ("0.06,", "0,", "cam0 and cam1 are 0 mm apart"),
        ("0.06,", "0,06,", "Decimals take a point"),
        ("0.06,", "6 cm,", "'6 cm' is not a finite number"),
        ("0.06,", ".nan,", "not a finite number"),
        ("0.00001, 0, 0]", "0, 0]", "If the lens is a fisheye, the model is equidistant"),
        ("plumb_bob", "omni", "'omni' is not one of"),
        ("0.6, 0.0, 0.8", "0, 0, 0", "length 0, not 1"),
        ("500.0, 501.0", "0.004, 0.004", "in pixels"),
        ("    size: [640, 480]\n", "", "add the size"),
        ("[640, 480]", "[64000, 48000]", "at most"),
        ("name: cam1", "name: cam0", "repeats the name or topic"),
        ("/cam1/image_raw", "/cam 1", "not a ROS topic name"),
        ("    topic: /cam1", "\ttopic: /cam1", "line 13: not valid YAML"),
        (VERSION_1, "", "is empty"),
        (VERSION_1, "just words", "expected 'key: value'"),
        (VERSION_1, "[" * 5000, "nested too deeply"),
        (VERSION_1, "#" * 200_000, "over the limit"),
        (VERSION_1, "\x00\x01", "is not text"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named(tmp_path, old, new, words):
    with pytest.raises(InputError, match=re.escape(words)):
        load(tmp_path, VERSION_1.replace(old, new))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml cannot be read"):
        load_rig(tmp_path / "absent.yaml")
