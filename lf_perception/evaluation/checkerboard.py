"""Stereo samples from calibration images, with the checkerboard's plane as ground truth."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.calibration.assembly import assemble
from lf_perception.calibration.boards import Board
from lf_perception.calibration.solver import solve
from lf_perception.evaluation.stereo_datasets import ONE_PIXEL, StereoSample
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import Camera
from lf_perception.geometry.rotations import quaternion_from_matrix
from lf_perception.pipeline.shots import open_shots

_BOARD, _RANGE_PX = Board((8, 6), 0.108), 96
_CAMERA_NAMES = ("left", "right")


def fit_board_disparity(
    left_corners: NDArray[np.float64], right_corners: NDArray[np.float64], size: tuple[int, int]
) -> NDArray[np.float32]:
    """Return (H, W): the plane through the disparities of rectified corners (N, 2); NaN outside their convex hull."""
    design_matrix = np.column_stack([left_corners, np.ones(len(left_corners))])
    slope_x, slope_y, offset = np.linalg.lstsq(design_matrix, (left_corners - right_corners)[:, 0], rcond=None)[0]
    rows, columns = np.indices(size[::-1])
    inside = np.zeros(size[::-1], np.uint8)
    cv2.fillConvexPoly(inside, cv2.convexHull(np.rint(left_corners).astype(np.int32)), 1)
    return np.where(inside, slope_x * columns + slope_y * rows + offset, np.nan).astype(np.float32)


def load_checkerboard_samples(directory: Path) -> Iterator[StereoSample]:
    """Calibrate from the images in ``directory``, and yield each rectified pair with the board in both images."""
    shots = open_shots(directory, [Camera(name, name, ()) for name in _CAMERA_NAMES])
    images = {(camera, shot): load_image() for camera, shot, load_image in shots.images}
    detections = {key: detection for key in sorted(images) if (detection := _BOARD.find(images[key]))}
    sizes = {camera: (image.shape[1], image.shape[0]) for (camera, _), image in images.items()}
    solution = solve(_BOARD, detections, _CAMERA_NAMES, [sizes[0], sizes[1]], "plumb_bob")
    cameras = [
        Camera(
            name,
            name,
            tuple(pose[:3, 3].tolist()),
            orientation=tuple(quaternion_from_matrix(pose[:3, :3])),
            pinhole=pinhole,
            distortion=distortion,
        )
        for name, pose, (pinhole, distortion) in zip(
            _CAMERA_NAMES, solution.rig_from_camera, solution.lenses, strict=True
        )
    ]
    rectifier = Rectifier(assemble("checkerboard", cameras))
    for shot in sorted(shot for camera, shot in solution.sightings if camera and (0, shot) in solution.sightings):
        left, right = solution.sightings[0, shot], solution.sightings[1, shot]
        # The solver rejects single corners, so the two images may have different ones.
        _, left_indices, right_indices = np.intersect1d(left.corners, right.corners, return_indices=True)
        left_corners = rectifier.from_raw(0, left.pixels[left_indices])
        right_corners = rectifier.from_raw(1, right.pixels[right_indices])
        ground_truth = fit_board_disparity(left_corners, right_corners, rectifier.pinhole.size)
        ground_truth[:, :_RANGE_PX] = np.nan
        pair = np.array([rectifier.rectify(camera, images[camera, shot]) for camera in range(2)])
        yield StereoSample(str(shot), "checkerboard", pair, ground_truth, _RANGE_PX, ONE_PIXEL)
