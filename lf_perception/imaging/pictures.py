"""Pictures for people: coloured depth, mosaics of views, and synthetic focus."""

import cv2
import numpy as np
from numpy.typing import NDArray


def colour_disparity(disparity: NDArray[np.float32], low: float, high: float) -> NDArray[np.uint8]:
    """RGB from blue at ``low`` (far) to red at ``high`` (near). NaN is black."""
    level = np.nan_to_num(((disparity - low) * (254 / (high - low))).clip(0, 254) + 1.5).astype(np.uint8)
    palette = cv2.applyColorMap(np.linspace(12, 250, 256).astype(np.uint8)[:, None], cv2.COLORMAP_TURBO)[
        ..., ::-1
    ].copy()
    palette[0] = 0
    return np.asarray(cv2.applyColorMap(level, palette), np.uint8)


def mosaic(views: NDArray[np.uint8], columns: int) -> NDArray[np.uint8]:
    """Row-major ``views`` (T, H, W, 3) as one image."""
    _, height, width, _ = views.shape
    return views.reshape(-1, columns, height, width, 3).swapaxes(1, 2).reshape(-1, columns * width, 3)


def refocus(views: NDArray[np.uint8], offsets: NDArray[np.float64], disparity: float) -> NDArray[np.uint8]:
    """What a lens as wide as the views' ``offsets`` (T, 2) would see, focused at ``disparity``."""
    _, height, width, _ = views.shape
    total = np.zeros(views.shape[1:], np.float32)
    for view, (right, down) in zip(views, offsets * disparity, strict=True):
        # The patch is bilinear, and repeats the edge wherever it leaves the view.
        centre = np.clip(((width - 1) / 2 - right, (height - 1) / 2 - down), 0, (width - 1, height - 1))
        cv2.accumulate(cv2.getRectSubPix(view, (width, height), centre.tolist()), total)
    return np.asarray(cv2.convertScaleAbs(total, alpha=1 / len(views)), np.uint8)
