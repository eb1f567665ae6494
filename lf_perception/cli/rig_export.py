"""Write a ROS camera YAML for each camera of a rig."""

import argparse
import re
from pathlib import Path

from lf_perception.calibration.formats.ros import format_ros_yaml
from lf_perception.cli import files
from lf_perception.errors import InputError
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig_file import load_rig
from lf_perception.staging import write_text_files


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    parser.add_argument("rig", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="the folder for NAME.yaml")
    parser.add_argument("--force", action="store_true", help="replace files that exist")


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """All files are written, or none."""
    rectifier = Rectifier(load_rig(arguments.rig))
    paths = [arguments.out / (re.sub(r"[^\w-]", "_", camera.name) + ".yaml") for camera in rectifier.rig.cameras]
    if len(set(paths)) < len(paths):
        raise InputError("Two cameras' names differ only in signs that a file's name cannot hold. Rename one.")
    files.check_free(paths, arguments.force)
    write_text_files(arguments.out, {path.name: format_ros_yaml(rectifier, index) for index, path in enumerate(paths)})
    return {"files": [str(path) for path in paths]}
