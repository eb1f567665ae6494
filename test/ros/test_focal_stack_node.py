import subprocess

import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo

from lf_perception.evaluation.scores import psnr_y

from support.ros import Probe, fresh_namespace, node_command, pixels, running
from support.scenes import focal_document, poster, sweep_document, through_thin_lens, write_rig

TEXTURE = poster()


def outputs(probe, planes, *topics, change=lambda camera, message: message):
    """For a set that was sent after this call began."""
    probe.send(planes, change)
    first = probe.last_second

    def fresh():
        found = probe.together(*topics)
        return found and found[0].header.stamp.sec >= first and found

    return probe.until(fresh, lambda: probe.send(planes, change), period_s=1)


def test_a_wall_reads_its_distance_across_the_working_range(tmp_path):
    namespace = fresh_namespace()
    command = node_command(
        "focal_stack_node",
        namespace,
        rig=write_rig(tmp_path, focal_document(namespace)),
        **{"light_field.columns": 3, "light_field.rows": 2},
    )
    with running(command), Probe(namespace, "focal_stack_node") as probe:
        probe.add_cameras(5, 5)
        probe.listen("depth/image_rect")
        probe.listen("depth/camera_info", CameraInfo)
        for distance_m in (0.42, 0.6, 0.85, 1.2, 1.8, 2.8):
            depth, info = outputs(
                probe, through_thin_lens(TEXTURE, distance_m, (1.5, 0.6)), "depth/image_rect", "depth/camera_info"
            )
            assert np.nanmedian(pixels(depth)) == pytest.approx(distance_m, rel=0.03)
            assert np.isfinite(pixels(depth)).mean() > 0.3
        assert info.k[0] == pytest.approx(1e5 / (1 / 0.025 - 1 / 0.6))

        probe.listen("color/image_rect")
        probe.listen("light_field/mosaic")
        planes = through_thin_lens(TEXTURE, 1.4, (1.5, 0.6))
        colour, mosaic = outputs(probe, planes, "color/image_rect", "light_field/mosaic")
        assert psnr_y(pixels(colour)[None], TEXTURE[None, 60:-60, 60:-60].round().astype(np.uint8)) > 30
        assert (mosaic.width, mosaic.height) == (3 * 320, 2 * 240)

        planes[1] = 0
        assert np.isnan(pixels(outputs(probe, planes, "depth/image_rect")[0])).all()
        probe.until(lambda: probe.reports("pipeline", 2, "times as bright"), lambda: probe.send(planes))


def test_a_shaky_sweep_on_one_topic_gives_the_same_metres(tmp_path):
    namespace, focus_m = fresh_namespace(), (0.5, 0.8, 2.0)
    planes = through_thin_lens(TEXTURE, 0.9, focus_m, shifts=[(0, 0), (4, -3), (-2, 5)])

    def reversed_sweep(index, message):
        message.header.frame_id = f"lens_{2 - index}"
        return message

    command = node_command("focal_stack_node", namespace, rig=write_rig(tmp_path, sweep_document(namespace, focus_m)))
    with running(command), Probe(namespace, "focal_stack_node") as probe:
        probe.add_cameras(10)
        probe.cameras *= 3
        probe.listen("depth/image_rect")
        [depth] = outputs(probe, planes[::-1], "depth/image_rect", change=reversed_sweep)
    assert np.nanmedian(pixels(depth)) == pytest.approx(0.9, rel=0.03)
    assert np.isfinite(pixels(depth)).mean() > 0.7


def test_the_other_kind_of_rig_stops_start_up(tmp_path):
    ended = subprocess.run(
        node_command("focal_stack_node", fresh_namespace(), rig=write_rig(tmp_path)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert ended.returncode == 1
    assert "is for camera_array_node" in ended.stderr
