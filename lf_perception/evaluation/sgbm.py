"""The peer for depth: OpenCV's StereoSGBM, which stereo_image_proc runs."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray


def matcher(range_px: int, mode: int = cv2.STEREO_SGBM_MODE_SGBM) -> cv2.StereoSGBM:
    """With the settings of docs/performance.md."""
    return cv2.StereoSGBM.create(
        0, range_px, 5, 200, 800, uniquenessRatio=5, speckleWindowSize=100, speckleRange=2, mode=mode
    )


def compute_disparity(
    left: NDArray[np.uint8], right: NDArray[np.uint8], range_px: float, padded: bool = True
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Return the dense disparity (H, W) of the left RGB image, and the mask of pixels that SGBM matched.

    Each hole is filled from the last match to its left. SGBM skips as many columns on the left as its range, so
    ``padded`` extends both images by that width first.
    """
    range_px = math.ceil(range_px / 16) * 16
    padding_px = range_px * padded
    left_grey, right_grey = (
        cv2.copyMakeBorder(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 0, 0, padding_px, 0, cv2.BORDER_REPLICATE)
        for image in (left, right)
    )
    fixed_point = matcher(range_px).compute(left_grey, right_grey)[:, padding_px:]
    valid = fixed_point >= 0
    source_columns = np.maximum.accumulate(np.where(valid, np.arange(valid.shape[1]), 0), axis=1)
    return np.asarray(np.take_along_axis(fixed_point, source_columns, 1) / 16, np.float32), valid
