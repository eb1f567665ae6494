"""A node over DDS, with the simulated rig and a listener in other processes. Prints one line of JSON.

Latency runs from the images' stamp, set just before they are published, to the listener's callback.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image

from lf_perception.cli.options import dimensions
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rig import Camera, Rig
from lf_perception.geometry.rig_file import load_rig, rig_text
from lf_perception.imaging.encodings import stamp_ns
from lf_perception.resources import shipped

ENVIRONMENT = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_DOMAIN_ID": str(1 + os.getpid() % 19),
    "FASTRTPS_DEFAULT_PROFILES_FILE": str(shipped("config") / "fastdds.xml"),
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "2000000000",
    "MALLOC_ARENA_MAX": "1",
}
DROPOUT_S = 5


def square_rig(count: int, size: tuple[int, int]) -> Rig:
    """Distorted cameras in a 10 cm square, so that all need rectifying."""
    side = math.ceil(math.sqrt(count))
    lens = (
        Pinhole(size, 0.78 * size[0], 0.78 * size[0], size[0] / 2, size[1] / 2),
        Distortion("plumb_bob", (-0.1, 0.02, 0, 0, 0)),
    )
    places = [(0.1 * (index % side) / (side - 1), 0.1 * (index // side) / (side - 1), 0.0) for index in range(count)]
    return Rig(
        "bench",
        (0.7, 10),
        tuple(Camera(f"cam{i}", f"/cam{i}/image_raw", at, (0, 0, 0, 1), *lens) for i, at in enumerate(places)),
    )


class Listener:
    """Hears the outputs and the diagnostics, and steers the simulated rig."""

    def __init__(self, topics: list[str]) -> None:
        self.node = Node("topics_benchmark")
        self.latencies_ms: dict[str, list[float]] = defaultdict(list)
        self.reports: dict[str, list[dict[str, str]]] = defaultdict(list)
        for topic in topics:
            self.node.create_subscription(Image, topic, partial(self._on_image, topic), 5)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, 10)

    def _on_image(self, topic: str, image: Image) -> None:
        self.latencies_ms[topic].append((self.node.get_clock().now().nanoseconds - stamp_ns(image)) / 1e6)

    def _on_report(self, report: DiagnosticArray) -> None:
        for status in report.status:
            self.reports[status.name.partition(": ")[2]].append({pair.key: pair.value for pair in status.values})

    def wait(self, seconds: float) -> None:
        """Keep listening."""
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            rclpy.spin_once(self.node, timeout_sec=0.1)

    def ask(self, service: str, kind: Any, **fields: object) -> None:
        """Call one of the simulated rig's services."""
        client = self.node.create_client(kind, f"simulated_rig_node/{service}")
        client.wait_for_service()
        rclpy.spin_until_future_complete(self.node, client.call_async(kind.Request(**fields)))
        self.node.destroy_client(client)

    def totals(self, rig: Rig) -> tuple[int, int]:
        """Stop the cameras, and count the images that they have sent and that the node has received."""
        self.ask("change_state", ChangeState, transition=Transition(label="deactivate"))
        self.wait(3)
        sent = int(self.reports["cameras"][-1]["images"])
        return sent, sum(int(self.reports[camera.name][-1]["received"]) for camera in rig.cameras)


def measure(arguments: argparse.Namespace, rig: Rig, pid: int) -> dict[str, object]:
    """Warm up until every topic has spoken, and then run for the time asked."""
    listener, memory_mb = Listener(arguments.topics), []
    while any(len(listener.latencies_ms[topic]) < 2 for topic in arguments.topics):
        listener.wait(1)
    sent, received = listener.totals(rig)
    listener.latencies_ms.clear()
    listener.reports.clear()
    listener.ask("change_state", ChangeState, transition=Transition(label="activate"))
    for turn in range(turns := math.ceil(arguments.seconds / DROPOUT_S)):
        if arguments.dropouts:
            silent = rig.cameras[turn // 2 % len(rig.cameras)].name * (turn % 2)
            listener.ask(
                "set_parameters", SetParameters, parameters=[Parameter("silent", value=silent).to_parameter_msg()]
            )
        listener.wait(DROPOUT_S)
        memory_mb.append(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 2**20)
    figures: dict[str, object] = {
        topic: {"hz": round(len(ms) / (turns * DROPOUT_S), 1), "latency_ms": round(statistics.median(ms), 1)}
        for topic, ms in listener.latencies_ms.items()
    }
    for key in ("latency_ms", "network_ms", "overhead_ms"):
        values = [float(report[key]) for report in listener.reports["pipeline"] if key in report]
        figures[f"node_{key}"] = round(statistics.median(values), 1) if values else None
    sent_by_end, received_by_end = listener.totals(rig)
    counts = {"images_sent": sent_by_end - sent, "images_received": received_by_end - received}
    return figures | counts | {"node_memory_mb": memory_mb[:: -max(1, turns // 10)][::-1]}


def main() -> None:
    """Start both nodes and measure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", nargs="+", default=["depth/image_rect"], help="image topics to listen to")
    parser.add_argument("--rig", help="of either kind, instead of --cameras and --size")
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--size", type=dimensions, default=(640, 480))
    parser.add_argument("--rate-hz", type=float, default=30)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--dropouts", action="store_true", help=f"silence one camera after another for {DROPOUT_S} s")
    arguments = parser.parse_args()
    os.environ.update(ENVIRONMENT)
    rig = load_rig(arguments.rig) if arguments.rig else square_rig(arguments.cameras, arguments.size)
    node_name = "focal_stack_node" if isinstance(rig, FocalRig) else "camera_array_node"
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        print(rig_text(rig), file=file, flush=True)

        def start(name: str, *settings: str) -> subprocess.Popen[bytes]:
            words = [word for setting in (f"rig:={file.name}", *settings) for word in ("-p", setting)]
            return subprocess.Popen(
                [sys.executable, "-m", f"lf_perception.ros.{name}", "--ros-args", "--log-level", "error", *words]
            )

        nodes = start(node_name), start("simulated_rig_node", f"rate_hz:={arguments.rate_hz}", "frames:=2")
        try:
            rclpy.init()
            print(json.dumps(measure(arguments, rig, nodes[0].pid)))
        finally:
            for node in nodes:
                node.terminate()
                node.wait()


if __name__ == "__main__":
    main()
