"""The output topics. Each is computed only while someone listens."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header, String

from lf_perception.geometry.clouds import cloud_from_depth, millimetres
from lf_perception.imaging.pictures import mosaic
from lf_perception.pipeline.rig_pipeline import Depth, RigPipeline
from lf_perception.ros.frames import LATCHED, Frames
from lf_perception.ros.messages import cloud_message, image_message, info_message
from lf_perception.ros.parameters import Parameters

DEPTH = {
    "depth/image_rect": Image,
    "depth/camera_info": CameraInfo,
    "depth/image_rect_raw": Image,
    "points/costmap": PointCloud2,
    "points/clearing": PointCloud2,
    "depth/confidence": Image,
    "depth/color": Image,
    "points": PointCloud2,
}
COLOUR = {"color/image_rect": Image, "color/camera_info": CameraInfo}
VIEW = {"view/image_rect": Image, "view/camera_info": CameraInfo}
FIELD = {"light_field/mosaic": Image, "refocus/image": Image}


class Outputs:
    """Publishes reliably, which reaches both reliable and best-effort subscribers."""

    def __init__(self, node: Node, pipeline: RigPipeline, parameters: Parameters) -> None:
        self._node, self._pipeline, self._parameters = node, pipeline, parameters
        self._frames = Frames(node, pipeline.rectifier, parameters["rig_frame"], parameters["publish_tf"])
        near_m, far_m = pipeline.rig.depth_range_m
        self._costmap_range_m = near_m, min(far_m, 100 * near_m)
        self._depth_frame = self._frames.place("depth", (0, 0))
        centre_m = pipeline.grid_positions_m.mean(0)
        self._field_frame = self._frames.place("light_field", centre_m.tolist())
        self._publishers = {
            topic: node.create_publisher(kind, topic, 1 if topic in FIELD else 5)
            for topic, kind in (DEPTH | COLOUR | VIEW | FIELD).items()
        }
        pinhole = pipeline.pinhole
        layout = {
            "columns": pipeline.grid[0],
            "rows": pipeline.grid[1],
            "tile_size": pinhole.size,
            "frame_id": self._field_frame,
            "positions": (pipeline.grid_positions_m - centre_m).tolist(),
            "intrinsics": [pinhole.fx, pinhole.fy, pinhole.cx, pinhole.cy],
        }
        self._layout = node.create_publisher(String, "light_field/layout", LATCHED)
        self._layout.publish(String(data=json.dumps(layout)))

    def close(self) -> None:
        """Destroy the publishers."""
        for publisher in filter(None, (*self._publishers.values(), self._layout, self._frames.publisher)):
            self._node.destroy_publisher(publisher)

    def wanted(self, *topics: str) -> bool:
        """Whether anyone listens to any of them."""
        return any(self._publishers[topic].get_subscription_count() for topic in topics)

    def _offer(self, topic: str, make: Callable[[], Any]) -> None:
        if self.wanted(topic):
            self._publishers[topic].publish(make())

    def _camera(self, prefix: str, header: Header, pixels: NDArray[Any]) -> None:
        self._offer(f"{prefix}/image_rect", lambda: image_message(header, pixels))
        self._offer(f"{prefix}/camera_info", lambda: info_message(header, self._pipeline.pinhole))

    def depth(self, stamp: Time, depth: Depth) -> None:
        """The depth image alone, which goes out before anything else."""
        self._camera("depth", Header(stamp=stamp, frame_id=self._depth_frame), depth.depth_m)

    def colour(self, stamp: Time, colour: NDArray[np.uint8]) -> None:
        """The reference view."""
        self._camera("color", Header(stamp=stamp, frame_id=self._depth_frame), colour)

    def from_depth(self, stamp: Time, depth: Depth, colour: Callable[[], NDArray[np.uint8]]) -> None:
        """What is made from the depth image."""
        header, pipeline = Header(stamp=stamp, frame_id=self._depth_frame), self._pipeline

        def cloud(depth_m: NDArray[np.float32]) -> PointCloud2:
            return cloud_message(
                header, cloud_from_depth(depth_m, colour(), pipeline.pinhole, self._parameters["points.stride"])
            )

        self._offer("points", lambda: cloud(depth.depth_m))
        # Too near marks at the nearest depth and clears nothing. Too far clears to the farthest and marks nothing.
        near_m, far_m = self._costmap_range_m
        self._offer("points/costmap", lambda: cloud(depth.depth_m.clip(min=near_m)))
        self._offer("points/clearing", lambda: cloud(depth.depth_m.clip(max=far_m)))
        self._offer("depth/image_rect_raw", lambda: image_message(header, millimetres(depth.depth_m)))
        self._offer("depth/confidence", lambda: image_message(header, depth.confidence))
        self._offer("depth/color", lambda: image_message(header, pipeline.picture(depth.depth_m)))

    def rendered(self, stamp: Time) -> Iterator[None]:
        """The steps that render and publish views of the frame that the pipeline holds."""
        pipeline, parameters = self._pipeline, self._parameters
        if self.wanted(*VIEW):
            position_m = parameters["view.x"], parameters["view.y"]
            view, steps = pipeline.view(position_m)
            yield from steps
            self._camera("view", Header(stamp=stamp, frame_id=self._frames.place("view", position_m)), view[0])
        if self.wanted(*FIELD):
            field, steps = pipeline.light_field()
            yield from steps
            header = Header(stamp=stamp, frame_id=self._field_frame)
            lens = (parameters["refocus.distance"], parameters["refocus.aperture"])
            self._offer("light_field/mosaic", lambda: image_message(header, mosaic(field, pipeline.grid[0])))
            yield
            self._offer("refocus/image", lambda: image_message(header, pipeline.refocus(field, *lens)))
