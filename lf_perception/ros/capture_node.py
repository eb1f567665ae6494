"""capture_node: a rig's cameras, opened through OpenCV and published with their camera_info."""

import sys
import time
from collections import Counter

from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from lf_perception.capture.feeds import SourceFeed, start_feeds
from lf_perception.capture.reader import CaptureSettings, Frame
from lf_perception.capture.v4l2 import StampSource
from lf_perception.errors import InputError
from lf_perception.geometry.rig import optical_frame
from lf_perception.pipeline.findings import Finding, Level
from lf_perception.ros.managed import AUTOSTART
from lf_perception.ros.messages import camera_info_message, image_message
from lf_perception.ros.parameters import Parameters, Spec
from lf_perception.ros.process import run_node

PARAMETERS = (
    Spec("rig", "", "Path of the rig file, whose cameras name their source. Required."),
    AUTOSTART,
    Spec("fps", CaptureSettings.fps, "Frames per second to ask of V4L2 cameras.", (1, 240)),
    Spec("fourcc", CaptureSettings.fourcc, "Their format. MJPG lets several share one USB bus; YUYV is lossless."),
    Spec("lock", CaptureSettings.lock, "Fix their exposure and white balance after the first 30 frames."),
    Spec(
        "exposure",
        0.0,
        "The exposure to fix, in units of 100 microseconds. 0: what each camera reports by then.",
        (0, 100000),
    ),
    Spec(
        "white_balance_k", 0.0, "The white balance to fix, in kelvin. 0: what each camera reports by then.", (0, 20000)
    ),
)


class Capture:
    """The sources' threads publish, for as long as the main thread keeps stepping."""

    def __init__(self, node: Node, parameters: Parameters) -> None:
        self._node, self._rig = node, parameters.rig()
        if packed := [camera.topic for camera in self._rig.cameras if camera.source and camera.compressed]:
            raise InputError(f"capture_node publishes raw images. Remove /compressed from {packed[0]}.")
        self._publishers = {
            index: (
                node.create_publisher(Image, camera.topic, 5),
                node.create_publisher(CameraInfo, camera.info_topic, 5),
            )
            for index, camera in enumerate(self._rig.cameras)
            if camera.source
        }
        self._offset_ns, self._reported = 0, Counter[SourceFeed]()
        settings = CaptureSettings(*(parameters[spec.name] for spec in PARAMETERS[2:]))
        self._feeds = start_feeds(self._rig, settings, self._publish)

    def _publish(self, index: int, frame: Frame) -> None:
        if not (self._node.active and self._offset_ns):
            return
        camera, (images, infos) = self._rig.cameras[index], self._publishers[index]
        header = Header(
            stamp=Time(nanoseconds=max(0, frame.taken_ns + self._offset_ns)).to_msg(),
            frame_id=optical_frame(camera.name),
        )
        images.publish(image_message(header, frame.pixels))
        infos.publish(camera_info_message(header, camera, (frame.pixels.shape[1], frame.pixels.shape[0])))

    def step(self) -> None:
        """Follow ROS time. Its offset moves only for cause, so that frames of one moment get the very same stamp."""
        before_ns, now_ns, after_ns = time.monotonic_ns(), self._node.get_clock().now().nanoseconds, time.monotonic_ns()
        if after_ns - before_ns < 200_000 and abs(now_ns - after_ns - self._offset_ns) > 500_000:
            self._offset_ns = now_ns - after_ns
        time.sleep(0.05)

    def report(self, seconds: float) -> dict[str, Finding]:
        """See ``Work``."""
        findings: dict[str, Finding] = {}
        for feed in self._feeds:
            frames, self._reported[feed] = feed.frames - self._reported[feed], feed.frames
            values = {"source": feed.address, "rate_hz": round(frames / seconds, 1), "connections": feed.connections}
            if feed.stamp_source:
                values |= {"stamps": feed.stamp_source.value, "bad_frames": feed.bad_frame_count}
            finding = Finding(values=values)
            if feed.problem or not frames:
                finding = Finding(Level.ERROR, feed.problem or f"{feed.address} has stopped giving frames.", values)
            elif feed.locked is False:
                finding = Finding(
                    Level.WARN,
                    "The camera refused to fix its exposure or white balance. Try v4l2-ctl, or set lock to false.",
                    values,
                )
            elif feed.stamp_source is StampSource.ARRIVAL and feed.address.startswith("/dev/"):
                finding = Finding(
                    Level.WARN,
                    "The driver's stamps do not advance, so frames are stamped on arrival. Try its own ROS driver.",
                    values,
                )
            findings |= {camera.name: finding for camera in feed.cameras.values()}
        return findings

    def close(self) -> None:
        """See ``Work``."""
        for feed in self._feeds:
            feed.stop()
        for feed in self._feeds:
            feed.join(3)


def main() -> int:
    """Run the node."""
    return run_node("capture_node", PARAMETERS, Capture)


if __name__ == "__main__":
    sys.exit(main())
