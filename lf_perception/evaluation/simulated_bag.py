"""A recording of a simulated rig that moves through the demo's room, with true depth."""

import math
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.bags.reader import absolute
from lf_perception.bags.writer import new_bag
from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.clouds import millimetres
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import Rig, optical_frame
from lf_perception.geometry.rotations import pose_matrix
from lf_perception.simulation.demo_scene import demo_scene
from lf_perception.simulation.rig import SimulatedRig

TRUTH, SENSOR = "/truth/image_rect", "/reference/depth/image_rect_raw"
"""Exact depth from our reference view, and millimetres from a sensor beside the rig."""
_SENSOR_FRAME = "reference_depth_optical_frame"
_FIRST_NS = 1_700_000_000 * 10**9
_OPTICAL_IN_WORLD = pose_matrix(np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]), (0, 0, 0.5))


def _turned(rotation: tuple[float, float, float], origin_m: tuple[float, float, float]) -> NDArray[np.float64]:
    return pose_matrix(np.asarray(cv2.Rodrigues(np.array(rotation))[0], float), origin_m)


def _pose(time_s: float) -> NDArray[np.float64]:
    """The rig sways, turns and backs away."""
    sway = math.sin(1.1 * time_s)
    return _turned(
        (0.03 * math.sin(0.7 * time_s), -0.12 * sway, 0.02 * sway),
        (0.25 * sway, 0, 0.25 * (math.cos(0.8 * time_s) - 1)),
    )


def write_simulated_bag(
    folder: Path, rig: Rig, times_s: Iterable[float], still: bool, compressed: bool, noise: float
) -> None:
    """One set at each time. In a ``still`` bag only the noise changes."""
    cameras, rectifier, rig_frame = (
        SimulatedRig(rig, demo_scene(rig.depth_range_m), noise=noise),
        Rectifier(rig),
        optical_frame(rig.name),
    )
    own, view_frame = rectifier.pinhole, optical_frame(rig.name, "depth")
    sensor = Pinhole(own.size, 0.85 * own.fx, 0.85 * own.fy, (own.size[0] - 1) / 2, (own.size[1] - 1) / 2)
    mounts = {_SENSOR_FRAME: rectifier.rig_from_reference @ _turned((-0.02, 0.015, 0.01), (0.03, -0.06, -0.01))}
    for index, camera in enumerate(rig.cameras):
        mounts[rig.frame_id(index)] = camera.rig_from_camera
    with new_bag(folder) as bag:
        bag.transforms("/tf_static", _FIRST_NS, rig_frame, mounts | {view_frame: rectifier.rig_from_reference})
        for time_s in times_s:
            stamp_ns, scene_s = _FIRST_NS + round(time_s * 1e9), 0.0 if still else time_s
            pose = _pose(scene_s)
            bag.transforms("/tf", stamp_ns, "world", {rig_frame: _OPTICAL_IN_WORLD @ pose})
            for index, (camera, image) in enumerate(zip(rig.cameras, cameras.capture(scene_s, pose), strict=True)):
                assert camera.pinhole is not None
                topic, frame = absolute(camera.topic).removesuffix("/compressed"), rig.frame_id(index)
                bag.info(absolute(camera.info_topic), stamp_ns, frame, camera.pinhole, camera.distortion)
                if compressed or camera.compressed:
                    payload = np.asarray(cv2.imencode(".jpg", image[..., ::-1].copy())[1], np.uint8)
                    bag.compressed(f"{topic}/compressed", stamp_ns, frame, "rgb8; jpeg compressed bgr8", payload)
                else:
                    bag.image(topic, stamp_ns, frame, image)
            bag.info("/truth/camera_info", stamp_ns, view_frame, own)
            bag.image(TRUTH, stamp_ns, view_frame, cameras.true_depth(rectifier, scene_s, pose))
            bag.info("/reference/depth/camera_info", stamp_ns, _SENSOR_FRAME, sensor)
            bag.image(
                SENSOR,
                stamp_ns,
                _SENSOR_FRAME,
                millimetres(cameras.depth_from(sensor, pose @ mounts[_SENSOR_FRAME], scene_s)),
            )
