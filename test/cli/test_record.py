import os
import subprocess
import sys

import pytest

from lf_perception.geometry.rig_file import load_rig

from support.scenes import rig_document, write_rig


@pytest.mark.parametrize(("distribution", "topics_option"), [("humble", []), ("lyrical", ["--topics"])])
def test_recording_uses_the_distributions_syntax_and_keeps_no_password(tmp_path, distribution, topics_option):
    (tmp_path / "ros2").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "ros2").chmod(0o755)
    document = rig_document()
    del document["cameras"][2:]
    document["cameras"][1]["topic"] = "cam1/image_raw"
    document["cameras"][0]["source"] = "rtspsrc location=rtsp://admin:s3cret@camera.invalid/ ! appsink"
    command = "record", "--rig", write_rig(tmp_path, document), "--out", tmp_path / "run", "--namespace", "front"
    arguments = subprocess.check_output(
        [sys.executable, "-m", "lf_perception", *command],
        env=os.environ | {"PATH": str(tmp_path), "ROS_DISTRO": distribution},
        text=True,
    ).split()
    topics = [f"{prefix}/{name}" for prefix in ("/cam0", "/front/cam1") for name in ("image_raw", "camera_info")]
    assert arguments == [
        "bag",
        "record",
        "--output",
        f"{tmp_path}/run/bag",
        *topics_option,
        *topics,
        "/tf",
        "/tf_static",
    ]
    assert "s3cret" not in (tmp_path / "run/rig.yaml").read_text()
    assert len(load_rig(tmp_path / "run/rig.yaml").cameras) == 2
