import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.camera_info import with_info
from lf_perception.geometry.rig import Camera
from lf_perception.imaging.encodings import decode
from lf_perception.ros.messages import image_message, info_message

SYSTEM_PYTHON = ["/usr/bin/python3", "-I"]


def cv_bridge(request):
    if subprocess.run([*SYSTEM_PYTHON, "-c", "import cv_bridge, sensor_msgs"], env={}, capture_output=True).returncode:
        pytest.skip("needs Debian's python3-cv-bridge, python3-sensor-msgs and python3-opencv")
    script = Path(__file__).parents[1] / "support/cv_bridge_oracle.py"
    return json.loads(subprocess.check_output([*SYSTEM_PYTHON, script], input=json.dumps(request).encode(), env={}))


def test_we_read_what_cv_bridge_writes():
    channels = {"rgb8": 3, "bgr8": 3, "rgba8": 4, "bgra8": 4, "mono8": 1, "mono16": 1, "bgr16": 3, "yuv422": 2}
    channels |= {f"bayer_{pattern}8": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")}
    for fields, rgb in cv_bridge({"write": channels}):
        assert np.abs(decode(Image(**fields)).astype(int) - rgb).max() <= 1, fields["encoding"]


def test_cv_bridge_reads_what_we_write():
    colour = np.random.default_rng(0).integers(0, 256, (4, 12, 3), np.uint8)[:, ::2]
    depth_m = np.array([[1.5, np.nan, np.inf], [-np.inf, 2, 3]], np.float32)
    messages = [image_message(Header(), pixels) for pixels in (colour, depth_m)]
    names = ("height", "width", "encoding", "is_bigendian", "step")
    bgr, metres = cv_bridge(
        {"read": [{name: getattr(m, name) for name in names} | {"data": list(m.data)} for m in messages]}
    )
    np.testing.assert_equal(bgr, colour[..., ::-1])
    np.testing.assert_equal(metres, depth_m)


def test_binning_and_a_region_of_interest_keep_each_ray():
    info = info_message(Header(), Pinhole((1280, 960), 1000, 1000, 639.5, 479.5))
    info.binning_x, info.binning_y = 2, 4
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 240, 80, 800, 800
    assert with_info(Camera("a", "/a", (0, 0, 0)), info).pinhole == Pinhole((400, 200), 500, 250, 199.5, 99.5)
    calibrated = Camera("a", "/a", (0, 0, 0), pinhole=Pinhole((1280, 960), 900, 900, 639.5, 479.5))
    assert with_info(calibrated, info).pinhole == Pinhole((400, 200), 450, 225, 199.5, 99.5)


def test_an_uncalibrated_camera_is_refused():
    with pytest.raises(InputError, match="not calibrated"):
        with_info(Camera("a", "/a", (0, 0, 0)), info_message(Header(), Pinhole((640, 480), 0, 0, 0, 0)))
