"""Look at live topics or a bag, and say for each camera what is wrong and how to fix it."""

import argparse
import functools
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

from lf_perception.cli import options
from lf_perception.errors import LfpError
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig_file import load_rig
from lf_perception.pipeline.findings import Finding, Level, summary
from lf_perception.pipeline.frame_checker import FrameChecker
from lf_perception.pipeline.health import Health
from lf_perception.pipeline.intake import FrameSet, Intake
from lf_perception.pipeline.monitor import Verdict

if TYPE_CHECKING:
    from lf_perception.bags.reader import Bag

_SET_COUNT = 8
"""How many sets are decoded and checked. A frozen camera shows only over several."""


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    parser.add_argument("rig", type=Path)
    parser.add_argument("bag", type=Path, nargs="?", help="default: the live topics")
    parser.add_argument(
        "--seconds", type=options.positive, default=3.0, help="how much to look at; default: %(default)s"
    )
    parser.add_argument("--sync-tolerance-ms", type=options.positive, default=0, help="as for the node")


def _bag_sets(bag: "Bag", intake: Intake, limit_s: float) -> tuple[deque[FrameSet], float]:
    """The last sets of a bag's first seconds, and how many seconds it had."""
    last, first_ns, seconds = deque[FrameSet](maxlen=_SET_COUNT), None, 0.0
    for topic, time_ns, message in bag.messages(
        {*intake.info_topics, *(intake.image_topics & bag.image_counts.keys())}
    ):
        first_ns = time_ns if first_ns is None else first_ns
        if time_ns - first_ns > limit_s * 1e9:
            break
        seconds = (time_ns - first_ns) / 1e9
        last.extend(filter(None, [intake.add(topic, message)]))
    return last, seconds or limit_s


def _judge(intake: Intake, last: deque[FrameSet]) -> Verdict:
    if not (intake.calibrated and last):
        return Verdict()
    checker = FrameChecker(intake, Rectifier(intake.rig), lambda: 0.0)
    for images in last:
        checker.check_set(images, force_monitor=images is last[-1])
    return checker.verdict


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """The status is 1 if any camera has an error, or if the calibration could not be confirmed."""
    from lf_perception.bags.reader import Bag  # The bag library is slow to import.

    rig, bag = load_rig(arguments.rig), arguments.bag and Bag(arguments.bag)
    intake = Intake(bag.resolved(rig) if bag else rig, round(arguments.sync_tolerance_ms * 1e6))
    health, seconds, extra = Health(intake), arguments.seconds, dict[str, object]()
    if bag:
        last, seconds = _bag_sets(bag, intake, seconds)
        extra["image_topics_in_bag"] = list(bag.image_counts)
    else:
        try:
            from lf_perception.ros.listener import live_sets
        except ImportError as error:
            raise LfpError(f"Live topics need ROS ({error}). Source its setup.bash, or give a bag.") from error
        last = deque(live_sets(intake, seconds, functools.partial(health.report, 1, Verdict())), _SET_COUNT)
    verdict = _judge(intake, last)
    findings = health.report(seconds, verdict)
    if not last:
        findings["sets"] = Finding(Level.ERROR, "No two cameras gave frames of one moment.")
    elif isinstance(rig, FocalRig):
        findings["calibration"] = Finding(message="A focal camera's planes are registered in every frame.")
    elif len(rig.cameras) == 1:
        findings["calibration"] = Finding(message="A single camera has no relative pose to check.")
    elif verdict.misalignment_px is None or verdict.unverified:
        message = "It could not be judged. Correct any camera fault, and hold the rig still before a textured scene."
        findings["calibration"] = Finding(Level.ERROR, message)
    if verdict.misalignment_px is not None:
        extra["misalignment_px"] = verdict.misalignment_px
    return summary(findings) | extra
