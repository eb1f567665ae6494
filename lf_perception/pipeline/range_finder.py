"""A disparity range for views that come without one."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.pipeline.array import ArrayReconstructor

_SIDE_PX = 320
_MARGIN_PX = 4.0


def find_range(views: NDArray[np.uint8], positions: NDArray[np.float64], backend: str) -> tuple[float, float]:
    """What small copies show for sure when searched a quarter of their width either way, and a margin."""
    baseline = float(np.ptp(positions, axis=0).max())
    if not baseline:
        return -1.0, 1.0
    scale = min(1.0, _SIDE_PX / max(views.shape[1:3]))
    small = np.array([cv2.resize(view, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for view in views])
    limit = max(small.shape[1:3]) / 4 / baseline
    result = ArrayReconstructor(positions, (small.shape[2], small.shape[1]), (-limit, limit), backend=backend)(small)
    sure = result.disparity[result.confidence > 0.7]
    if len(sure) < 0.05 * result.disparity.size:
        raise InputError(
            "Too little of these views matches to find their disparity range. Check that they are rectified, and "
            "that near things move left as the column rises and up as the row rises. Or give --range."
        )
    low, high = np.quantile(sure, (0.001, 0.999))
    margin = _MARGIN_PX / baseline + 0.15 * (high - low)
    return float(low - margin) / scale, float(high + margin) / scale
