"""Checks that a grid of rectified views is laid out as its file names say."""

import numpy as np
from numpy.typing import NDArray

from lf_perception.diagnostics.feature_tracks import (
    ACT_PX,
    MIN_ALARM_TRACK_COUNT,
    WARN_PX,
    Features,
    count_tracks,
    fit_disparities,
)
from lf_perception.errors import InputError

GRID_CONVENTION = "near things must move left as the column rises, and up as the row rises"
_SUSPICIOUS_PX = 0.3
_MIN_COLLISION_PX = 1.5
_MIN_COLOUR_DIFFERENCE = 12


def _fit_pitches(tracks: NDArray[np.float64], cells: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the positions (K, 2), equal within a column and within a row, that best explain ``tracks``."""
    shifts, positions = tracks - tracks[0], cells - cells[0]
    # The first estimate of the disparities takes one axis, as the other may be reversed against it.
    positions[:, 1 - np.ptp(cells, axis=0).argmax()] = 0
    is_seen, shifts = ~np.isnan(shifts[..., 0]), np.nan_to_num(shifts)
    for _ in range(4):
        disparities = -np.einsum("kni,ki->n", shifts, positions) / ((positions**2).sum(1) @ is_seen + 1e-9)
        is_large = np.abs(disparities) >= np.median(np.abs(disparities[disparities != 0]))
        for index, is_used in enumerate(is_seen & is_large):
            if is_used.any():
                positions[index] = np.median(-shifts[index, is_used] / disparities[is_used, None], axis=0)
        for axis in range(2):
            groups = np.unique(cells[:, axis], return_inverse=True)[1]
            means = np.bincount(groups, positions[:, axis]) / np.bincount(groups)
            positions[:, axis] = means[groups] - means[groups[0]]
    axis = int(np.ptp(cells, axis=0).argmax())
    return cells[0] + positions * np.ptp(cells[:, axis]) / max(np.ptp(positions[:, axis]), 1e-9)


def measure_grid_positions(views: NDArray[np.uint8], cells: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the positions (K, 2) of ``views`` in grid steps: ``cells``, unless the images show unequal pitches.

    Raises:
        InputError: No spacing of the columns and rows, in their stated order, explains the views.
    """
    lead, *others = (Features(view) for view in views)
    tracks = np.array([lead.pixels, *(lead.track_into(other) for other in others)], float)
    if not others or fit_disparities(tracks, cells)[0] < _SUSPICIOUS_PX:
        return cells
    tracks[1:, lead.find_repetitive()] = np.nan
    for index, other in enumerate(others, 1):
        max_shift_px = (cells[index] - cells[0]) / np.ptp(cells, axis=0).max() * max(views.shape[1:3]) / 4
        for sign in (-1, 1):
            tracks[index] = lead.reject_ambiguous(other, tracks[index], sign * max_shift_px)
    error_px = fit_disparities(tracks, cells)[0]
    if min(map(count_tracks, tracks)) < MIN_ALARM_TRACK_COUNT or error_px < _SUSPICIOUS_PX:
        return cells
    positions = _fit_pitches(tracks, cells)
    is_explained = fit_disparities(tracks, positions)[0] < min(WARN_PX, error_px / 3)
    if is_explained and (np.sign(positions - positions[:, None]) == np.sign(cells - cells[:, None])).all():
        return positions
    if not is_explained and error_px < ACT_PX:
        return cells
    raise InputError(
        f"The views are {error_px:.1f} px from where their columns and rows put them. "
        f"They must be rectified, and {GRID_CONVENTION}. Rename them, or give raw images with --rig."
    )


def score_depth_order(views: NDArray[np.uint8], positions: NDArray[np.float64], disparity: NDArray[np.float32]) -> int:
    """Return how many more occluded pixels show the larger ``disparity`` (H, W; NaN where unknown) than the smaller.

    Reversing both axes negates the disparity and fits the views equally well. Only occlusion tells: where two pixels
    of the first view project to one pixel of another, the nearer is seen. Below zero, the depth order is inverted.
    """
    (height, width), votes = disparity.shape, np.zeros(2, int)
    rows, columns = np.nonzero(np.isfinite(disparity))
    order = np.argsort(disparity[rows, columns])
    rows, columns = rows[order], columns[order]
    values, colours = disparity[rows, columns], views[0][rows, columns].astype(int)
    for view, offset in zip(views[1:], positions[1:] - positions[0], strict=True):
        x, y = np.rint([columns, rows] - offset[:, None] * values).astype(int)
        indices = np.flatnonzero((x >= 0) & (x < width) & (y >= 0) & (y < height))
        targets = (y * width + x)[indices]
        smallest = indices[np.unique(targets, return_index=True)[1]]
        largest = indices[::-1][np.unique(targets[::-1], return_index=True)[1]]
        is_collision = (values[largest] - values[smallest]) * np.linalg.norm(offset) > _MIN_COLLISION_PX
        largest, smallest = largest[is_collision], smallest[is_collision]
        errors = [np.abs(colours[each] - view[y[largest], x[largest]]).mean(1) for each in (largest, smallest)]
        votes += [(errors[1 - side] - errors[side] > _MIN_COLOUR_DIFFERENCE).sum() for side in range(2)]
    return int(votes[0] - votes[1])
