"""simulated_rig_node: a rig's cameras looking at the demo's room, with the true depth."""

import functools
import sys
import time
from collections import Counter

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import optical_frame
from lf_perception.geometry.rig_file import load_rig
from lf_perception.pipeline.findings import Finding
from lf_perception.resources import shipped
from lf_perception.ros.managed import AUTOSTART
from lf_perception.ros.messages import camera_info_message, image_message, info_message
from lf_perception.ros.parameters import Parameters, Spec
from lf_perception.ros.process import run_node
from lf_perception.simulation.demo_scene import PERIOD_S, demo_scene
from lf_perception.simulation.rig import SimulatedRig

PARAMETERS = (
    Spec("rig", "", "Path of the rig file. Empty: the demo's."),
    AUTOSTART,
    Spec("rate_hz", 10.0, "Sets per second.", (0.1, 240), live=True),
    Spec(
        "frames", 40, "Length of the loop. Each frame is traced once and kept, so the first round is slower.", (1, 300)
    ),
    Spec("silent", "", "The name of a camera that publishes nothing, to try out a failure.", live=True),
    Spec("mismatch", 0.1, "How much the cameras differ: 0 is a perfect set and 1 a cheap one.", (0, 2)),
    Spec("noise", 0.004, "Standard deviation at mid-grey, as a share of full scale.", (0, 0.5)),
)


class SimulatedCameras:
    """Publishes one set at each step."""

    def __init__(self, node: Node, parameters: Parameters) -> None:
        self._node, self._parameters = node, parameters
        self._rig = load_rig(self._parameters["rig"] or shipped("config") / "demo_rig.yaml")
        cameras = SimulatedRig(
            self._rig, demo_scene(self._rig.depth_range_m), self._parameters["mismatch"], self._parameters["noise"]
        )
        self._rectifier = functools.cache(lambda: Rectifier(self._rig))
        self._images = functools.cache(cameras.capture)
        self._truth = functools.cache(lambda time_s: cameras.true_depth(self._rectifier(), time_s))
        topics = [(camera.topic, camera.info_topic) for camera in self._rig.cameras] + [
            ("truth/image_rect", "truth/camera_info")
        ]
        made = {
            (image, info): (
                node.create_publisher(Image, image, 4 + count),
                node.create_publisher(CameraInfo, info, 4 + count),
            )
            for (image, info), count in Counter(topics).items()
        }
        self._publishers = [made[pair] for pair in topics]
        self._sets, self._sent, self._due_s = 0, 0, 0.0

    def _publish(self, index: int, pixels: NDArray[np.generic], info: CameraInfo) -> None:
        self._publishers[index][0].publish(image_message(info.header, pixels))
        self._publishers[index][1].publish(info)

    def report(self, seconds: float) -> dict[str, Finding]:
        """See ``Work``."""
        return {"cameras": Finding(values={"sets": self._sets, "images": self._sent})}

    def close(self) -> None:
        """See ``Work``."""
        self._images.cache_clear()
        self._truth.cache_clear()

    def step(self) -> None:
        """See ``Work``."""
        if (wait_s := self._due_s - time.monotonic()) > 0:
            time.sleep(min(wait_s, 0.1))
            return
        self._due_s = max(self._due_s + 1 / self._parameters["rate_hz"], time.monotonic())
        self._sets += 1
        time_s = PERIOD_S * (self._sets % self._parameters["frames"]) / self._parameters["frames"]
        images, stamp = self._images(time_s), self._node.get_clock().now().to_msg()
        for index, (camera, image) in enumerate(zip(self._rig.cameras, images, strict=True)):
            if camera.name == self._parameters["silent"]:
                continue
            self._sent += 1
            header = Header(stamp=stamp, frame_id=self._rig.frame_id(index))
            self._publish(index, image, camera_info_message(header, camera, (image.shape[1], image.shape[0])))
        if any(publisher.get_subscription_count() for publisher in self._publishers[-1]):
            header = Header(stamp=stamp, frame_id=optical_frame(self._rig.name, "depth"))
            self._publish(-1, self._truth(time_s), info_message(header, self._rectifier().pinhole))


def main() -> int:
    """Run the node."""
    return run_node("simulated_rig_node", PARAMETERS, SimulatedCameras)


if __name__ == "__main__":
    sys.exit(main())
