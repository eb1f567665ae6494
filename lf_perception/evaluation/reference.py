"""A bag's reference depth: paired with our frames in time, and brought into our view."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.bags.reader import Bag, absolute
from lf_perception.bags.transforms import Pose, find_mounting
from lf_perception.errors import InputError
from lf_perception.evaluation.reprojection import Reprojection
from lf_perception.evaluation.request import Request
from lf_perception.geometry.camera_info import with_info
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import Camera, optical_frame
from lf_perception.geometry.rotations import matrix_from_quaternion, pose_matrix
from lf_perception.imaging.depth_encodings import check_depth_encoding, decode_depth
from lf_perception.imaging.encodings import stamp_ns

_KEPT = 48


class Reference:
    """Holds the sensor's latest messages, undecoded."""

    def __init__(self, bag: Bag, request: Request) -> None:
        self._bag, self._request, self.topic = bag, request, absolute(request.truth, request.namespace)
        bag.require([self.topic])
        if (first := bag.first(self.topic)) is None:
            raise InputError(f"No message on {self.topic} can be read. {' '.join(bag.damage.values())}")
        try:
            check_depth_encoding(first)
        except InputError as error:
            raise InputError(f"{self.topic} cannot be the reference: {error}.") from None
        self._frame: str = first.header.frame_id
        self._messages: deque[Any] = deque(maxlen=_KEPT)
        self._reprojection: Reprojection | None = None
        self._size = 0, 0

    def _sensor(self) -> Camera:
        camera = Camera("the reference", self.topic.removesuffix("/compressedDepth"), ())
        if (info := self._bag.first(camera.info_topic)) is None:
            raise InputError(
                f"{self._bag.path} has no {camera.info_topic}, which places the reference's pixels. Record it, or add "
                "--truth-registered if the depth is already in our reference view."
            )
        if "rect" in camera.topic.rpartition("/")[2] and info.p[0]:
            info = replace(info, k=info.p.reshape(3, 4)[:, :3].ravel(), d=(), distortion_model="plumb_bob")
        try:
            return with_info(camera, info)
        except InputError as error:
            raise InputError(f"{camera.info_topic}: {error}") from None

    def _mounting(self, rectifier: Rectifier, images: Mapping[int, Any]) -> Pose:
        if pose := self._request.truth_pose:
            return pose_matrix(matrix_from_quaternion(pose[3:]), pose[:3])
        rig = rectifier.rig
        anchors = {self._request.rig_frame or optical_frame(rig.name): np.eye(4)}
        anchors[optical_frame(rig.name, "depth")] = rectifier.rig_from_reference
        for index, image in images.items():
            camera, frame = rig.cameras[index], image.header.frame_id
            namesakes = {rig.cameras[i].position_m for i, other in images.items() if other.header.frame_id == frame}
            # Only an optical frame has our axes, and a name that cameras in several places share says nothing.
            if len(namesakes) == 1:
                anchors.setdefault(frame, camera.rig_from_camera)
        if (found := find_mounting(self._bag, self._frame, anchors)) is None:
            raise InputError(
                f"TF in {self._bag.path} has no fixed link from the reference's frame '{self._frame}' to any of "
                f"{', '.join(filter(None, anchors))}. Give the extrinsic as --truth-pose X Y Z QX QY QZ QW, "
                "name the rig's "
                "frame with --rig-frame, or add --truth-registered if the depth is already in our reference view."
            )
        return found

    def aim(self, rectifier: Rectifier, images: Mapping[int, Any]) -> None:
        """Set the view. A set of its ``images`` tells the cameras' TF frames."""
        self._size = rectifier.pinhole.size
        if self._request.truth_registered:
            return
        sensor, view_from_sensor = (
            self._sensor(),
            np.linalg.inv(rectifier.rig_from_reference) @ self._mounting(rectifier, images),
        )
        if view_from_sensor[2, 2] < 0.3:
            raise InputError(
                f"The reference looks {np.degrees(np.arccos(view_from_sensor[2, 2])):.0f} degrees away from the rig. "
                "Both "
                "frames must be optical: x right, y down, z forward. Check TF, --rig-frame or --truth-pose."
            )
        assert sensor.pinhole is not None
        self._reprojection = Reprojection(sensor.pinhole, sensor.distortion, rectifier.pinhole, view_from_sensor)

    def add(self, message: Any) -> None:
        """Take the next message."""
        self._messages.append(message)

    def has_passed(self, moment_ns: int) -> bool:
        """Whether no later message can be nearer to this moment."""
        return bool(self._messages) and stamp_ns(self._messages[-1]) >= moment_ns

    def nearest(self, moment_ns: int) -> Any:
        """The message nearest to the moment, or None if it is not within the limit."""
        found = min(reversed(self._messages), key=lambda message: abs(stamp_ns(message) - moment_ns), default=None)
        return found if found and abs(stamp_ns(found) - moment_ns) <= self._request.max_offset_ms * 1e6 else None

    def depth_m(self, message: Any) -> NDArray[np.float32]:
        """In our view. No scale is fitted."""
        depth_m = decode_depth(message)
        height, width = depth_m.shape
        if self._reprojection:
            if (width, height) != (size := self._reprojection.sensor_size):
                raise InputError(f"it is {width}x{height}, but its camera_info says {size[0]}x{size[1]}")
            return self._reprojection(depth_m)
        if abs(width * self._size[1] / (height * self._size[0]) - 1) > 0.01:
            raise InputError(f"it is {width}x{height}, so it is not registered to our {self._size[0]}x{self._size[1]}")
        return np.asarray(cv2.resize(depth_m, self._size, interpolation=cv2.INTER_NEAREST_EXACT), np.float32)
