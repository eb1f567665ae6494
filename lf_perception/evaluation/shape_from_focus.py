"""The classical peer for focal stacks: the sum-modified Laplacian of Nayar and Nakagawa (1994)."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

_SECOND = np.array([[-1, 2, -1]], np.float32)


def _log_sharpness(plane: NDArray[np.uint8], window_px: int) -> NDArray[np.float32]:
    grey = cv2.cvtColor(plane.astype(np.float32), cv2.COLOR_RGB2GRAY)
    modified = np.abs(cv2.filter2D(grey, -1, _SECOND)) + np.abs(cv2.filter2D(grey, -1, _SECOND.T))
    return np.log(np.maximum(cv2.blur(modified, (window_px, window_px)), 1e-3), dtype=np.float32)


def sum_modified_laplacian(planes: NDArray[np.uint8], focus: ArrayLike, window_px: int = 9) -> NDArray[np.float32]:
    """Disparity (H, W) from RGB ``planes``: the peak of a Gaussian through the sharpest and its two neighbours.

    Where the sharpest is the first or the last, there is no peak to fit, and it is that plane's focus.
    """
    order = np.argsort(np.asarray(focus))
    places = np.asarray(focus, np.float32)[order]
    sharpness = np.stack([_log_sharpness(plane, window_px) for plane in planes[order]])
    best = sharpness.argmax(0)
    around = (best + np.array([-1, 0, 1])[:, None, None]).clip(0, len(places) - 1)
    (left, middle, right), (before, peak, after) = places[around], np.take_along_axis(sharpness, around, 0)
    rise, fall = (peak - before) * (right - middle), (peak - after) * (middle - left)
    shift = (rise * (right - middle) - fall * (middle - left)) / np.maximum(2 * (rise + fall), 1e-12)
    return np.asarray(middle + shift, np.float32)
