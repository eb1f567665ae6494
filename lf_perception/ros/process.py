"""The life of a node's process."""

import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import rclpy
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from lf_perception.errors import LfpError
from lf_perception.ros.managed import ManagedNode, Work
from lf_perception.ros.parameters import Parameters, Spec


def run_node(name: str, specs: Sequence[Spec], start: Callable[[Node, Parameters], Work]) -> int:
    """A signal lets the step finish and gives status 0. A bad configuration gives one message and status 1."""
    stops: list[object] = []  # Not an Event: a signal that arrives inside its set() would deadlock.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: stops.append(received))
    # Or the main thread waits for a burst of callbacks to end before it can start on a frame.
    sys.setswitchinterval(2e-4)
    rclpy.init(args=sys.argv, signal_handler_options=SignalHandlerOptions.NO)
    node, executor = ManagedNode(name, start), SingleThreadedExecutor()
    executor.add_node(node)

    def spin() -> None:
        while not stops:
            with suppress(InvalidHandle):  # The main thread destroyed something that was being waited on.
                executor.spin_once(timeout_sec=0.1)

    callbacks = threading.Thread(target=spin, daemon=True)
    try:
        return 0 if node.serve(specs, callbacks) and stops else 1
    except LfpError as error:
        node.get_logger().fatal(str(error))
        return 1
    finally:
        stops.append(None)
        if callbacks.is_alive():
            callbacks.join(2)
        node.destroy_node()
        rclpy.shutdown()
