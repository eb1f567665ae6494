"""Pictures of a calibration board, through any camera."""

import cv2
import numpy as np

from lf_perception.geometry.rotations import matrix_from_quaternion

_TEXELS = 60


def board_picture(board):
    """Squares of _TEXELS, with a white margin of one square."""
    if board.marker_m:
        squares = board.charuco().generateImage(tuple(_TEXELS * side for side in board.count))
    else:
        squares = np.kron(np.indices(np.add(board.count, 1)[::-1]).sum(0) % 2 * 255, np.ones((_TEXELS, _TEXELS)))
    return cv2.GaussianBlur(np.pad(squares, _TEXELS, constant_values=255).astype(np.float32) * 0.8 + 20, (0, 0), 1.5)


def poses(count, distance_m, spread_m, tilt=0.4):
    """Rotation and centre of the board in each shot."""
    rng = np.random.default_rng(1)
    turns = [cv2.Rodrigues(np.array([*rng.uniform(-tilt, tilt, 2), rng.uniform(-1.8, 1.8)]))[0] for _ in range(count)]
    return [
        (turn, np.array([*rng.uniform(-1, 1, 2) * spread_m, distance_m * rng.uniform(0.85, 1.2)])) for turn in turns
    ]


def photograph_board(camera, board, shots):
    """One RGB image for each pose."""
    picture, fine = board_picture(board), camera.pinhole.resized(tuple(2 * side for side in camera.pinhole.size))
    pixels = np.mgrid[: fine.size[0], : fine.size[1]].T.astype(float)
    rays = (camera.distortion.rays(fine, pixels) @ matrix_from_quaternion(camera.orientation).T).astype(np.float32)
    for turn, centre_m in shots:
        eye, along = (camera.position_m - centre_m) @ turn, rays @ turn.astype(np.float32)
        places = (eye[:2] - eye[2] * along[..., :2] / along[..., 2:]) * (_TEXELS / board.square_m) + np.subtract(
            picture.shape[::-1], 1
        ) / 2
        image = cv2.remap(picture, places.astype(np.float32), None, cv2.INTER_LINEAR, borderValue=110)
        yield cv2.cvtColor(
            cv2.resize(image, camera.pinhole.size, interpolation=cv2.INTER_AREA).round().astype(np.uint8),
            cv2.COLOR_GRAY2RGB,
        )
