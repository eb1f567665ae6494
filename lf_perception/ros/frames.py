"""The TF frames of the outputs."""

import importlib.util
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import optical_frame
from lf_perception.geometry.rotations import quaternion_from_matrix

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Frames:
    """Optical frames in the rectified plane, each a child of the rig's own frame."""

    def __init__(self, node: Node, rectifier: Rectifier, rig_frame: str, publish: bool) -> None:
        self._node, self._rectifier = node, rectifier
        self._parent = rig_frame or optical_frame(rectifier.rig.name)
        self._transforms: dict[str, TransformStamped] = {}
        self.publisher = None
        if publish and importlib.util.find_spec("tf2_msgs") is None:
            node.get_logger().warning(
                "/tf_static is not published, as this ROS has no tf2_msgs. Install it, or set publish_tf to false."
            )
        elif publish:
            from tf2_msgs.msg import TFMessage

            self.publisher = node.create_publisher(TFMessage, "/tf_static", LATCHED)

    def place(self, part: str, position_m: Sequence[float]) -> str:
        """Put a frame at (x, y) from the reference, and return its name."""
        rectifier = self._rectifier
        name = optical_frame(rectifier.rig.name, part)
        origin_m = rectifier.origin_m + rectifier.rig_from_rectified[:, :2] @ np.array(position_m)
        transform = Transform(
            translation=Vector3(**dict(zip("xyz", origin_m.tolist(), strict=True))),
            rotation=Quaternion(**dict(zip("xyzw", quaternion_from_matrix(rectifier.rig_from_rectified), strict=True))),
        )
        if self.publisher and (name not in self._transforms or self._transforms[name].transform != transform):
            self._transforms[name] = stamped = TransformStamped(child_frame_id=name, transform=transform)
            stamped.header.frame_id, stamped.header.stamp = self._parent, self._node.get_clock().now().to_msg()
            self.publisher.publish(self.publisher.msg_type(transforms=list(self._transforms.values())))
        return name
