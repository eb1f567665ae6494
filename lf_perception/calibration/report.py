"""How good a calibration is."""

import itertools

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.calibration.solver import Solution
from lf_perception.geometry.rectification import Rectifier
from lf_perception.imaging.pictures import mosaic

_CELLS = (8, 6)
_TILE_WIDTH = 480


def row_error_px(solution: Solution, rectifier: Rectifier) -> float:
    """RMS, over every corner and pair of cameras, of the rectified offset across that pair's baseline."""
    rectified = {key: (s.corners, rectifier.from_raw(key[0], s.pixels)) for key, s in solution.sightings.items()}
    positions, errors = rectifier.positions_px_m, []
    for (a, b), shot in itertools.product(
        itertools.combinations(range(len(positions)), 2), {key[1] for key in rectified}
    ):
        if (a, shot) in rectified and (b, shot) in rectified:
            (corners_a, pixels_a), (corners_b, pixels_b) = rectified[a, shot], rectified[b, shot]
            _, in_a, in_b = np.intersect1d(corners_a, corners_b, return_indices=True)
            x, y = positions[b] - positions[a]
            errors.append((pixels_a[in_a] - pixels_b[in_b]) @ [-y, x] / np.hypot(x, y))
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def _corners(solution: Solution, camera: int) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
    """The camera's corners as shares of its image, their errors, and the cells that hold any."""
    keys = [key for key in solution.sightings if key[0] == camera]
    places = np.concatenate([solution.sightings[key].pixels for key in keys]) / solution.lenses[camera][0].size
    covered = np.histogram2d(places[:, 1], places[:, 0], _CELLS[::-1], ((0, 1), (0, 1)))[0] > 0
    return places, np.concatenate([solution.errors_px[key] for key in keys]), covered


def camera_figures(solution: Solution, camera: int) -> dict[str, float]:
    """Shots kept, reprojection error and the share of the image that the board visited."""
    _, errors_px, covered = _corners(solution, camera)
    shots = sum(key[0] == camera for key in solution.sightings)
    return {
        "shots_used": shots,
        "error_px": float(np.sqrt(np.mean(errors_px**2))),
        "coverage_percent": float(100 * covered.mean()),
    }


def coverage_picture(solution: Solution, names: list[str]) -> NDArray[np.uint8]:
    """One tile for each camera: red where the board never was, and its corners from green (exact) to red (1 px off)."""
    size, columns = (_TILE_WIDTH, _TILE_WIDTH * 3 // 4), int(np.ceil(np.sqrt(len(names))))
    tiles = np.full((-(-len(names) // columns) * columns, size[1], size[0], 3), 255, np.uint8)
    for camera, (name, tile) in enumerate(zip(names, tiles, strict=False)):
        places, errors_px, covered = _corners(solution, camera)
        tile[:] = cv2.resize(
            np.where(covered[..., None], (245, 245, 245), (255, 200, 200)).astype(np.uint8),
            size,
            interpolation=cv2.INTER_NEAREST,
        )
        for (x, y), error in zip((places * size).astype(int).tolist(), errors_px.clip(0, 1).tolist(), strict=True):
            cv2.circle(tile, (x, y), 2, (220 * error, 150 * (1 - error), 0), -1, cv2.LINE_AA)
        cv2.rectangle(tile, (0, 0), (size[0] - 1, size[1] - 1), (0, 0, 0))
        cv2.putText(tile, name, (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 2, cv2.LINE_AA)
    return mosaic(tiles, columns)
