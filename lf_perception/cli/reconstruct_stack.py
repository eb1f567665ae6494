"""The part of ``lfp reconstruct`` for a focal stack whose lens is unknown."""

import argparse
import logging

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.calibration.blur import find_aperture_width
from lf_perception.cli import outputs
from lf_perception.errors import InputError
from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.clouds import depth_from_inverse
from lf_perception.geometry.optics import MAX_PLANES
from lf_perception.geometry.selection import grid_positions
from lf_perception.imaging.files import read_alike
from lf_perception.imaging.motion import find_moves
from lf_perception.imaging.registration import register
from lf_perception.imaging.stack_folder import plane_files
from lf_perception.pipeline.focal import FocalReconstructor
from lf_perception.pipeline.focal_pipeline import APERTURE_CORNERS
from lf_perception.pipeline.rig_pipeline import grid_shape

_GUESSED_STEP_PX = 6.0
_LEAST_BREATHING = 0.002
_MARGIN = 0.25
"""The search goes this share of the planes' span past each end."""


def _focus(
    distances_m: list[float] | None, order: str | None, planes: list[NDArray[np.uint8]]
) -> tuple[NDArray[np.float64], str]:
    """Each plane's inverse depth, and where that comes from. Without distances it runs evenly between 1/3 and 1."""
    if distances_m:
        if len(distances_m) != len(planes) or len(set(distances_m)) < len(planes):
            raise InputError(f"--focus needs {len(planes)} different distances, one for each image, in metres.")
        return 1 / np.array(distances_m), "given"
    near_first, reason = order != "far-first", "as given" if order else "assumed"
    if not order:
        # Blur is the same either way round. Most lenses magnify more as they focus nearer.
        zoom = np.linalg.det(find_moves(planes, _GUESSED_STEP_PX)[-1].matrix[:2, :2]) ** 0.5 - 1
        if abs(zoom) > _LEAST_BREATHING:
            near_first, reason = zoom < 0, "judged from the breathing"
        else:
            logging.getLogger(__name__).warning(
                "The images do not show which end of the stack is focused nearer, so the first is assumed. If it is "
                "the last, depth is inverted. Give --order or --focus."
            )
    focus = np.linspace(1, 1 / 3, len(planes))[:: 1 if near_first else -1]
    return focus, f"unknown: even steps, {'near' if near_first else 'far'} first ({reason})"


def from_stack(arguments: argparse.Namespace) -> tuple[outputs.Reconstruction, dict[str, object]]:
    """The aperture is fitted to the blur. Depth is in metres if focus distances are given."""
    paths = plane_files(arguments.folder)
    if not 2 <= len(paths) <= MAX_PLANES:
        raise InputError(f"{arguments.folder} has {len(paths)} images, and a focal stack takes 2 to {MAX_PLANES}.")
    stack = read_alike(paths)
    size = width, height = outputs.fitted_size((stack.shape[2], stack.shape[1]), arguments.max_side)
    planes = [np.asarray(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), np.uint8) for plane in stack]
    focus, source = _focus(arguments.focus, arguments.order, planes)
    order = np.argsort(-focus)
    try:
        aligned, covered = register([planes[index] for index in order], _GUESSED_STEP_PX)
    except InputError as error:
        raise InputError(f"{arguments.folder} is no focal stack: {error}.") from None
    aperture = find_aperture_width([plane[covered] for plane in aligned], focus[order])
    corners, margin = APERTURE_CORNERS * aperture, max(_MARGIN * np.ptp(focus), 3 / aperture)
    columns, rows = grid_shape(corners, arguments.grid)
    limits, targets = (focus.min() - margin, focus.max() + margin), grid_positions(corners, columns, rows)
    camera = FocalReconstructor(focus, size, limits, aperture, "disc", targets, arguments.preset, arguments.backend)
    result = camera(planes)
    if result.problem:
        raise InputError(f"{arguments.folder} is no focal stack: {result.problem}.")
    known = result.valid
    pinhole = Pinhole(size, max(size), max(size), (width - 1) / 2, (height - 1) / 2)
    summary: dict[str, object] = {
        "backend": camera.backend_and_reason,
        "inputs": [path.name for path in paths],
        "size": f"{width}x{height}",
        "focus": source,
        "blur_across_planes_px": float(aperture * np.ptp(focus)),
        "depth": "metres" if arguments.focus else "relative: only the order of distances holds",
    }
    return outputs.Reconstruction(
        result.all_in_focus,
        np.where(known, result.disparity, np.float32("nan")),
        result.confidence,
        depth_from_inverse(result.disparity, known, (1e-9, np.inf)),
        bool(arguments.focus),
        pinhole,
        result.views,
        targets,
        columns,
        stacked=True,
        dense=result.disparity,
        guessed_pinhole=True,
    ), summary
