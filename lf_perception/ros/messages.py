"""Between arrays and ROS messages."""

import array
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.camera_info import info_fields
from lf_perception.geometry.clouds import POINT_FIELDS, cloud_fields
from lf_perception.geometry.rig import Camera
from lf_perception.imaging.encodings import image_fields


def _payload(values: NDArray[Any]) -> "array.array[int]":
    """The one type that rclpy takes without checking each byte."""
    data = array.array("B")
    data.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return data


def image_message(header: Header, pixels: NDArray[Any]) -> Image:
    """As ``image_fields`` encodes it."""
    return Image(header=header, data=_payload(pixels), **image_fields(pixels))


def info_message(header: Header, pinhole: Pinhole, distortion: Distortion | None = None) -> CameraInfo:
    """A camera that needs no rectification, unless it has ``distortion``."""
    return CameraInfo(header=header, **info_fields(pinhole, distortion))


def camera_info_message(header: Header, camera: Camera, size: tuple[int, int]) -> CameraInfo:
    """A raw camera's. Without intrinsics its matrices are zero, which ROS reads as uncalibrated."""
    if camera.pinhole is None:
        return CameraInfo(header=header, width=size[0], height=size[1])
    return info_message(header, camera.pinhole, camera.distortion)


def cloud_message(header: Header, points: NDArray[np.void]) -> PointCloud2:
    """x, y, z and packed rgb."""
    fields = [PointField(**field) for field in POINT_FIELDS]
    return PointCloud2(header=header, fields=fields, data=_payload(points), **cloud_fields(points))
