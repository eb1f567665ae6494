"""The cameras' topics, fed into an intake."""

import threading
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from lf_perception.pipeline.intake import FrameSet, Intake
from lf_perception.ros.managed import every


@dataclass(frozen=True)
class ReceivedSet:
    """One image from each camera that works."""

    images: FrameSet
    arrived_s: float
    """When the last one came, on the monotonic clock."""


class Inputs:
    """Keeps only the newest set, so that a slow network costs frames and not latency."""

    def __init__(self, node: Node, intake: Intake) -> None:
        self._node, self._intake = node, intake
        self.skipped = 0
        self._newest: ReceivedSet | None = None
        self._early: dict[int, Any] = {}
        self._arrival = threading.Condition()
        self._images: dict[str, Subscription] = {}
        self._match_offers()
        for topic in intake.info_topics:
            node.create_subscription(CameraInfo, topic, partial(intake.add, topic), qos_profile_sensor_data)
        every(node, 0.25, self._match_offers)

    def _match_offers(self) -> None:
        """Reliable delivery loses far fewer large images, but hears nothing from a best-effort camera."""
        for topic, cameras in self._intake.image_topics.items():
            offers = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(topic))
            lossy = any(offer.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers)
            wanted = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
            if current := self._images.get(topic):
                if not offers or current.qos_profile.reliability == wanted:
                    continue
                self._node.destroy_subscription(current)
            kind = CompressedImage if self._intake.rig.cameras[cameras[0]].compressed else Image
            qos = QoSProfile(depth=4 + len(cameras), reliability=wanted)
            self._images[topic] = self._node.create_subscription(kind, topic, partial(self._route, topic), qos)

    def _route(self, topic: str, image: Any) -> None:
        for camera in self._intake.cameras_of(topic, image):
            self._on_image(camera, image)

    def _on_image(self, camera: int, image: Any) -> None:
        arrived_s, refused = time.monotonic(), self._intake.accounts[camera].bad_frames
        images = self._intake.add_image(camera, image)
        with self._arrival:
            if images:
                self.skipped += self._newest is not None
                self._newest = ReceivedSet(images, arrived_s)
                self._early.clear()
            elif refused == self._intake.accounts[camera].bad_frames:
                self._early[camera] = image
            self._arrival.notify()

    def take(self, timeout_s: float) -> ReceivedSet | None:
        """The newest set that has not been taken. The wait also ends when there is an ``early`` image."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._newest or self._early, timeout_s)
            newest, self._newest = self._newest, None
        return newest

    def early(self) -> tuple[int, Any] | None:
        """A camera and its image whose set is not yet complete. Each is given once."""
        with self._arrival:
            return self._early.popitem() if self._early else None
