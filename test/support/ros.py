"""Nodes in processes of their own, and a probe that talks to them over DDS."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from lf_perception.ros.messages import image_message

PATIENCE_S = 90
_NUMBERS, _SECONDS = itertools.count(), itertools.count(1)


def fresh_namespace():
    return f"/test_{os.getpid()}_{next(_NUMBERS)}"


def node_command(executable, namespace="/", **parameters):
    settings = [
        word for name, value in parameters.items() for word in ("-p", f"{name}:={json.dumps(value, default=str)}")
    ]
    return [
        sys.executable,
        "-m",
        f"lf_perception.ros.{executable}",
        "--ros-args",
        "-r",
        f"__ns:={namespace}",
        *settings,
    ]


@contextmanager
def running(command, stop=signal.SIGINT, **environment):
    """Runs a node, and checks that the signal ends it cleanly."""
    process = subprocess.Popen(command, env=os.environ | environment)
    try:
        yield process
        process.send_signal(stop)
        assert process.wait(PATIENCE_S) == 0
    finally:
        process.terminate()
        process.wait()


def pixels(image):
    dtype, shape = {"32FC1": (np.float32, ()), "16UC1": (np.uint16, ()), "rgb8": (np.uint8, (3,))}[image.encoding]
    return np.frombuffer(image.data, dtype).reshape(image.height, image.width, *shape)


class Probe:
    """Plays the cameras and the robot."""

    def __init__(self, namespace, watched="camera_array_node"):
        self.namespace, self.seen, self._watched = namespace, defaultdict(list), watched
        self._context = rclpy.Context()
        rclpy.init(context=self._context)
        self.node = rclpy.create_node(f"probe_{next(_NUMBERS)}", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.cameras = []
        self.listen("/diagnostics", DiagnosticArray)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)

    def listen(self, topic, kind=Image, qos=10):
        self.node.create_subscription(kind, topic, self.seen[topic].append, qos)

    def add_cameras(self, *qualities):
        self.cameras = [self.node.create_publisher(Image, f"cam{i}/image_raw", qos) for i, qos in enumerate(qualities)]

    def send(self, images, change=lambda camera, message: message):
        header = Header(frame_id="camera")
        self.last_second = next(_SECONDS)
        header.stamp.sec, header.stamp.nanosec = self.last_second, 123
        for camera, (publisher, image) in enumerate(zip(self.cameras, images, strict=True)):
            if message := change(camera, image_message(header, image)):
                publisher.publish(message)

    def until(self, condition, meanwhile=lambda: None, period_s=0.2):
        """Spin until ``condition`` gives something. The deadline only keeps a broken node from hanging the tests."""
        deadline, due = time.monotonic() + PATIENCE_S, 0
        while not (result := condition()):
            assert time.monotonic() < deadline, f"gave up waiting; the node last said {self.health()}"
            if time.monotonic() > due:
                meanwhile()
                due = time.monotonic() + period_s
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def together(self, *topics):
        """The newest messages on these topics that share a stamp, or None."""
        by_stamp = [{(m.header.stamp.sec, m.header.stamp.nanosec): m for m in self.seen[topic]} for topic in topics]
        shared = set.intersection(*map(set, by_stamp))
        return [messages[max(shared)] for messages in by_stamp] if shared else None

    def forget(self):
        for messages in self.seen.values():
            messages.clear()

    def health(self):
        """The last status of each part: level, message and values."""
        prefix = f"{self.namespace}/{self._watched}: ".lstrip("/")
        return {
            status.name.removeprefix(prefix): (status.level[0], status.message, {v.key: v.value for v in status.values})
            for report in self.seen["/diagnostics"]
            for status in report.status
            if status.name.startswith(prefix)
        }

    def reports(self, part, level, words):
        found_level, message, values = self.health().get(part, (None, "", {}))
        return found_level == level and words in message and values

    def _call(self, service, kind, **fields):
        client = self.node.create_client(kind, f"{self._watched}/{service}")
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def set_parameter(self, name, value):
        return self._call(
            "set_parameters", SetParameters, parameters=[Parameter(name, value=value).to_parameter_msg()]
        ).results[0]

    def transition(self, **which):
        return self._call("change_state", ChangeState, transition=Transition(**which)).success
