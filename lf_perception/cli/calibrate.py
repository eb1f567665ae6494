"""Calibrate all cameras of a rig together, from shots of a board; or a focal camera's planes, from a flat target."""

import argparse
import itertools
import stat
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from lf_perception.calibration import report
from lf_perception.calibration.assembly import assemble, baselines_mm
from lf_perception.calibration.boards import Board, Sighting
from lf_perception.calibration.planes import calibrate_planes
from lf_perception.calibration.solver import solve
from lf_perception.cli import files, options
from lf_perception.errors import InputError
from lf_perception.geometry.camera import COEFFICIENTS
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import Camera, Rig
from lf_perception.geometry.rig_file import load_rig, rig_text
from lf_perception.geometry.rotations import quaternion_from_matrix
from lf_perception.imaging.files import write_image
from lf_perception.imaging.stack_folder import target_stacks
from lf_perception.staging import stage_outputs

if TYPE_CHECKING:
    from lf_perception.pipeline.shots import Shots

_GOOD_ROW_ERROR_PX, _GOOD_COVERAGE_PERCENT = 0.5, 60


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    parser.add_argument(
        "shots",
        type=Path,
        help="a folder of CAMERA/SHOT.png or left01.png, or a bag; for a focal camera, of DISTANCE/PLANE.png",
    )
    parser.add_argument(
        "--board",
        type=options.dimensions,
        metavar="COLUMNSxROWS",
        help="inner corners; for ChArUco, squares",
    )
    parser.add_argument("--square", type=options.positive, metavar="METRES", help="a square's side")
    parser.add_argument(
        "--marker", type=options.positive, metavar="METRES", help="a marker's side, which makes the board ChArUco"
    )
    parser.add_argument("--dictionary", default=Board.dictionary, help="of the markers; default: %(default)s")
    parser.add_argument(
        "--model",
        choices=COEFFICIENTS,
        default="plumb_bob",
        type=str.lower,
        help="equidistant for fisheyes; default: %(default)s",
    )
    parser.add_argument(
        "--rig",
        type=Path,
        help="an earlier rig file whose name, cameras, topics and sources to keep; or the focal camera's",
    )
    options.declare_rig_output(parser)


def _search(shots: "Shots", board: Board) -> tuple[dict[tuple[int, int], Sighting], list[tuple[int, int]], list[int]]:
    """The sightings, and each camera's size and number of images."""
    names = list(shots.topics)
    sizes: list[list[tuple[int, int]]] = [[] for _ in names]
    sightings = {}

    def look(job: tuple[int, int, Callable[[], NDArray[np.uint8]]]) -> None:
        camera, shot, load = job
        image = load()
        sizes[camera].append((image.shape[1], image.shape[0]))
        if sighting := board.find(image):
            sightings[camera, shot] = sighting

    with ThreadPoolExecutor() as pool, tqdm(desc="finding the board", unit=" images", leave=False, delay=1) as progress:
        while batch := list(itertools.islice(shots.images, 8)):  # A few at a time, so that memory stays flat.
            progress.update(len(list(pool.map(look, batch))))
    for name, seen in zip(names, sizes, strict=True):
        if len(set(seen)) != 1:
            raise InputError(
                f"{name} has images of the sizes {sorted(set(seen))[:4]}. Each camera needs images of one size."
            )
    return dict(sorted(sightings.items())), [seen[0] for seen in sizes], [len(seen) for seen in sizes]


def _write_rig(rig: Rig, arguments: argparse.Namespace, images: dict[str, NDArray[np.uint8]]) -> None:
    """Write --out and the images beside it. It keeps the sources of --rig, so it is no more readable than that."""
    mode = stat.S_IMODE(arguments.rig.expanduser().stat().st_mode) | 0o600 if arguments.rig else 0o666
    with stage_outputs(arguments.out.parent) as staging:
        staging.write_file(arguments.out.name, Path.touch, mode & 0o666)
        staging.write_file(arguments.out.name, Path.write_text, rig_text(rig), "utf-8")
        for name, image in images.items():
            staging.write_file(name, write_image, image)


def _calibrate_planes(rig: FocalRig, arguments: argparse.Namespace) -> dict[str, object]:
    files.check_free([arguments.out], arguments.force)
    if arguments.depth_range:
        raise InputError("A focal camera keeps its depth_range. Change it in the rig file.")
    fitted = calibrate_planes(
        rig, {m: list(stack) for m, stack in target_stacks(arguments.shots, [p.name for p in rig.planes]).items()}
    )
    _write_rig(fitted, arguments, {})
    planes = {
        p.name: {
            "focus_m": p.focus_m,
            "stated_focus_m": before.focus_m if before.focus_m < np.inf else "inf",
            "scale": p.scale,
            "offset_px": p.offset_px,
            "gain": p.gain,
        }
        for p, before in zip(fitted.planes, rig.planes, strict=True)
    }
    return {"planes": planes, "rig": str(arguments.out)}


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """Find the board, solve, and write the rig file and the coverage picture."""
    from lf_perception.pipeline.shots import open_shots  # The bag library is slow to import.

    earlier = load_rig(arguments.rig) if arguments.rig else None
    if isinstance(earlier, FocalRig):
        return _calibrate_planes(earlier, arguments)
    if not (arguments.board and arguments.square):
        raise InputError("Describe the board with --board and --square, or give a focal camera's file as --rig.")
    picture = arguments.out.with_name(f"{arguments.out.stem}_coverage.png")
    files.check_free([arguments.out, picture], arguments.force)
    board = Board(arguments.board, arguments.square, arguments.marker, arguments.dictionary)
    shots = open_shots(arguments.shots, earlier.cameras if earlier else ())
    sightings, sizes, counts = _search(shots, board)
    names = list(shots.topics)
    solution = solve(board, sightings, names, sizes, arguments.model)

    blanks = earlier.cameras if earlier else [Camera(name, topic, ()) for name, topic in shots.topics.items()]
    cameras = [
        replace(
            blank,
            position_m=tuple(pose[:3, 3].tolist()),
            orientation=tuple(quaternion_from_matrix(pose[:3, :3])),
            pinhole=lens[0],
            distortion=lens[1],
            size=None,
        )
        for blank, pose, lens in zip(blanks, solution.rig_from_camera, solution.lenses, strict=True)
    ]
    rig = assemble(
        earlier.name if earlier else arguments.out.stem, cameras, arguments.depth_range and tuple(arguments.depth_range)
    )
    rig = replace(rig, triggered=bool(earlier and earlier.triggered))
    _write_rig(rig, arguments, {picture.name: report.coverage_picture(solution, names)})

    figures = {
        name: {"shots": counts[camera]} | report.camera_figures(solution, camera) for camera, name in enumerate(names)
    }
    row_error_px = report.row_error_px(solution, Rectifier(rig))
    is_accurate = bool(row_error_px <= _GOOD_ROW_ERROR_PX)
    if not is_accurate:
        print(
            f"The row error is {row_error_px:.2f} px, over the limit of {_GOOD_ROW_ERROR_PX} px, so {arguments.out} "
            "is not fit for use. Calibrate again with a stiffer board, more light, or another --model.",
            file=sys.stderr,
        )
    if sparse := [name for name in names if figures[name]["coverage_percent"] < _GOOD_COVERAGE_PERCENT]:
        print(
            f"The board missed much of the view of {', '.join(sparse)}. Add shots where {picture} is red.",
            file=sys.stderr,
        )
    written = {"depth_range_m": list(rig.depth_range_m), "rig": str(arguments.out), "coverage": str(picture)}
    return {
        "ok": is_accurate,
        "cameras": figures,
        "baselines_mm": baselines_mm(rig),
        "row_error_px": row_error_px,
        **written,
    }
