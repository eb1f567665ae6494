"""Quaternions (x, y, z, w) and rotation matrices."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray


def matrix_from_quaternion(quaternion: Sequence[float]) -> NDArray[np.float64]:
    """The quaternion need not have unit length."""
    axis, length = np.array(quaternion[:3], float), float(np.linalg.norm(quaternion[:3]))
    return np.asarray(
        cv2.Rodrigues(axis * (2 * np.arctan2(length, quaternion[3]) / length if length else 0))[0], np.float64
    )


def quaternion_from_matrix(matrix: NDArray[np.float64]) -> list[float]:
    """The one with w >= 0."""
    turn = np.asarray(cv2.Rodrigues(matrix)[0], np.float64).ravel()
    angle = float(np.linalg.norm(turn))
    return [*(turn * np.sinc(angle / (2 * np.pi)) / 2).tolist(), float(np.cos(angle / 2))]


def pose_matrix(turn: NDArray[np.float64], origin_m: ArrayLike) -> NDArray[np.float64]:
    """4x4, from a frame with these axes and this origin to its parent."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn, origin_m
    return pose
