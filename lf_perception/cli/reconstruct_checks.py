"""The geometry checks of ``lfp reconstruct``. Each refuses views that contradict their stated layout."""

import logging
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lf_perception.diagnostics.grid_geometry import GRID_CONVENTION, measure_grid_positions, score_depth_order
from lf_perception.errors import InputError
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import MAX_CAMERAS
from lf_perception.pipeline.frame import Views
from lf_perception.pipeline.monitor import Monitor

_LOGGER = logging.getLogger(__name__)
_OVERRIDE = "--no-monitor skips this check."
_MIN_VOTE_COUNT = 50
_MAX_NEGATIVE_FRACTION = 0.95


def select_consistent_views(rectifier: Rectifier, views: Views) -> Views:
    """Run the nodes' monitor on an array's rectified ``views``, and return those that it does not exclude."""
    verdict = Monitor(rectifier).check_views(views)
    messages = " ".join(dict.fromkeys(finding.message for finding in verdict.findings.values()))
    if verdict.misalignment_px is None:
        raise InputError(
            "Too few features match between the images to check the calibration. Check that they show one textured "
            f"scene, and that the rig file is theirs. {_OVERRIDE}"
        )
    if verdict.blind:
        raise InputError(f"The images are {verdict.misalignment_px:.1f} px from the rig file. {messages} {_OVERRIDE}")
    for camera, finding in verdict.findings.items():
        suffix = " (left out)" if camera in verdict.excluded else ""
        _LOGGER.warning("%s%s: %s", rectifier.rig.cameras[camera].name, suffix, finding.message)
    return {camera: view for camera, view in views.items() if camera not in verdict.excluded}


def check_grid_positions(views: NDArray[np.uint8], cells: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the positions to reconstruct from: ``cells``, or the measured ones if the pitches are unequal."""
    try:
        positions = measure_grid_positions(views, cells)
    except InputError as error:
        raise InputError(f"{error} {_OVERRIDE}") from None
    if positions is not cells:
        columns, rows = (np.unique(axis.round(2)).tolist() for axis in positions.T)
        message = f"The views are not evenly spaced: their columns are at {columns} and their rows at {rows} steps."
        if len(cells) > MAX_CAMERAS:
            raise InputError(f"{message} This model needs an even grid: choose the preset fast or quality.")
        _LOGGER.warning("%s These measured positions are used.", message)
    return positions


def check_depth_order(
    views: NDArray[np.uint8],
    positions: NDArray[np.float64],
    disparity: NDArray[np.float32],
    estimate_reversed: Callable[[], NDArray[np.float32]],
) -> None:
    """Refuse a grid with both axes reversed. ``estimate_reversed`` returns the disparity for negated positions."""
    negative_fraction = float((disparity < 0).sum() / max(int(np.isfinite(disparity).sum()), 1))
    score = score_depth_order(views, positions, disparity)
    is_inverted = score < -_MIN_VOTE_COUNT
    if len(views) == 2 and negative_fraction > 1 - _MAX_NEGATIVE_FRACTION:
        # In a pair, the network guesses every occluded pixel from the stated order, so both orders are compared.
        is_inverted = score_depth_order(views, -positions, estimate_reversed()) > 2 * max(score, _MIN_VOTE_COUNT)
    if is_inverted:
        raise InputError(
            f"Occlusions show that the order of the views is reversed: {GRID_CONVENTION}. Rename them. {_OVERRIDE}"
        )
    if negative_fraction > _MAX_NEGATIVE_FRACTION and (len(views) == 2 or score < _MIN_VOTE_COUNT):
        _LOGGER.warning(
            "Disparity is negative on %.0f%% of the image. Unless the views converge in front of the scene, their "
            "order is reversed and so is the depth: %s.",
            100 * negative_fraction,
            GRID_CONVENTION,
        )
