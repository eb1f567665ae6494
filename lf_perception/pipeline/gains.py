"""Evening out the cameras' exposure and white balance, so that views do not flicker between them."""

import numpy as np
from numpy.typing import NDArray

from lf_perception.pipeline.frame import Views

_SAMPLES_PER_SIDE = 40
_LEAST_SAMPLES = 20
_DEADBAND = 0.03
"""Smaller differences are as likely to be gloss or vignetting, which belong to the light field."""


def camera_gains(
    views: Views,
    positions: NDArray[np.float64],
    camera: int,
    disparities: NDArray[np.float32],
    confidences: NDArray[np.float32],
) -> NDArray[np.float32]:
    """Factors (K, 3) that bring all cameras to their median, from points that ``camera`` is sure of."""
    height, width = views[camera].shape[:2]
    rows, columns = np.mgrid[0 : height : height // _SAMPLES_PER_SIDE + 1, 0 : width : width // _SAMPLES_PER_SIDE + 1]
    sure = confidences[rows, columns] > 0.5
    rows, columns = rows[sure], columns[sure]
    disparity = np.nan_to_num(disparities[rows, columns])
    own = views[camera][rows, columns]
    logs = np.zeros((len(positions), 3))
    for other in views:
        arm = positions[other] - positions[camera]
        x, y = np.rint([columns, rows] - arm[:, None] * disparity).astype(int)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        pairs = np.stack([own[inside], views[other][y[inside], x[inside]]]).astype(np.float32)
        for channel in range(3):
            exposed = pairs[:, ((pairs[..., channel] > 15) & (pairs[..., channel] < 250)).all(0), channel]
            if exposed.shape[1] >= _LEAST_SAMPLES:
                logs[other, channel] = np.median(np.log(exposed[0] / exposed[1]))
    logs -= np.median(logs[list(views)], axis=0)
    return np.asarray(np.exp(logs * (np.abs(logs) / _DEADBAND - 1).clip(0, 1)), np.float32)
