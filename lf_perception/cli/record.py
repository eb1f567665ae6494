"""Record a rig's raw images, camera_info and TF with 'ros2 bag', and keep its rig file beside them."""

import argparse
import os
import shutil
from pathlib import Path
from typing import NoReturn

from lf_perception.errors import InputError
from lf_perception.geometry.rig_file import load_rig, read_without_secrets
from lf_perception.staging import stage_outputs


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    parser.add_argument("--rig", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="a new folder, for bag/ and rig.yaml")
    parser.add_argument("--namespace", default="/", help="of the rig file's relative topics")


def run(arguments: argparse.Namespace) -> NoReturn:
    """Become the recorder, so that Ctrl-C reaches it. Outputs are not recorded: a replay makes them again."""
    from lf_perception.bags.reader import absolute  # The bag library is slow to import.

    cameras = load_rig(arguments.rig).cameras
    if arguments.out.exists():
        raise InputError(f"{arguments.out} exists. Choose a new folder as --out.")
    if (ros2 := shutil.which("ros2")) is None:
        raise InputError("The command ros2 is not on the PATH. Source ROS's setup.bash.")
    topics = [absolute(topic, arguments.namespace) for camera in cameras for topic in (camera.topic, camera.info_topic)]
    with stage_outputs(arguments.out) as staging:
        staging.write_file("rig.yaml", Path.write_bytes, read_without_secrets(arguments.rig))
    # Humble takes topics only as positional arguments, Jazzy and Kilted deprecate that, and Lyrical refuses it.
    topics_option = [] if os.environ.get("ROS_DISTRO") in ("humble", "iron") else ["--topics"]
    command = [ros2, "bag", "record", "--output", str(arguments.out.absolute() / "bag"), *topics_option]
    os.execv(ros2, [*command, *dict.fromkeys(topics), "/tf", "/tf_static"])
