"""Motion between two consecutive thumbnails of one camera: a global homography, and the residual flow."""

import cv2
import numpy as np
from numpy.typing import NDArray

Thumbnail = NDArray[np.float32]
"""(h, w) luma, normalized to a mean of 100."""
Homography = NDArray[np.float64]
SATURATED_FLOW_PX = 0.8
"""``compute_residual_flow`` underestimates flow above this many thumbnail pixels."""
_GRID_SHAPE = (5, 7)
_MIN_INLIER_COUNT = 8
_INLIER_THRESHOLD_PX = 0.15
_LOCAL_WINDOW, _CONTEXT_WINDOW = (5, 5), (21, 21)
_NOISE_VARIANCE_RANGE = (0.05, 3.0)
_GRADIENT_PRIOR = 1.0
"""Squared gradient, in grey levels per pixel, below which a pixel takes the flow of its context window."""


def normalize_thumbnail(luma: NDArray[np.uint8]) -> Thumbnail:
    """Smooth ``luma`` and remove its gain, so that an exposure change is not measured as motion."""
    kernel = np.array([1, 2, 1], np.float32) / 4
    return np.asarray(cv2.sepFilter2D(luma, cv2.CV_32F, kernel, kernel * np.float32(100 / (cv2.mean(luma)[0] + 1))))


def estimate_homography(current: Thumbnail, previous: Thumbnail) -> Homography | None:
    """Return the dominant motion from ``current`` pixels to ``previous`` pixels, or None if tracking fails."""
    (height, width), (row_count, column_count) = current.shape, _GRID_SHAPE
    cells = np.mgrid[:column_count, :row_count].reshape(2, -1).T + 0.5
    points = (cells * (width / column_count, height / row_count)).astype(np.float32)
    first, second = cv2.convertScaleAbs(current), cv2.convertScaleAbs(previous)
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02
    tracked, status, _ = cv2.calcOpticalFlowPyrLK(
        first, second, points, None, winSize=(12, 12), maxLevel=3, criteria=criteria
    )
    found = status.ravel() == 1
    if found.sum() < _MIN_INLIER_COUNT:
        return None
    homography, inliers = cv2.findHomography(
        points[found], tracked[found], cv2.RANSAC, _INLIER_THRESHOLD_PX, maxIters=40
    )
    if homography is None or inliers.sum() < _MIN_INLIER_COUNT or not 0.5 < np.linalg.det(homography) < 2:
        return None
    return np.asarray(homography / np.cbrt(np.linalg.det(homography)))


def scale_homography(homography: Homography, exponent: float) -> Homography:
    """Return ``homography ** exponent`` by the binomial series, for a homography near the identity."""
    step = homography - np.eye(3)
    return np.eye(3) + exponent * step + exponent * (exponent - 1) / 2 * step @ step


def compute_residual_flow(current: Thumbnail, previous: Thumbnail, homography: Homography) -> NDArray[np.float32]:
    """Return the magnitude (h, w), in thumbnail pixels, of the flow that ``homography`` does not explain.

    For isotropic texture, ``mean(I_t ** 2) = |flow| ** 2 * mean(|grad I| ** 2) / 2 + noise variance``.
    """
    size, flags = current.shape[::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    # Pixels that have just entered the field of view keep the value of ``current``, and so carry no evidence.
    inner, to_inner = previous[1:-1, 1:-1], np.array([[1, 0, -1], [0, 1, -1], [0, 0, 1.0]])
    warped = cv2.warpPerspective(inner, to_inner @ homography, size, None, flags, cv2.BORDER_CONSTANT, np.nan)
    np.copyto(warped, current, where=np.isnan(warped))
    total, difference = current + warped, current - warped
    difference[[0, -1]] = difference[:, [0, -1]] = 0
    difference -= cv2.blur(difference, _CONTEXT_WINDOW)  # A change of illumination is no motion.
    dx, dy = (cv2.Sobel(total, -1, order, 1 - order, ksize=1, scale=0.25) for order in (1, 0))
    temporal, spatial = cv2.blur(difference * difference, _LOCAL_WINDOW), cv2.blur(dx * dx + dy * dy, _LOCAL_WINDOW)
    samples = temporal[4:-4:4, 4:-4:4].ravel()
    noise_variance = np.clip(4 * np.partition(samples, len(samples) // 5)[len(samples) // 5], *_NOISE_VARIANCE_RANGE)
    temporal = np.maximum(temporal - np.float32(noise_variance), 0)
    context = cv2.blur(temporal, _CONTEXT_WINDOW) / (cv2.blur(spatial, _CONTEXT_WINDOW) + _GRADIENT_PRIOR)
    squared_flow = 2 * (temporal + _GRADIENT_PRIOR * context) / (spatial + _GRADIENT_PRIOR)
    return np.asarray(np.sqrt(cv2.dilate(np.maximum(squared_flow, 0), np.ones((3, 3), np.uint8))))
