"""How one image has moved against another that is blurred differently.

Their difference is fitted directly, coarse to fine. In each small block a multiple of the Laplacian is fitted
too, as that is what a change of blur adds. Left out, it would pass for motion.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Grey = NDArray[np.float32]
_BLOCK = 8
_FINEST_PX, _COARSEST_PX = (128, 720), 48
_NOISE = 0.02
_SIGNIFICANT = 40.0
"""The chi-square from which a move is more than the blocks' disagreement."""
_LEAST_GAIN = 0.12
"""A move must also lower the blocks' log misfit by this much, beyond four standard errors."""
_FAR_PX, _MOST_LEFT = 3.0, 0.85
"""A move of more pixels must also leave at most this share of the plain squared difference, and add none coarser."""
_ROUNDS = 4
# Small changes of a homography: shifts, zoom and roll; then what a turning camera adds.
_CHANGES = np.eye(9)[[2, 5, 0, 3, 0, 1, 6, 7]].reshape(8, 3, 3)
_CHANGES[2, 1, 1], _CHANGES[3, 0, 1] = 1, -1


@dataclass(frozen=True)
class Move:
    """From one image's pixels to another's."""

    matrix: Floats
    """(3, 3)."""
    variance_px2: float
    """Of the place of a corner. Infinite if there is too little to go by."""


def _scaling(factor: float) -> Floats:
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])


def _pyramid(image: NDArray[np.uint8], shrink: int) -> list[Grey]:
    """Coarsest first, and relative to the local brightness."""
    level = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.shape[2] == 3 else image[..., 0]
    levels: list[Grey] = []
    while min(level.shape) >= 3 * _BLOCK * shrink and (not levels or max(level.shape) >= 2 * _COARSEST_PX):
        height, width = np.array(level.shape) // shrink
        level = cv2.resize(level[: height * shrink, : width * shrink], (width, height), interpolation=cv2.INTER_AREA)
        level, shrink = level.astype(np.float32), 2
        levels.insert(0, cv2.GaussianBlur(level, (7, 7), 1.3) * np.float32(128 / (cv2.mean(level)[0] + 1)))
    return levels


def _blocks(first: Grey, second: Grey) -> tuple[Floats, Floats, Floats, Floats]:
    """Each block's normal equations for its own shift, (B, 2, 2) and (B, 2), its centre, and its log misfit."""
    total = first + second
    across, down = (cv2.Sobel(total, -1, x, 1 - x, ksize=1, scale=0.25) for x in (1, 0))
    rows, columns = (np.array(first.shape) - 4) // _BLOCK
    inner = np.array([across, down, first - second, cv2.Laplacian(total, -1), np.ones_like(total)])[
        :, 2 : 2 + rows * _BLOCK, 2 : 2 + columns * _BLOCK
    ]
    cells = inner.reshape(5, rows, _BLOCK, columns, _BLOCK).transpose(1, 3, 0, 2, 4).reshape(rows * columns, 5, -1)
    sums = (cells @ cells.swapaxes(1, 2)).astype(float)
    for nuisance in (4, 3):
        sums = sums - sums[:, :, nuisance, None] * sums[:, None, nuisance] / (
            sums[:, nuisance, nuisance, None, None] + 1e-6
        )
    normal, pull = sums[:, :2, :2], sums[:, :2, 2]
    own = np.linalg.solve(normal + 1e-3 * np.eye(2), pull[..., None])[..., 0]
    unexplained = (sums[:, 2, 2] - (own * pull).sum(1)).clip(0) + _BLOCK**2 * _NOISE + 1e-3 * np.trace(normal, 0, 1, 2)
    centres = np.mgrid[:columns, :rows].T.reshape(-1, 2) * _BLOCK + 1.5 + _BLOCK / 2
    return (
        normal / unexplained[:, None, None],
        pull / unexplained[:, None],
        centres,
        np.log(sums[:, 2, 2].clip(0) + _BLOCK**2 * _NOISE),
    )


def _warped(first: Grey, second: Grey, matrix: Floats) -> Grey:
    """``second`` on the pixels of ``first``."""
    if (matrix == np.eye(3)).all():
        return second
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpPerspective(second, matrix, first.shape[::-1], None, flags, cv2.BORDER_REPLICATE))


def _step(first: Grey, second: Grey, matrix: Floats, freedoms: int) -> tuple[Floats, Floats, Floats]:
    """The better matrix, the change in half-diagonals of the image, and the covariance of that."""
    size = first.shape[::-1]
    normal, pull, centres, _ = _blocks(first, _warped(first, second, matrix))
    radius = np.hypot(*size) / 2
    to_pixels = np.array([[radius, 0, size[0] / 2], [0, radius, size[1] / 2], [0, 0, 1]])
    places = np.column_stack([(centres - to_pixels[:2, 2]) / radius, np.ones(len(centres))])
    moved = (_CHANGES[:freedoms] @ places.T).T
    flows = (moved[:, :2] - places[:, :2, None] * moved[:, 2:]) * radius
    weighted, weights = normal @ flows, np.ones((len(centres), 1))
    for _ in range(3):  # Blocks at an occlusion or on a moving thing disagree with the rest, and count for less.
        stiffness = flows.reshape(-1, freedoms).T @ (weighted * weights[..., None]).reshape(-1, freedoms)
        give = np.linalg.inv(stiffness + 100 * np.eye(freedoms))
        change = give @ np.einsum("bi,bik->k", pull * weights, flows)
        left = pull - weighted @ change
        votes = np.einsum("bi,bik->bk", left * weights, flows)
        weights = 1 / (1 + (left**2).sum(1) / (np.trace(normal, 0, 1, 2) + 1e-9) * 3)[:, None]
    covariance = give @ (votes.T @ votes + 0.01 * stiffness + np.eye(freedoms)) @ give
    small = np.eye(3) + np.tensordot(change, _CHANGES[:freedoms], 1)
    return matrix @ to_pixels @ small @ np.linalg.inv(to_pixels), change, covariance


def _chi_square(change: Floats, covariance: Floats) -> float:
    return float(change @ np.linalg.solve(covariance, change))


def _is_clear(firsts: list[Grey], seconds: list[Grey], matrix: Floats) -> bool:
    """Wide blur turns stripes over, which passes for a move of half a stripe. Coarser detail does not follow that."""
    first, second, (height, width) = firsts[-1], seconds[-1], firsts[-1].shape
    gained = _blocks(first, second)[3] - _blocks(first, _warped(first, second, matrix))[3]
    if gained.mean() < _LEAST_GAIN + 4 * gained.std() / np.sqrt(len(gained)):
        return False
    corners = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    if np.abs(matrix @ corners - corners).max() <= _FAR_PX:
        return True
    for first, second in zip(firsts[::-1], seconds[::-1], strict=True):
        left = np.var(first - _warped(first, second, matrix))
        if left > np.var(first - second) * (_MOST_LEFT if first is firsts[-1] else 1.05):
            return False
        matrix = _scaling(0.5) @ matrix @ _scaling(2)
    return True


def _pair(firsts: list[Grey], seconds: list[Grey], wary: bool) -> Move:
    """On the finest level's pixels."""
    matrix, covariance, moving = np.eye(3), np.full((4, 4), np.inf), not wary
    for first, second in zip(firsts, seconds, strict=True):
        matrix, radius = _scaling(2) @ matrix @ _scaling(0.5), np.hypot(*first.shape) / 2
        for _ in range(_ROUNDS):
            better, change, covariance = _step(first, second, matrix, 4)
            moving = moving or _chi_square(change, covariance) > _SIGNIFICANT or np.abs(change).max() * radius > 0.7
            matrix = better if moving else matrix
            if not moving or np.abs(change).max() * radius < 0.05:
                break
    if moving and wary:
        if not _is_clear(firsts, seconds, matrix):
            return Move(np.eye(3), 0.0)
        better, change, fuller = _step(first, second, matrix, 8)
        if _chi_square(change[4:], fuller[4:, 4:]) > _SIGNIFICANT:
            matrix = _step(first, second, better, 8)[0]
    return Move(matrix, float(np.trace(covariance) * radius**2) if firsts else np.inf)


def find_moves(planes: Sequence[NDArray[np.uint8]], step_px: float, wary: bool = True) -> list[Move]:
    """From the first plane to each. They are in order of focus, with up to ``step_px`` of blur between neighbours.

    While ``wary``, a move between neighbours counts only if it is clear.
    """
    longest = max(planes[0].shape[:2])
    shrink = max(longest // _FINEST_PX[1] + 1, min(max(2, round(step_px / 2.25)), longest // _FINEST_PX[0]))
    moves = [Move(np.eye(3), 0.0)]
    for firsts, seconds in itertools.pairwise(_pyramid(plane, shrink) for plane in planes):
        step = _pair(firsts, seconds, wary)
        matrix = _scaling(shrink) @ step.matrix @ _scaling(1 / shrink) @ moves[-1].matrix
        moves.append(Move(matrix, moves[-1].variance_px2 + step.variance_px2 * shrink**2))
    return moves
