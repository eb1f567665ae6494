"""Bringing the planes of a stack onto the first one: what breathing, a hand-held sweep and lost light change."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.imaging.motion import find_moves

Image = NDArray[np.uint8]
MAX_MOVE = 0.12
"""The furthest that a corner is moved, as a share of the image's diagonal."""
_LEAST_MOVE_PX = 0.3
_GAIN_DEADBAND = 0.01
_MAX_GAIN_STEP = 2.0


def _mapped(matrix: NDArray[np.floating], points: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(cv2.perspectiveTransform(np.asarray(points, float)[None], matrix)[0], float)


def register(planes: Sequence[Image], step_px: float) -> tuple[list[Image], tuple[slice, slice]]:
    """The planes on the first one's pixels, and the rows and columns that all of them cover.

    A plane is resampled only if it has clearly moved, so an aligned stack passes unchanged.
    """
    height, width = planes[0].shape[:2]
    corners = np.array([[0, 0], [width - 1, 0], [0, height - 1], [width - 1, height - 1]], float)
    aligned, inner = [], corners.copy()
    for plane, move in zip(planes, find_moves(planes, step_px), strict=True):
        moved_px = np.linalg.norm(_mapped(move.matrix, corners) - corners, axis=1).max()
        if moved_px > MAX_MOVE * np.hypot(width, height):
            raise InputError(
                f"the planes are {moved_px:.0f} px apart, and the limit is {MAX_MOVE * np.hypot(width, height):.0f}. "
                "Hold the camera steadier, or calibrate it"
            )
        if moved_px < _LEAST_MOVE_PX:
            aligned.append(plane)
            continue
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        warped = cv2.warpPerspective(plane, move.matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        aligned.append(np.asarray(warped, np.uint8).reshape(plane.shape))
        inner = np.concatenate([inner, _mapped(np.linalg.inv(move.matrix), corners)])
    outline = np.rint(inner).astype(int).reshape(-1, 2, 2, 2)
    rows = slice(outline[:, 0, :, 1].max(), outline[:, 1, :, 1].min() + 1)
    return aligned, (rows, slice(outline[:, :, 0, 0].max(), outline[:, :, 1, 0].min() + 1))


def plane_gains(planes: Sequence[Image], expected: NDArray[np.float64]) -> NDArray[np.float32]:
    """Factors (N, 3) that bring aligned planes to the brightest one. Blur moves light about, but keeps its sum.

    ``expected`` (N,) is how bright each should be. Planes are in order of focus.
    """
    logs = np.log(np.array([np.resize(cv2.mean(plane)[: plane.shape[2]], 3) for plane in planes]) + 0.5)
    if (step := np.abs(np.diff(logs.mean(1) - np.log(expected))).max()) > np.log(_MAX_GAIN_STEP):
        raise InputError(
            f"one plane is {np.exp(step):.1f} times as bright as the next, and the limit is {_MAX_GAIN_STEP:g}. "
            "Check the sensors and their exposure, or state each plane's gain"
        )
    logs = logs[logs.sum(1).argmax()] - logs
    return np.asarray(np.exp(logs * (np.abs(logs) / _GAIN_DEADBAND - 1).clip(0, 1)), np.float32)
