"""The regular grids of views, and the stacks added up from them, that the papers' networks are built on."""

import numpy as np
from numpy.typing import NDArray

LIMIT_PX = 4.0
"""The papers take disparity per step of the grid to be within this of zero."""
SWEEP_PLANES = 50
"""Of Liu's plane-sweep volumes."""
DENSE_SIDE = 9
"""Of the grid that EPINet reads, and whose sum is a plane of Huang's stacks."""

_STEPS = np.arange(DENSE_SIDE) - DENSE_SIDE // 2
STREAMS = (np.array([[1.0, 0], [0, 1], [1, 1], [1, -1]])[:, None] * _STEPS[:, None]).reshape(-1, 2)
"""(36, 2): EPINet's views from the centre, along the row, the column and the two diagonals."""
STAR = np.concatenate([np.zeros((1, 2)), STREAMS[STREAMS.any(1)]])
"""(33, 2): the same, with the centre first and only once."""


def square_grid(side: int) -> NDArray[np.float64]:
    """Row-major positions (side * side, 2), one apart and centred on zero."""
    steps = np.arange(side) - (side - 1) / 2
    return np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)


def benchmark_focus(planes: int) -> NDArray[np.float64]:
    """Where Huang et al. focus that many planes, in pixels per step, nearest first."""
    return np.linspace(1, -1, planes) * (1 if planes == 2 else 3)


def find_places(
    positions: NDArray[np.float64], wanted: NDArray[np.float64], tolerance: float = 1e-6
) -> list[int] | None:
    """The index in ``positions`` of each of ``wanted``, or None if any is missing."""
    gaps = np.abs(wanted[:, None] - positions).max(2)
    return gaps.argmin(1).tolist() if gaps.min(1).max() <= tolerance else None


def nearest_first(offsets: NDArray[np.float64]) -> NDArray[np.intp]:
    """The order of views at ``offsets`` (K, 2) from a target, whatever order they came in."""
    distances = np.hypot(*offsets.T)
    return np.lexsort((*offsets.T, (distances / (distances.max() or 1)).round(6)))


def lattices(targets: NDArray[np.float64], spare: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Grids of places (G, rows, columns, 2) that hold the targets, and each target's index among all their cells.

    There is one grid if that adds no more than ``spare`` cells, and otherwise a grid of one cell for each target.
    """
    keys = (targets / (np.abs(targets).max() or 1)).round(6).T
    (_, lefts, column), (_, tops, row) = (np.unique(key, return_index=True, return_inverse=True) for key in keys)
    if len(lefts) * len(tops) > len(targets) + spare:
        return targets[:, None, None], np.arange(len(targets))
    return np.stack(np.meshgrid(targets[lefts, 0], targets[tops, 1]), -1)[None], row * len(lefts) + column
