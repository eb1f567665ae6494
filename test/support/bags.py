"""Real bags of images."""

import shutil

import numpy as np
from rosbags import rosbag1
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

_STORE = get_typestore(Stores.ROS2_HUMBLE)


def image_record(pixels, stamp_ns, frame="camera"):
    """A sensor_msgs/Image as a bag gives it."""
    types = _STORE.types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9)), frame)
    height, width, _ = pixels.shape
    return types["sensor_msgs/msg/Image"](
        header, height, width, "rgb8", 0, 3 * width, np.ascontiguousarray(pixels).ravel()
    )


def write_bag(path, sets, period_ns=100_000_000):
    """Each set maps topics to pixels."""
    with Writer(path, version=8) as writer:
        connections = {
            topic: writer.add_connection(topic, "sensor_msgs/msg/Image", typestore=_STORE) for topic in sets[0]
        }
        for number, images in enumerate(sets, 1):
            for topic, pixels in images.items():
                raw = _STORE.serialize_cdr(image_record(pixels, number * period_ns), "sensor_msgs/msg/Image")
                writer.write(connections[topic], number * period_ns, raw)
    return path


def read_all(path):
    """Topic, time and message of a whole bag, read without our reader."""
    with AnyReader([path], default_typestore=_STORE) as reader:
        return [
            (each.topic, time_ns, _STORE.deserialize_cdr(raw, each.msgtype)) for each, time_ns, raw in reader.messages()
        ]


def write_all(path, records, storage="mcap", compression=None):
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage.upper()])
    if compression:
        writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    with writer:
        kinds = {topic: message.__msgtype__ for topic, _, message in records}
        connections = {topic: writer.add_connection(topic, kind, typestore=_STORE) for topic, kind in kinds.items()}
        for topic, time_ns, message in records:
            writer.write(connections[topic], time_ns, _STORE.serialize_cdr(message, message.__msgtype__))
    return path


def write_ros1(path, records):
    old = get_typestore(Stores.ROS1_NOETIC)
    old.register({"tf2_msgs/msg/TFMessage": _STORE.fielddefs["tf2_msgs/msg/TFMessage"]})
    with rosbag1.Writer(path) as writer:
        kinds = {topic: message.__msgtype__ for topic, _, message in records}
        connections = {
            topic: writer.add_connection(topic.lstrip("/"), kind, typestore=old) for topic, kind in kinds.items()
        }
        for topic, time_ns, message in records:
            writer.write(
                connections[topic],
                time_ns,
                _STORE.cdr_to_ros1(_STORE.serialize_cdr(message, kinds[topic]), kinds[topic]),
            )
    return path


def write_splits(folder, parts, storage="mcap"):
    """One numbered file for each part, and no metadata.yaml."""
    folder.mkdir()
    for number, records in enumerate(parts):
        whole = write_all(folder / f"run_{number}", records, storage)
        [file] = whole.glob("run_*")
        file.rename(folder / file.name)
        shutil.rmtree(whole)
    return folder


def compressed_record(header, encoding, payload):
    return _STORE.types["sensor_msgs/msg/CompressedImage"](header, encoding, np.frombuffer(payload, np.uint8))


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}
