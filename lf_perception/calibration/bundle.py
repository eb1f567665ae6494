"""Bundle adjustment: all lenses, cameras and board poses at once, by Levenberg-Marquardt.

A pose is six numbers, a rotation vector and a translation. A lens is fx, fy, cx, cy and the distortion.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.calibration.boards import Sighting

Sightings = Mapping[tuple[int, int], Sighting]
"""By camera and shot."""
_HUBER_PX = 0.7


def pose_matrix(pose: NDArray[np.float64]) -> NDArray[np.float64]:
    """4x4."""
    return np.vstack([np.column_stack([cv2.Rodrigues(pose[:3])[0], pose[3:]]), [0, 0, 0, 1]])


def pose_vector(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """Undo ``pose_matrix``."""
    return np.concatenate([cv2.Rodrigues(matrix[:3, :3])[0].ravel(), matrix[:3, 3]])


@dataclass(frozen=True)
class Bundle:
    """The unknowns. The first camera's frame is the rig's."""

    model: str
    points_m: NDArray[np.float64]
    lenses: NDArray[np.float64]
    camera_from_rig: NDArray[np.float64]
    rig_from_board: NDArray[np.float64]

    def _project(self, camera: int, shot: int, sighting: Sighting) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Errors (N, 2), and their derivatives (2N, L + 12) by the lens, the camera's pose and the board's."""
        board, seat, (fx, fy, cx, cy) = self.rig_from_board[shot], self.camera_from_rig[camera], self.lenses[camera, :4]
        turn, shift, *chain = cv2.composeRT(board[:3], board[3:], seat[:3], seat[3:])
        by_poses = np.block([[chain[i] for i in (2, 3, 0, 1)], [chain[i] for i in (6, 7, 4, 5)]])
        given = (
            self.points_m[sighting.corners, None],
            turn,
            shift,
            np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]),
            self.lenses[camera, 4:],
        )
        if self.model == "equidistant":
            pixels, slopes = cv2.fisheye.projectPoints(*given)
            by_lens, by_pose = slopes[:, :8], slopes[:, 8:14]
        else:
            pixels, slopes = cv2.projectPoints(*given)
            by_pose, by_lens = slopes[:, :6], slopes[:, 6:]
        return pixels.reshape(-1, 2) - sighting.pixels, np.hstack([by_lens, by_pose @ by_poses])

    def errors_px(self, sightings: Sightings) -> dict[tuple[int, int], NDArray[np.float64]]:
        """How far each corner is from where it should be."""
        return {key: np.linalg.norm(self._project(*key, sighting)[0], axis=1) for key, sighting in sightings.items()}

    def _normal_equations(self, sightings: Sightings) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]:
        lenses, seats, boards = self._split(
            np.arange(self.lenses.size + self.camera_from_rig.size + self.rig_from_board.size)
        )
        size = boards.max() + 1
        cost, gradient, curvature = 0.0, np.zeros(size), np.zeros((size, size))
        for (camera, shot), sighting in sightings.items():
            errors, slopes = self._project(camera, shot, sighting)
            length = np.linalg.norm(errors, axis=1)
            cost += float(np.where(length < _HUBER_PX, length**2, _HUBER_PX * (2 * length - _HUBER_PX)).sum())
            weighted = slopes.T * np.repeat(_HUBER_PX / np.maximum(length, _HUBER_PX), 2)
            if camera == 0:
                weighted[-12:-6], slopes[:, -12:-6] = 0, 0
            where = np.concatenate([lenses[camera], seats[camera], boards[shot]])
            gradient[where] += weighted @ errors.ravel()
            curvature[np.ix_(where, where)] += weighted @ slopes
        return cost, gradient, curvature

    def _split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        parts = np.split(values, np.cumsum([self.lenses.size, self.camera_from_rig.size]))
        return [parts[0].reshape(self.lenses.shape), parts[1].reshape(-1, 6), parts[2].reshape(-1, 6)]

    def adjusted(self, sightings: Sightings) -> "Bundle":
        """The nearest optimum of a cost that gives far-off corners little say."""
        bundle, damping = self, 1e-3
        cost, gradient, curvature = bundle._normal_equations(sightings)
        for _ in range(100):
            step = np.linalg.solve(curvature + np.diag(damping * curvature.diagonal() + 1e-9), -gradient)
            lenses, seats, boards = self._split(step)
            trial = replace(
                bundle,
                lenses=bundle.lenses + lenses,
                camera_from_rig=bundle.camera_from_rig + seats,
                rig_from_board=bundle.rig_from_board + boards,
            )
            equations = trial._normal_equations(sightings)
            if not equations[0] <= cost:
                damping *= 8
                continue
            gain, bundle, damping = cost - equations[0], trial, damping / 8
            cost, gradient, curvature = equations
            if gain <= 1e-6 * cost and damping < 1e-5:
                break
        return bundle

    def focal_uncertainty(self, sightings: Sightings, noise_px: float) -> NDArray[np.float64]:
        """One standard deviation of each camera's fx, as a share of it."""
        curvature = self._normal_equations(sightings)[2]
        variance = np.linalg.inv(curvature + np.diag(1e-13 * curvature.diagonal() + 1e-9)).diagonal()
        return np.sqrt(np.abs(self._split(variance)[0][:, 0])) * noise_px / np.abs(self.lenses[:, 0])
