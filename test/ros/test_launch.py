import json
import re
from contextlib import ExitStack

import numpy as np
import pytest
import yaml
from sensor_msgs.msg import CameraInfo

from lf_perception.ros import camera_array_node, capture_node, focal_stack_node, outputs, simulated_rig_node
from lf_perception.simulation.rig import SimulatedRig

from support.launching import launches
from support.ros import Probe, fresh_namespace, pixels, running
from support.scenes import ROOT, make_rig, six_cameras, sweep_document, wall, write_rig
from support.videos import write_video


def test_the_demo_publishes_true_depth_and_a_full_size_light_field():
    namespace = fresh_namespace()
    with ExitStack() as stack:
        for command, environment in launches(ROOT / "launch/demo.launch.yaml", {"namespace": namespace}):
            stack.enter_context(running(command, **environment))
        probe = stack.enter_context(Probe(namespace))
        for topic in ("depth/image_rect", "truth/image_rect", "light_field/mosaic"):
            probe.listen(topic)
        depth_m, truth_m = map(pixels, probe.until(lambda: probe.together("depth/image_rect", "truth/image_rect")))
        mosaic = probe.until(lambda: probe.seen["light_field/mosaic"])[0]
    known = np.isfinite(depth_m)
    assert known.mean() > 0.8
    assert np.abs(depth_m / truth_m - 1)[known].mean() < 0.02
    assert (mosaic.width, mosaic.height) == (7 * 640, 7 * 480)


def test_the_demo_takes_a_focal_camera(tmp_path):
    namespace, document = fresh_namespace(), sweep_document(focus=(1.2, 1.8, 3.5))
    document |= {"topic": "sweep/image_raw", "size": [192, 144], "depth_range": [0.8, 6]}
    document["lens"] = {"focal_length": 0.05, "f_number": 0.5, "pixel_pitch": 2e-4}
    values = {"namespace": namespace, "rig": str(write_rig(tmp_path, document))}
    with ExitStack() as stack:
        for command, environment in launches(ROOT / "launch/focal_demo.launch.yaml", values):
            stack.enter_context(running(command, **environment))
        probe = stack.enter_context(Probe(namespace, "focal_stack_node"))
        probe.listen("depth/image_rect")
        probe.listen("truth/image_rect")
        depth_m, truth_m = map(pixels, probe.until(lambda: probe.together("depth/image_rect", "truth/image_rect")))
    assert np.isfinite(depth_m).mean() > 0.3
    assert np.nanmedian(np.abs(depth_m / truth_m - 1)) < 0.05


@pytest.mark.parametrize(
    ("module", "file"),
    [
        (camera_array_node, "camera_array"),
        (focal_stack_node, "focal_stack"),
        (capture_node, "capture"),
        (simulated_rig_node, "simulated_rig"),
    ],
)
def test_the_parameter_files_and_the_manual_match_the_declarations(module, file):
    text, manual = (ROOT / f"config/{file}.yaml").read_text(), (ROOT / "docs/nodes.md").read_text()
    assert yaml.safe_load(text)[f"/**/{file}_node"]["ros__parameters"] == {
        s.name: s.default for s in module.PARAMETERS[1:]
    }
    assert all(spec.description in text for spec in module.PARAMETERS[1:])
    assert [spec.table_row for spec in module.PARAMETERS if spec.table_row not in manual] == []


def test_live_capture_of_video_files_gives_depth_and_survives_an_unplug(tmp_path):
    namespace, document = fresh_namespace(), six_cameras()
    del document["cameras"][3:]
    images = SimulatedRig(make_rig(tmp_path, document), wall(2)).capture()
    write_video(tmp_path / "pair.avi", [np.hstack(images[:2])] * 5)
    write_video(tmp_path / "single.avi", images[2:] * 5)
    for camera, source in zip(
        document["cameras"], ({"tile": [1, 2]}, {"tile": [2, 2]}, {"source": "single.avi"}), strict=True
    ):
        camera.update({"source": "pair.avi"} | source)
    with ExitStack() as stack:
        for command, environment in launches(
            ROOT / "launch/live.launch.yaml", {"namespace": namespace, "rig": str(write_rig(tmp_path, document))}
        ):
            stack.enter_context(running(command, **environment))
        probe, capture = stack.enter_context(Probe(namespace)), stack.enter_context(Probe(namespace, "capture_node"))
        probe.listen("depth/image_rect")
        probe.listen("cam2/camera_info", CameraInfo)
        depth, info = probe.until(lambda: probe.together("depth/image_rect", "cam2/camera_info"))
        assert np.nanmedian(pixels(depth)) == pytest.approx(2, rel=0.01)
        assert (info.k[0], info.d[0]) == (
            document["cameras"][2]["intrinsics"][0],
            document["cameras"][2]["distortion"]["coefficients"][0],
        )

        (tmp_path / "single.avi").rename(tmp_path / "away")
        capture.until(lambda: capture.reports("cam2", 2, "is not there"))
        probe.until(lambda: probe.reports("pipeline", 1, "Carrying on with 2 of 3"))
        (tmp_path / "away").rename(tmp_path / "single.avi")
        probe.until(lambda: probe.health()["pipeline"][2]["cameras in use"] == "3")


@pytest.mark.parametrize("file", ["lf_perception.rviz", "foxglove_layout.json", "nav2_costmap.yaml"])
def test_the_viewers_and_nav2_name_topics_that_exist(file):
    topics = set(re.findall(r'"/([\w/]+)"', json.dumps(yaml.safe_load((ROOT / "config" / file).read_text()))))
    assert topics
    assert topics <= {*outputs.DEPTH, *outputs.COLOUR, *outputs.VIEW, *outputs.FIELD, "diagnostics"}
