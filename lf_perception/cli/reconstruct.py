"""Turn a folder of views or a focal stack into a dense light field, depth, a point cloud and pictures."""

import argparse
import logging
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lf_perception.cli import options, outputs, reconstruct_checks
from lf_perception.cli.reconstruct_stack import from_stack
from lf_perception.errors import InputError
from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.clouds import depth_from_inverse
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.grids import STAR
from lf_perception.geometry.rig import MAX_CAMERAS
from lf_perception.geometry.rig_file import load_rig
from lf_perception.geometry.selection import grid_positions
from lf_perception.imaging.files import read_image
from lf_perception.imaging.stack_folder import plane_files
from lf_perception.imaging.view_folder import Cell, Optics, ViewFolder, holds_views, image_files, open_views
from lf_perception.inference.model_folder import open_model
from lf_perception.pipeline.arguments import camera_positions
from lf_perception.pipeline.array import ArrayReconstructor
from lf_perception.pipeline.frame import Views
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.range_finder import find_range
from lf_perception.pipeline.rig_pipeline import Options, grid_shape


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    parser.add_argument(
        "folder",
        type=Path,
        help="views named input_Cam000.png, name_ROW_COLUMN.png, view0.png or im0.png; or a focal stack",
    )
    parser.add_argument("--out", type=Path, default=Path("reconstruction"), help="default: reconstruction")
    parser.add_argument("--force", action="store_true", help="replace earlier results in --out")
    parser.add_argument(
        "--rig",
        type=Path,
        help="a rig file; the folder then holds one raw image for each camera or plane, named after it",
    )
    parser.add_argument(
        "--inputs",
        type=options.cell,
        nargs="+",
        metavar="COLUMN,ROW",
        help="views to use, the reference first; default: all, or the corners of more than 16",
    )
    parser.add_argument(
        "--range",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="disparity in pixels per grid step; default: found from the views",
    )
    parser.add_argument(
        "--no-monitor", dest="monitor", action="store_false", help="do not check the views against their geometry"
    )
    stack = parser.add_argument_group("focal stacks", "Images that are not named as views are taken for a stack.")
    stack.add_argument("--focal", action="store_true", help="take them for one, whatever their names")
    known = stack.add_mutually_exclusive_group()
    known.add_argument(
        "--focus", type=options.distance, nargs="+", metavar="METRES", help="of each image; default: relative depth"
    )
    known.add_argument(
        "--order", choices=("near-first", "far-first"), type=str.lower, help="default: judged from the breathing"
    )
    stack.add_argument(
        "--max-side",
        type=options.at_least(64),
        default=1600,
        metavar="PIXELS",
        help="shrink larger stacks; default: %(default)s",
    )
    options.declare_model(parser)
    options.declare_grid(parser)


def _from_rig(arguments: argparse.Namespace) -> tuple[outputs.Reconstruction, dict[str, object]]:
    if arguments.inputs or arguments.range or arguments.focus or arguments.order:
        raise InputError(
            "A rig file sets the cameras and the depth range. Leave out --inputs, --range, --focus and --order, "
            "or --rig."
        )
    rig, files = load_rig(arguments.rig), image_files(arguments.folder)
    paths, size = [], None
    if isinstance(rig, FocalRig):
        paths = plane_files(arguments.folder, [plane.name for plane in rig.planes])
        size = outputs.fitted_size(rig.size, arguments.max_side)
    for camera in () if paths else rig.cameras:
        paths += (named := [path for path in files if path.stem.lower() == camera.name.lower()])
        if len(named) != 1:
            raise InputError(
                f"{arguments.folder} needs one image named after the camera, such as {camera.name}.png, "
                f"and has {len(named)}."
            )
    pipeline = open_pipeline(rig, Options(arguments.preset, arguments.backend, size=size, grid=arguments.grid))
    views: Views = {camera: pipeline.rectifier.rectify(camera, read_image(path)) for camera, path in enumerate(paths)}
    if arguments.monitor and len(views) > 1 and not isinstance(rig, FocalRig):
        views = reconstruct_checks.select_consistent_views(pipeline.rectifier, views)
    summary: dict[str, object] = {
        "backend": pipeline.backend_and_reason,
        "inputs": [paths[camera].name for camera in views],
    }
    result = outputs.reconstruct_rig(pipeline, views)
    if pipeline.warning:
        logging.getLogger(__name__).warning(pipeline.warning)
    return result, summary


def _default_inputs(folder: ViewFolder) -> list[Cell]:
    cells = np.array(list(folder.files))
    if len(cells) > MAX_CAMERAS:
        cells = cells[np.unique(np.abs(cells[:, None] - grid_positions(cells.astype(float), 2, 2)).sum(2).argmin(0))]
    order = np.argsort(np.abs(cells - cells.mean(0)).sum(1), kind="stable")
    return [(column, row) for column, row in cells[order].tolist()]


def _depth(disparity: NDArray[np.float32], optics: Optics | None, limits: tuple[float, float]) -> NDArray[np.float32]:
    if optics is None:  # Any scale is a guess, so the range is simply spread from 1 to 3.
        inverse: NDArray[np.floating] = (1 + 2 * (disparity - limits[0]) / (limits[1] - limits[0])) / 3
    else:
        inverse = optics.inverse_depth(disparity)
    return depth_from_inverse(inverse.astype(np.float32), ~np.isnan(disparity), (1e-9, np.inf))


def _from_grid(arguments: argparse.Namespace) -> tuple[outputs.Reconstruction, dict[str, object]]:
    folder = open_views(arguments.folder)
    model = open_model(arguments.preset)
    cells = arguments.inputs or (folder.around_centre(STAR) if model.network == "epinet" else _default_inputs(folder))
    positions, views = camera_positions(cells, model.most_cameras), folder.read(cells)
    if arguments.monitor:
        positions = reconstruct_checks.check_grid_positions(views, positions)
    size = width, height = views.shape[2], views.shape[1]
    optics, (columns, rows) = folder.optics(size), grid_shape(positions, arguments.grid)
    limits = arguments.range or find_range(views[:MAX_CAMERAS], positions[:MAX_CAMERAS], arguments.backend)
    array = ArrayReconstructor(
        positions, size, limits, grid_positions(positions, columns, rows), None, arguments.preset, arguments.backend
    )
    result = array(views)
    disparity = np.where(result.valid, result.disparity, np.float32("nan"))

    def estimate_reversed() -> NDArray[np.float32]:
        mirrored = ArrayReconstructor(-positions, size, (-limits[1], -limits[0]), backend=arguments.backend)(views)
        return np.where(mirrored.valid, mirrored.disparity, np.float32("nan"))

    if arguments.monitor:
        reconstruct_checks.check_depth_order(views, positions, disparity, estimate_reversed)
    focal_px = optics.focal_px if optics else max(size)
    # The grid's views converge on one plane, which moves an outer view's principal point.
    right, down = (positions[0] - np.mean(list(folder.files), 0)) * (
        focal_px * optics.step_m / optics.zero_disparity_m if optics else 0
    )
    pinhole = Pinhole(size, focal_px, focal_px, (width - 1) / 2 + right, (height - 1) / 2 + down)
    depth = _depth(disparity, optics, array.disparity_range)
    summary: dict[str, object] = {
        "backend": array.backend_and_reason,
        "inputs": [folder.files[cell].name for cell in cells],
        "disparity_range": [round(limit, 3) for limit in limits],
    }
    return outputs.Reconstruction(
        views[0], disparity, result.confidence, depth, bool(optics), pinhole, result.views, array.targets, columns
    ), summary


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """Reconstruct and write."""
    outputs.check_folder(arguments.out, arguments.force)
    stacked = arguments.focal or arguments.focus or arguments.order
    gridded = arguments.inputs or arguments.range
    if stacked and gridded:
        raise InputError("--inputs and --range are for views, and not for a focal stack. Leave them out.")
    stacked = stacked or not (gridded or holds_views(arguments.folder) or len(image_files(arguments.folder)) < 2)
    result, summary = (_from_rig if arguments.rig else from_stack if stacked else _from_grid)(arguments)
    return summary | outputs.write_results(result, arguments.out)
