import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, PointCloud2
from std_msgs.msg import Header, String

from lf_perception.evaluation import quality
from lf_perception.evaluation.scores import psnr_y
from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.clouds import POINT
from lf_perception.geometry.rotations import matrix_from_quaternion
from lf_perception.ros.frames import LATCHED
from lf_perception.ros.messages import image_message, info_message
from lf_perception.simulation.rig import SimulatedRig

from support.ros import Probe, fresh_namespace, node_command, pixels, running
from support.scenes import make_rig, rig_document, wall, write_rig

OK, WARN, ERROR = range(3)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A node with three cameras of mixed reliability that look at a wall 2 m away."""
    namespace, folder = fresh_namespace(), tmp_path_factory.mktemp("rig")
    rig = make_rig(folder, rig_document(namespace))
    grid = {"light_field.columns": 3, "light_field.rows": 2}
    with running(node_command("camera_array_node", namespace, rig=folder / "rig.yaml", **grid), signal.SIGTERM):
        yield namespace, SimulatedRig(rig, wall(2)).capture()


@pytest.fixture
def probe(live):
    with Probe(live[0]) as probe:
        probe.add_cameras(5, qos_profile_sensor_data, 5)
        probe.play = lambda *change: probe.send(live[1], *change)
        yield probe


def test_depth_colour_and_cloud_are_registered_and_metric(probe, live):
    topics = {"depth/camera_info": CameraInfo, "color/camera_info": CameraInfo, "points": PointCloud2}
    for topic, kind in topics.items():
        probe.listen(topic, kind)
    images = ("depth/image_rect", "depth/confidence", "depth/color", "color/image_rect", "depth/image_rect_raw")
    for topic in images:
        probe.listen(topic)
    messages = probe.until(lambda: probe.together(*topics, *images), probe.play)
    info, colour_info, cloud, depth, confidence, picture, colour, raw = messages

    assert {(m.header.frame_id, m.header.stamp.nanosec) for m in messages} == {("bench_depth_optical_frame", 123)}
    assert (info, info.width, info.height, any(info.d)) == (colour_info, 240, 180, False)
    assert list(info.p) == pytest.approx([260, 0, 121, 0, 0, 262, 88, 0, 0, 0, 1, 0])
    known = np.isfinite(pixels(depth))
    assert known.mean() > 0.85
    assert np.abs(pixels(depth)[known] / 2 - 1).mean() < 0.01
    assert np.array_equal(known, pixels(confidence) >= 0.75)
    assert np.array_equal(known, pixels(picture).any(2))
    assert np.array_equal(pixels(raw), np.rint(np.nan_to_num(pixels(depth)) * 1000))
    assert np.array_equal(pixels(colour), live[1][0])
    x, y, z = np.frombuffer(cloud.data, POINT)["xyz"].T
    rows, columns = np.rint(y / z * 262 + 88).astype(int), np.rint(x / z * 260 + 121).astype(int)
    assert cloud.width == len(z) > 2000
    assert np.array_equal(z, pixels(depth)[rows, columns])
    assert "cpu" in probe.until(lambda: probe.reports("pipeline", OK, "OK"), probe.play)["backend"]


def test_the_mosaic_follows_its_layout_and_the_view_moves(probe, live):
    probe.listen("light_field/layout", String, LATCHED)
    for topic in ("light_field/mosaic", "view/image_rect", "refocus/image"):
        probe.listen(topic)
    mosaic, view, refocused = probe.until(
        lambda: probe.together("light_field/mosaic", "view/image_rect", "refocus/image"), probe.play
    )
    layout = json.loads(probe.until(lambda: probe.seen["light_field/layout"])[0].data)
    assert (layout["columns"], layout["rows"], layout["tile_size"]) == (3, 2, [240, 180])
    assert layout["positions"][2] == pytest.approx([0.075, -0.055])
    assert (mosaic.width, mosaic.height, refocused.width) == (720, 360, 240)
    assert psnr_y(pixels(view)[None], live[1][0][None]) > 35
    corner = pixels(mosaic)[180:, 480:]
    assert (
        psnr_y(corner[None, :150, :200], pixels(view)[None, 14:164, 20:220])
        > 23
        > psnr_y(corner[None], pixels(view)[None])
    )

    assert probe.set_parameter("view.x", 0.15).successful
    assert probe.set_parameter("view.y", 0.11).successful
    probe.until(lambda: np.abs(pixels(probe.seen["view/image_rect"][-1]).astype(int) - corner).mean() < 0.1, probe.play)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("view.x", 5, "too far outside"),
        ("min_confidence", 2.0, "from 0 to 1"),
        ("points.stride", 1.5, "whole number"),
        ("preset", "quality", "Deactivate and clean it up"),
    ],
)
def test_a_bad_change_is_refused_with_the_reason(probe, name, value, words):
    result = probe.set_parameter(name, value)
    assert not result.successful
    assert words in result.reason


def test_the_outputs_frames_are_on_tf_static(probe):
    probe.listen("/tf_static", pytest.importorskip("tf2_msgs.msg").TFMessage, LATCHED)
    frames = {t.child_frame_id: t for t in probe.until(lambda: probe.seen["/tf_static"])[-1].transforms}
    for name, origin_m in (("depth", [0.01, -0.02, 0]), ("light_field", [0.085, 0.035, 0])):
        stamped = frames[f"bench_{name}_optical_frame"]
        at, turn = stamped.transform.translation, stamped.transform.rotation
        assert (stamped.header.frame_id, [at.x, at.y, at.z]) == (
            "bench_optical_frame",
            pytest.approx(origin_m, abs=1e-6),
        )
        assert matrix_from_quaternion([turn.x, turn.y, turn.z, turn.w]) == pytest.approx(np.eye(3), abs=1e-6)


def cut_short(message):
    message.data.pop()
    return message


def unstamped(message):
    message.header = Header()
    return message


def late(message):
    message.header = Header(stamp=type(message.header.stamp)(sec=message.header.stamp.sec, nanosec=200_000_123))
    return message


def covered(message):
    return image_message(message.header, np.full((240, 320, 3), 9, np.uint8))


@pytest.mark.parametrize(
    ("fault", "part", "words"),
    [
        (cut_short, "cam2", "data has 230399 bytes"),
        (covered, "cam2", "Uncover or clean the lens"),
        (unstamped, "cam2", "have stamp 0"),
        (late, "cam2", "stamps do not match"),
        (lambda message: None, "cam2", "No images on"),
    ],
)
def test_a_faulty_camera_is_named_depth_carries_on_and_the_camera_rejoins(probe, fault, part, words):
    def play_faulty():
        probe.play(lambda camera, message: fault(message) if camera == 2 else message)

    probe.listen("depth/image_rect")
    probe.until(
        lambda: probe.reports(part, ERROR, words) and probe.reports("pipeline", WARN, "with 2 of 3"), play_faulty
    )
    assert np.nanmedian(pixels(probe.until(lambda: probe.seen["depth/image_rect"], play_faulty)[-1])) == pytest.approx(
        2, rel=0.01
    )
    assert probe.until(lambda: probe.reports("pipeline", OK, "OK"), probe.play)["cameras in use"] == "3"


def test_images_lost_in_transport_are_blamed_on_the_dds_profile(probe):
    infos = probe.node.create_publisher(CameraInfo, "cam1/camera_info", 5)
    probe.until(lambda: probe.reports("cam1", ERROR, "config/fastdds.xml"), lambda: infos.publish(CameraInfo()), 0.05)
    assert probe.until(lambda: probe.reports("pipeline", ERROR, "No complete sets"))["backend"]


def test_swapped_feeds_are_named_and_give_no_depth(probe, live):
    first, second, third = live[1]
    probe.listen("depth/image_rect")
    probe.until(
        lambda: probe.reports("cam0", ERROR, "cam0 and cam1 are swapped"), lambda: probe.send([second, first, third])
    )
    probe.forget()
    assert np.isnan(
        pixels(probe.until(lambda: probe.seen["depth/image_rect"], lambda: probe.send([second, first, third]))[-1])
    ).all()
    probe.until(lambda: probe.reports("pipeline", OK, "OK"), probe.play)


def test_a_flood_of_frames_is_skipped_and_the_newest_is_served(probe):
    probe.listen("depth/camera_info", CameraInfo)
    before = int(probe.until(lambda: probe.reports("pipeline", OK, "OK"), probe.play)["sets skipped"])
    probe.until(lambda: int(probe.health()["pipeline"][2]["sets skipped"]) > before + 20, probe.play, 0)
    probe.until(lambda: probe.seen["depth/camera_info"][-1].header.stamp.sec >= probe.last_second - 1, probe.play, 1)


def test_rig_check_looks_at_live_topics(probe, live, tmp_path):
    command = [
        sys.executable,
        "-m",
        "lf_perception",
        "rig",
        "check",
        write_rig(tmp_path, rig_document(live[0])),
        "--seconds",
        "1",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as check:
        probe.until(lambda: check.poll() is not None, probe.play, 0.1)
        figures = json.load(check.stdout)
    assert (check.returncode, figures["ok"]) == (0, True)
    assert figures["misalignment_px"] < 0.5


@pytest.mark.parametrize("name", quality.STEREO_SCENES)
def test_photographs_come_back_as_metres_with_intrinsics_from_camera_info(data, tmp_path, name):
    scene, namespace = quality.stereo_scene(data / "middlebury" / name), fresh_namespace()
    height, width = scene.truth_px.shape
    cameras = [
        {"name": f"cam{i}", "topic": f"cam{i}/image_raw", "position": [0.16 * x, 0, 0]}
        for i, (x, _) in enumerate(scene.positions)
    ]
    rig = write_rig(tmp_path, {"version": 1, "depth_range": [160 / scene.range_px, 40], "cameras": cameras})
    info = info_message(Header(), Pinhole((width, height), 1000, 1000, width / 2, height / 2))
    with running(node_command("camera_array_node", namespace, rig=rig)), Probe(namespace) as probe:
        probe.add_cameras(5, 5, 5)
        probe.listen("depth/image_rect")
        probe.until(lambda: probe.reports("pipeline", WARN, "Waiting for the cameras' intrinsics"))
        infos = [probe.node.create_publisher(CameraInfo, f"cam{i}/camera_info", 5) for i in range(3)]

        def play():
            for publisher in infos:
                publisher.publish(info)
            probe.send(scene.views)

        depth_m = pixels(probe.until(lambda: probe.seen["depth/image_rect"], play)[0])
    assert np.isfinite(depth_m).mean() >= 0.75
    assert np.nanmean(np.abs(depth_m * scene.truth_px / 160 - 1)[np.isfinite(depth_m)]) <= 0.03


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"rig": ""}, "The parameter rig is not set"),
        ({"rig": "absent.yaml"}, "absent.yaml cannot be read"),
        ({"min_confidence": 75}, "min_confidence must be a number from 0 to 1, not 75"),
        ({"min_confidance": 0.5}, "Did you mean min_confidence?"),
        ({"width": 320}, "Set both"),
        ({"reference": "left"}, "one of the cameras cam0, cam1, cam2"),
    ],
)
def test_a_bad_configuration_stops_start_up_with_one_message(tmp_path, parameters, words):
    command = node_command("camera_array_node", fresh_namespace(), **{"rig": write_rig(tmp_path)} | parameters)
    result = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert result.returncode == 1
    assert words in result.stderr
    assert "Traceback" not in result.stderr
