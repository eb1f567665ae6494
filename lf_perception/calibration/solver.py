"""From sightings of a board to a rig: first each lens, then the cameras' places, then everything together."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.calibration.boards import Board, Sighting
from lf_perception.calibration.bundle import Bundle, Sightings, pose_matrix, pose_vector
from lf_perception.errors import InputError
from lf_perception.geometry.camera import COEFFICIENTS, Distortion, Pinhole

_LEAST_SHOTS = 4
_LEAST_SHARED = 2
_MAX_FOCAL_UNCERTAINTY = 0.02
_MAX_ERROR_PX = 1.5


@dataclass(frozen=True)
class Solution:
    """Each camera's lens and pose, and the evidence that was kept."""

    lenses: list[tuple[Pinhole, Distortion]]
    rig_from_camera: list[NDArray[np.float64]]
    sightings: Sightings
    errors_px: dict[tuple[int, int], NDArray[np.float64]]


def _board_pose(board: Board, sighting: Sighting, pinhole: Pinhole, distortion: Distortion) -> NDArray[np.float64]:
    slopes = np.ascontiguousarray(distortion.rays(pinhole, sighting.pixels)[:, :2])
    _, turn, shift = cv2.solvePnP(
        board.points_m[sighting.corners], slopes, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_IPPE
    )
    return np.concatenate([turn.ravel(), shift.ravel()])


def _lens(values: NDArray[np.float64], size: tuple[int, int], model: str) -> tuple[Pinhole, Distortion]:
    return Pinhole(size, *values[:4].tolist()), Distortion(model, tuple(values[4:].tolist()))


def _one_lens(board: Board, seen: Sequence[Sighting], size: tuple[int, int], model: str) -> NDArray[np.float64]:
    """Adjusted from the best of several focal lengths, which is steadier than OpenCV's start for fisheyes."""
    sightings, starts = {(0, shot): sighting for shot, sighting in enumerate(seen)}, []
    for focal_px in max(size) * np.geomspace(0.35, 4, 8):
        values = np.array([focal_px, focal_px, (size[0] - 1) / 2, (size[1] - 1) / 2, *[0.0] * COEFFICIENTS[model]])
        poses = np.array([_board_pose(board, sighting, *_lens(values, size, model)) for sighting in seen])
        starts.append(Bundle(model, board.points_m, values[None], np.zeros((1, 6)), poses))
    scores = [np.median([errors.mean() for errors in start.errors_px(sightings).values()]) for start in starts]
    return starts[int(np.nan_to_num(scores, nan=np.inf).argmin())].adjusted(sightings).lenses[0]


def _seat(
    board: Board, options: dict[int, NDArray[np.float64]], boards: dict[int, NDArray[np.float64]]
) -> tuple[NDArray[np.float64], dict[int, int]]:
    """The camera's pose that most shots agree with, and which numbering of the corners each shot then has.

    ``options`` holds camera from board (R, 4, 4) under each numbering, and ``boards`` rig from board.
    """
    shared = [shot for shot in options if shot in boards]
    candidates = np.array([options[shot] @ np.linalg.inv(boards[shot]) for shot in shared])
    outline = np.column_stack([board.points_m, np.ones(len(board.points_m))])[[0, len(board.points_m) // 2, -1]].T
    seen = np.array([options[shot] @ outline for shot in shared])
    placed = np.array([boards[shot] @ outline for shot in shared])
    candidates = candidates.reshape(-1, 4, 4)
    misses = np.array([np.abs((seat @ placed)[:, None] - seen).max((2, 3)) for seat in candidates])
    best = int(np.quantile(misses.min(2), 0.6, axis=1).argmin())
    return candidates[best], dict(zip(shared, misses[best].argmin(1).tolist(), strict=True))


def _joined(
    board: Board, sightings: Sightings, lenses: list[tuple[Pinhole, Distortion]], names: Sequence[str]
) -> tuple[Sightings, NDArray[np.float64], NDArray[np.float64]]:
    """Add one camera after another, always the one that shares most shots with those placed."""
    renumbered = {}
    seats: dict[int, NDArray[np.float64]] = {}
    boards: dict[int, NDArray[np.float64]] = {}
    while len(seats) < len(names):
        shared = {c: sum((c, shot) in sightings for shot in boards) for c in range(len(names)) if c not in seats}
        camera = max(shared, key=shared.__getitem__)
        if seats and shared[camera] < _LEAST_SHARED:
            raise InputError(
                f"{', '.join(names[c] for c in shared)} and {', '.join(names[c] for c in seats)} saw the board "
                "together in under "
                f"{_LEAST_SHARED} shots. Take shots that both see; those of one moment must have the same name."
            )
        forms = {
            shot: [Sighting(order[s.corners], s.pixels) for order in board.numberings]
            for (c, shot), s in sightings.items()
            if c == camera
        }
        options = {
            shot: np.array([pose_matrix(_board_pose(board, form, *lenses[camera])) for form in forms[shot]])
            for shot in forms
        }
        seats[camera], numbering = _seat(board, options, boards) if seats else (np.eye(4), {})
        for shot in forms:
            renumbered[camera, shot] = forms[shot][numbering.get(shot, 0)]
            boards.setdefault(shot, np.linalg.inv(seats[camera]) @ options[shot][0])
    board_poses = [pose_vector(boards.get(shot, np.eye(4))) for shot in range(max(boards) + 1)]
    return renumbered, np.array([pose_vector(seats[camera]) for camera in range(len(names))]), np.array(board_poses)


def _without_outliers(bundle: Bundle, sightings: Sightings) -> Sightings:
    """Drop corners that are far off, and whole sightings with many such, as when the board moved between cameras."""
    errors_px = bundle.errors_px(sightings)
    limit_px = max(0.6, 4 * float(np.median(np.concatenate(list(errors_px.values())))))
    good = {key: errors < limit_px for key, errors in errors_px.items()}
    return {
        key: Sighting(s.corners[good[key]], s.pixels[good[key]])
        for key, s in sightings.items()
        if good[key].mean() > 0.7
    }


def _check_counts(sightings: Sightings, names: Sequence[str], board: Board) -> None:
    for camera, name in enumerate(names):
        if (count := sum(key[0] == camera for key in sightings)) < _LEAST_SHOTS:
            counted = (
                "squares, and --dictionary must match" if board.marker_m else "inner corners, one fewer than squares"
            )
            raise InputError(
                f"{name} has {count} usable shots of the board, and needs {_LEAST_SHOTS}; 15 or more are better. "
                f"Hold the board still and in full view. --board counts {counted}."
            )


def solve(
    board: Board, sightings: Sightings, names: Sequence[str], sizes: Sequence[tuple[int, int]], model: str
) -> Solution:
    """Refuses a result that the shots do not pin down, or that does not fit them."""
    _check_counts(sightings, names, board)
    values = np.array(
        [
            _one_lens(board, [s for key, s in sightings.items() if key[0] == c], size, model)
            for c, size in enumerate(sizes)
        ]
    )
    sightings, seats, boards = _joined(
        board, sightings, [_lens(v, size, model) for v, size in zip(values, sizes, strict=True)], names
    )
    bundle, kept = Bundle(model, board.points_m, values, seats, boards).adjusted(sightings), sightings
    for _ in range(3):
        kept = _without_outliers(bundle, sightings)
        bundle = bundle.adjusted(kept)
    _check_counts(kept, names, board)

    errors_px = bundle.errors_px(kept)
    error_px = float(np.sqrt(np.mean(np.concatenate(list(errors_px.values())) ** 2)))
    if not error_px <= _MAX_ERROR_PX:
        raise InputError(
            f"The best fit is still {error_px:.1f} px off, and the limit is {_MAX_ERROR_PX}. Check that the board is "
            "flat and still, and that shots of one moment have the same name. A fisheye needs --model equidistant."
        )
    uncertainty = bundle.focal_uncertainty(kept, max(error_px, 0.1))
    if not uncertainty.max() <= _MAX_FOCAL_UNCERTAINTY:
        raise InputError(
            f"The shots leave the focal length of {names[int(uncertainty.argmax())]} uncertain by "
            f"{uncertainty.max():.0%}. "
            "Add shots with the board closer, and tilted by about 30 degrees in several directions."
        )
    lenses = [_lens(v, size, model) for v, size in zip(bundle.lenses, sizes, strict=True)]
    return Solution(
        lenses, [np.linalg.inv(pose_matrix(seat)).astype(float) for seat in bundle.camera_from_rig], kept, errors_px
    )
