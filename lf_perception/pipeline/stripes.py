"""Thin plain stripes along a baseline, such as a bar or a cable, that the network has read as their background.

Along its own direction such a stripe matches at every disparity, so an obstacle and a painted line look the same.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_BIN_PX = 8
"""Pixels along the stripe are averaged in groups of this many."""
_WINDOW_BINS, _MAX_GAP_BINS = 5, 15
_MAX_THICKNESS_PX, _MARGIN_PX = 15, 1
_MIN_CONTRAST_LEVELS, _PEAK_CONTRAST_LEVELS = 8, 38
"""A stripe has the first throughout, and the second somewhere within ``_MAX_GAP_BINS``."""
_NOISE_LEVELS, _TEXTURE_PER_CONTRAST = 1.2, 0.03
_MIN_RIM_DROP_PX = 4.0
"""Over half a stripe's greatest thickness. A floor falls by less."""
_MIN_RELIEF_PX, _MAX_VARIATION = 1.5, 0.25
"""A stripe that stands this far before both sides, and varies by at most this fraction of that, has been measured."""


def _apply_morphology(image: NDArray[Any], operation: int, width: int, height: int) -> NDArray[Any]:
    return cv2.morphologyEx(image, operation, np.ones((height, width), np.uint8))


def _find_horizontal_stripes(binned_luma: NDArray[Any]) -> NDArray[Any]:
    """Return 1 on ridges and valleys that are uniform along x for at least two windows."""
    window = _WINDOW_BINS, 1
    mean = cv2.blur(binned_luma, window)
    steps = cv2.absdiff(binned_luma, np.roll(binned_luma, 1, 1))
    texture_sum = cv2.boxFilter(steps, -1, window, normalize=False)
    contrast = np.maximum(
        *(_apply_morphology(mean, hat, 1, _MAX_THICKNESS_PX + 2) for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
    )
    is_plain = texture_sum < cv2.convertScaleAbs(
        contrast, None, _TEXTURE_PER_CONTRAST * _WINDOW_BINS, _NOISE_LEVELS * _WINDOW_BINS
    )
    peak_contrast = _apply_morphology(contrast * is_plain, cv2.MORPH_DILATE, 2 * _MAX_GAP_BINS + 1, 1)
    is_stripe = is_plain & (contrast > _MIN_CONTRAST_LEVELS) & (peak_contrast > _PEAK_CONTRAST_LEVELS)
    stripes = _apply_morphology(is_stripe.view(np.uint8), cv2.MORPH_OPEN, *window)
    stripes = _apply_morphology(stripes, cv2.MORPH_CLOSE, _MAX_GAP_BINS, 1)
    return _apply_morphology(stripes, cv2.MORPH_DILATE, _WINDOW_BINS, 2 * _MARGIN_PX + 1)


def _find_measured_pixels(parallax_px: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return where a horizontal stripe stands out from both sides, or is the rim of a larger object."""
    background_px = _apply_morphology(parallax_px, cv2.MORPH_OPEN, 1, _MAX_THICKNESS_PX + 2)
    relief_px = parallax_px - background_px
    variation_px = _apply_morphology(parallax_px, cv2.MORPH_GRADIENT, 2 * _WINDOW_BINS + 1, 1)
    drop_px = background_px - _apply_morphology(background_px, cv2.MORPH_ERODE, 1, _MAX_THICKNESS_PX + 2)
    return ((relief_px >= _MIN_RELIEF_PX) & (variation_px <= _MAX_VARIATION * relief_px)) | (drop_px > _MIN_RIM_DROP_PX)


def find_unmeasured_stripes(
    image: NDArray[np.uint8], disparity: NDArray[np.float32], offsets: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Return (H, W): the stripes along x or y that may be obstacles, but have their background's disparity.

    Args:
        image: The reference camera's, (H, W, 3).
        disparity: (H, W), in pixels per unit of position.
        offsets: (P, 2), the other cameras' positions from the reference.
    """
    luma, unmeasured = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.zeros(disparity.shape, bool)
    if min(luma.shape) < _BIN_PX * _WINDOW_BINS:
        return unmeasured
    lengths = np.abs(offsets)
    for axis in (0, 1):
        if not (lengths[:, 1 - axis] < 0.25 * lengths[:, axis]).any():
            continue
        along_x, along_x_disparity, output = (each.T if axis else each for each in (luma, disparity, unmeasured))
        height, width = along_x.shape
        binned = cv2.resize(
            cv2.transpose(luma) if axis else luma, (width // _BIN_PX, height), interpolation=cv2.INTER_AREA
        )
        if (stripes := _find_horizontal_stripes(binned)).any():
            binned_disparity = along_x_disparity[:, _BIN_PX // 2 :: _BIN_PX][:, : binned.shape[1]]
            stripes &= ~_find_measured_pixels(binned_disparity * np.float32(lengths.max()))
            rows = np.flatnonzero(stripes.any(1))
            output[rows] |= stripes[rows].view(bool)[:, np.minimum(np.arange(width) // _BIN_PX, binned.shape[1] - 1)]
    return unmeasured
