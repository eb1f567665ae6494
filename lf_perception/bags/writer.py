"""Writing a new MCAP bag, with each message's definition in it so that Foxglove needs nothing else."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer

from lf_perception.bags.storage import TYPES
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.camera_info import info_fields
from lf_perception.geometry.clouds import POINT_FIELDS, cloud_fields
from lf_perception.geometry.rotations import quaternion_from_matrix
from lf_perception.imaging.encodings import image_fields
from lf_perception.staging import stage_outputs

_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


def _make(kind: str, *values: Any, **fields: Any) -> Any:
    return TYPES.types[kind.replace("/", "/msg/")](*values, **fields)


def _header(stamp_ns: int, frame: str) -> Any:
    return _make("std_msgs/Header", _make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame)


def _bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


class BagWriter:
    """Each message is recorded at the time of its stamp."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._connections = writer, dict[str, Connection]()

    def _write(self, topic: str, stamp_ns: int, message: Any) -> None:
        if topic not in self._connections:
            offers = [_LATCHED] if topic == "/tf_static" else []
            self._connections[topic] = self._writer.add_connection(
                topic, message.__msgtype__, typestore=TYPES, offered_qos_profiles=offers
            )
        self._writer.write(self._connections[topic], stamp_ns, TYPES.serialize_cdr(message, message.__msgtype__))

    def image(self, topic: str, stamp_ns: int, frame: str, pixels: NDArray[Any]) -> None:
        """As ``image_fields`` encodes it."""
        fields = image_fields(pixels) | {"header": _header(stamp_ns, frame), "data": _bytes(pixels)}
        self._write(topic, stamp_ns, _make("sensor_msgs/Image", **fields))

    def compressed(self, topic: str, stamp_ns: int, frame: str, encoding: str, payload: NDArray[np.uint8]) -> None:
        """An image that is already compressed."""
        self._write(
            topic, stamp_ns, _make("sensor_msgs/CompressedImage", _header(stamp_ns, frame), encoding, _bytes(payload))
        )

    def info(
        self, topic: str, stamp_ns: int, frame: str, pinhole: Pinhole, distortion: Distortion | None = None
    ) -> None:
        """A camera_info."""
        fields = {
            key: np.array(value) if isinstance(value, list) else value
            for key, value in info_fields(pinhole, distortion).items()
        }
        whole = {"binning_x": 0, "binning_y": 0, "roi": _make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)}
        self._write(
            topic, stamp_ns, _make("sensor_msgs/CameraInfo", header=_header(stamp_ns, frame), **fields, **whole)
        )

    def cloud(self, topic: str, stamp_ns: int, frame: str, points: NDArray[np.void]) -> None:
        """``geometry.clouds.POINT`` records."""
        parts = {
            "header": _header(stamp_ns, frame),
            "fields": [_make("sensor_msgs/PointField", **field) for field in POINT_FIELDS],
        }
        self._write(
            topic, stamp_ns, _make("sensor_msgs/PointCloud2", data=_bytes(points), **parts, **cloud_fields(points))
        )

    def transforms(self, topic: str, stamp_ns: int, parent: str, poses: Mapping[str, NDArray[np.float64]]) -> None:
        """4x4 poses of frames in their ``parent``."""
        links = []
        for child, pose in poses.items():
            at = _make("geometry_msgs/Vector3", *pose[:3, 3].tolist())
            turn = _make("geometry_msgs/Quaternion", *quaternion_from_matrix(pose[:3, :3]))
            transform = _make("geometry_msgs/Transform", at, turn)
            links.append(_make("geometry_msgs/TransformStamped", _header(stamp_ns, parent), child, transform))
        self._write(topic, stamp_ns, _make("tf2_msgs/TFMessage", links))


@contextmanager
def new_bag(bag_directory: Path) -> Iterator[BagWriter]:
    """Write a bag, which replaces an earlier one of the same name only once it is complete.

    Version 8 of the metadata is what both Humble and Jazzy play.
    """
    with (
        stage_outputs(bag_directory) as staging,
        Writer(staging.root, version=8, storage_plugin=StoragePlugin.MCAP) as writer,
    ):
        yield BagWriter(writer)
