"""Make a rig file from a calibration by Kalibr, ROS or OpenCV, or from one of EuRoC or KITTI."""

import argparse
from pathlib import Path

from lf_perception.calibration.assembly import assemble, baselines_mm
from lf_perception.calibration.exchange import import_cameras
from lf_perception.calibration.formats.values import ImportOptions
from lf_perception.cli import files, options
from lf_perception.errors import InputError
from lf_perception.geometry.camera import COEFFICIENTS
from lf_perception.geometry.rig_file import rig_text
from lf_perception.imaging.files import write_whole


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    options.declare_rig_output(parser)
    parser.add_argument("--cameras", nargs="+", metavar="NAME", help="the cameras to keep, in order; default: all")
    parser.add_argument("--size", type=options.dimensions, metavar="WIDTHxHEIGHT", help="if the files state none")
    parser.add_argument(
        "--model", choices=COEFFICIENTS, type=str.lower, help="the distortion model of ROS, oST or OpenCV files"
    )
    parser.add_argument("--unit", type=options.positive, metavar="METRES", help="of OpenCV's T: 0.001 for millimetres")
    parser.add_argument("--unrectified", action="store_true", help="KITTI's raw cameras, not the rectified ones")


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """Read, check and write."""
    files.check_free([arguments.out], arguments.force)
    import_options = ImportOptions(arguments.size, arguments.model, arguments.unit, arguments.unrectified)
    cameras = import_cameras(arguments.files, import_options)
    if arguments.cameras:
        by_name = {camera.name: camera for camera in cameras}
        if unknown := [name for name in arguments.cameras if name not in by_name]:
            raise InputError(f"--cameras names {unknown[0]}, and the calibration has {', '.join(by_name)}.")
        cameras = [by_name[name] for name in arguments.cameras]
    rig = assemble(arguments.out.stem, cameras, arguments.depth_range and tuple(arguments.depth_range))
    write_whole(arguments.out, rig_text(rig))
    topics = {camera.name: camera.topic for camera in rig.cameras}
    return {
        "topics": topics,
        "baselines_mm": baselines_mm(rig),
        "depth_range_m": list(rig.depth_range_m),
        "rig": str(arguments.out),
    }
