import shlex
from pathlib import Path

import numpy as np
import yaml
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image

from lf_perception.bags.storage import TYPES

from support.bags import read_all
from support.launching import launches, resolve
from support.ros import Probe, fresh_namespace, pixels, running
from support.scenes import ROOT, rig_document, write_rig


def test_a_bag_played_into_the_live_node_gives_the_offline_depth(lfp, recording, tmp_path):
    lfp("evaluate", recording, "--truth", "/truth/image_rect", "--write-bag", "--out", tmp_path / "out")
    offline = [
        m for topic, _, m in read_all(next(tmp_path.glob("out/inputs/*/outputs"))) if topic == "/depth/image_rect"
    ]
    images = [
        TYPES.serialize_cdr(m, m.__msgtype__)
        for topic, _, m in read_all(recording)
        if topic.startswith("/cam") and "image" in topic
    ]
    namespace, file = fresh_namespace(), ROOT / "launch/replay.launch.yaml"
    values = {"namespace": namespace, "bag": "bag", "rig": str(write_rig(tmp_path, rig_document(namespace)))}
    [(command, environment)] = launches(file, values)
    assert "use_sim_time: true" in Path(command[-1]).read_text()
    player = yaml.safe_load(file.read_text())["launch"][-1]["executable"]
    assert shlex.split(resolve(player["cmd"], values))[:5] == ["ros2", "bag", "play", "bag", "--clock"]
    assert resolve(player["env"][0]["value"], values) == str(ROOT / "config/fastdds.xml")

    with running(command, **environment), Probe(namespace) as probe:
        probe.add_cameras(5, 5, 5)
        probe.listen("depth/image_rect")
        for frame, expected in enumerate(offline):

            def play(frame=frame):
                for publisher, raw in zip(probe.cameras, images[3 * frame :], strict=False):
                    publisher.publish(deserialize_message(bytes(raw), Image))

            def arrived(stamp=expected.header.stamp):
                return [
                    m
                    for m in probe.seen["depth/image_rect"]
                    if (m.header.stamp.sec, m.header.stamp.nanosec) == (stamp.sec, stamp.nanosec)
                ]

            live = probe.until(arrived, play, period_s=2)[0]
            assert np.array_equal(pixels(live), pixels(expected), equal_nan=True)
    assert len(offline) == 4
