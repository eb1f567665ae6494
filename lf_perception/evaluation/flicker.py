"""How much depth changes between two frames in which nothing has moved."""

import cv2
import numpy as np
from numpy.typing import NDArray

_CELL_PX = 8
_STILL_LEVELS = 3.0
"""Averaging a cell leaves less noise than this. A frame is still if hardly any cell changes by more."""
_MOVING_SHARE = 0.002


def depth_change(before_m: NDArray[np.float32], now_m: NDArray[np.float32]) -> dict[str, float]:
    """The mean relative change, and the share of pixels that gained or lost their depth."""
    now, then = np.isfinite(now_m), np.isfinite(before_m)
    both, toggled = now & then, {"toggled": float(np.mean(now != then))}
    return toggled | ({"flicker": float(np.abs(now_m[both] / before_m[both] - 1).mean())} if both.any() else {})


class Flicker:
    """Compares each frame with the one before."""

    def __init__(self) -> None:
        self._before: tuple[NDArray[np.float32], NDArray[np.float32]] | None = None

    def measure(self, view: NDArray[np.uint8], depth_m: NDArray[np.float32]) -> dict[str, float]:
        """The ``depth_change``, or nothing unless the picture is still."""
        size = max(view.shape[1] // _CELL_PX, 1), max(view.shape[0] // _CELL_PX, 1)
        cells = cv2.resize(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA).astype(
            np.float32
        )
        before, self._before = self._before, (cells, depth_m)
        if before is None or before[1].shape != depth_m.shape:
            return {}
        if np.mean(np.abs(cells - before[0]) > _STILL_LEVELS) > _MOVING_SHARE:
            return {}
        return depth_change(before[1], depth_m)
