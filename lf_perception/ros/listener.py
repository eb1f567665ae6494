"""Listening to a rig's live topics from the command line."""

import os
import time
from collections.abc import Callable, Iterator

import rclpy
from rclpy.executors import SingleThreadedExecutor

from lf_perception.pipeline.intake import FrameSet, Intake
from lf_perception.ros.inputs import Inputs

_DISCOVERY_S = 5.0


def live_sets(intake: Intake, seconds: float, settled: Callable[[], object]) -> Iterator[FrameSet]:
    """The sets of ``seconds``, counted from when all cameras have been found, at which time ``settled`` is called."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    node = rclpy.create_node(f"lfp_rig_check_{os.getpid()}", context=context)
    executor = SingleThreadedExecutor(context=context)
    try:
        executor.add_node(node)
        inputs, end_s = Inputs(node, intake), time.monotonic() + _DISCOVERY_S
        while time.monotonic() < end_s and not all(account.images for account in intake.accounts):
            executor.spin_once(timeout_sec=0.05)
        settled()
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            executor.spin_once(timeout_sec=0.05)
            if frames := inputs.take(0):
                yield frames.images
    finally:
        node.destroy_node()
        rclpy.try_shutdown(context=context)
