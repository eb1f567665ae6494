from pathlib import Path

import cv2
import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from sensor_msgs.msg import CameraInfo, CompressedImage, PointCloud2
from std_msgs.msg import Header

from lf_perception.geometry.clouds import POINT
from lf_perception.imaging.files import write_image
from lf_perception.ros.messages import info_message
from lf_perception.simulation.rig import SimulatedRig

from support.ros import Probe, fresh_namespace, node_command, pixels, running
from support.scenes import make_rig, rig_document, wall


def test_a_managed_node_survives_bad_requests_and_takes_a_corrected_configuration(tmp_path):
    namespace = fresh_namespace()
    images = SimulatedRig(make_rig(tmp_path, rig_document(namespace)), wall(40)).capture()
    mask = np.full((90, 120), 255, np.uint8)
    mask[60:] = 0
    write_image(tmp_path / "mask.png", mask)
    command = node_command("camera_array_node", namespace, rig="absent.yaml", autostart=False, use_sim_time=True)
    with running(command), Probe(namespace) as probe:
        probe.add_cameras(5, 5, 5)
        probe.listen("points/costmap", PointCloud2)
        probe.listen("points/clearing", PointCloud2)
        probe.until(lambda: probe.reports("lifecycle", 1, "Not configured") == {})
        assert not probe.transition(id=Transition.TRANSITION_ACTIVATE)
        assert not probe.transition(label="dance")
        assert not probe.transition(label="configure")
        probe.until(lambda: probe.reports("lifecycle", 2, "absent.yaml cannot be read") == {})

        for name in ("rig", "mask"):
            assert probe.set_parameter(name, str(next(tmp_path.glob(f"{name}.*")))).successful
        assert probe.transition(label="configure")
        probe.until(lambda: probe.reports("cam0", 1, "Waiting for the first image"))
        probe.until(lambda: probe.reports("cam0", 0, "OK"), lambda: probe.send(images))
        assert not probe.seen["points/costmap"]
        assert probe.transition(label="activate")
        marking, cloud = probe.until(
            lambda: probe.together("points/costmap", "points/clearing"), lambda: probe.send(images)
        )
        assert marking.width == 0, "a wall past the range marks nothing"
        _, y, z = np.frombuffer(cloud.data, POINT)["xyz"].T
        assert len(z) > 1000
        assert (z == 8).all(), "a wall past the range clears the costmap up to its end"
        assert 110 < (y / z * 262 + 88).max() < 120, "the mask hides the lowest third"

        assert all(probe.transition(label=label) for label in ("deactivate", "cleanup"))
        probe.until(lambda: not probe.cameras[0].get_subscription_count())
        assert all(probe.transition(label=label) for label in ("configure", "activate", "shutdown"))


def test_lifecycle_cycles_keep_no_memory_or_threads(tmp_path):
    namespace, usage = fresh_namespace(), []
    images = SimulatedRig(make_rig(tmp_path, rig_document(namespace)), wall(2)).capture()
    command = node_command("camera_array_node", namespace, rig=tmp_path / "rig.yaml")
    with running(command) as process, Probe(namespace) as probe:
        probe.add_cameras(5, 5, 5)
        probe.listen("depth/image_rect")
        probe.until(lambda: probe.seen["depth/image_rect"], lambda: probe.send(images))
        assert probe.transition(label="deactivate")
        for _ in range(4):
            assert probe.transition(label="cleanup")
            status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
            usage.append((int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"])))
            assert probe.transition(label="configure")
    resident_mb, thread_counts = zip(*usage, strict=True)
    assert max(resident_mb) - resident_mb[0] < 60
    assert max(thread_counts) == thread_counts[0]


def test_compressed_and_binned_images_give_the_same_metres(tmp_path):
    namespace = fresh_namespace()
    rig = make_rig(tmp_path, rig_document(namespace))
    images = [
        cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        for image in SimulatedRig(rig, wall(2)).capture()
    ]
    command = node_command("camera_array_node", namespace, rig=tmp_path / "rig.yaml", image_transport="compressed")
    with running(command), Probe(namespace) as probe:
        probe.cameras = [probe.node.create_publisher(CompressedImage, f"{c.topic}/compressed", 5) for c in rig.cameras]
        infos = [probe.node.create_publisher(CameraInfo, camera.info_topic, 5) for camera in rig.cameras]
        probe.listen("depth/image_rect")
        probe.listen("depth/camera_info", CameraInfo)

        def compressed(camera, message):
            payload = cv2.imencode(".jpg", pixels(message)[..., ::-1])[1].tobytes()
            return CompressedImage(header=message.header, format="rgb8; jpeg compressed bgr8", data=payload)

        def play_with_infos():
            for publisher, camera in zip(infos, rig.cameras, strict=True):
                info = info_message(Header(), camera.pinhole)
                info.binning_x = info.binning_y = 2
                publisher.publish(info)
            probe.send(images, compressed)

        words = "is 120x90, but cam0 was calibrated at 240x180"
        probe.until(lambda: probe.reports("cam0", 2, words), lambda: probe.send(images, compressed))
        # The three camera_infos take effect one by one, and a set caught in between is rightly unknown.
        probe.until(lambda: probe.reports("pipeline", 0, "OK"), play_with_infos)
        probe.forget()
        depth, info = probe.until(lambda: probe.together("depth/image_rect", "depth/camera_info"), play_with_infos)
    assert (info.width, info.k[0], info.k[2]) == (120, 130, 60.25)
    assert np.nanmedian(pixels(depth)) == pytest.approx(2, rel=0.02)


def test_an_engine_that_turns_to_nan_gives_nan_and_an_error(tmp_path):
    namespace = fresh_namespace()
    images = SimulatedRig(make_rig(tmp_path, rig_document(namespace)), wall(2)).capture()
    program = (
        "import sys, numpy; from lf_perception.pipeline.matcher import Matcher; from lf_perception.ros import "
        "camera_array_node;"
        "cropped = Matcher.cropped; Matcher.cropped = lambda self, *maps: "
        "maps[0].host.fill(numpy.nan) or cropped(self, *maps); sys.exit(camera_array_node.main())"
    )
    python, _, _, *settings = node_command("camera_array_node", namespace, rig=tmp_path / "rig.yaml")
    with running([python, "-c", program, *settings]), Probe(namespace) as probe:
        probe.add_cameras(5, 5, 5)
        probe.listen("depth/image_rect")
        probe.until(
            lambda: probe.seen["depth/image_rect"] and probe.reports("pipeline", 2, "returned NaN"),
            lambda: probe.send(images),
        )
    assert np.isnan(pixels(probe.seen["depth/image_rect"][0])).all()
