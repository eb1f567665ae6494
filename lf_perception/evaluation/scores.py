"""The field's usual measures. docs/performance.md gives each protocol."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.clouds import MIN_CONFIDENCE
from lf_perception.pipeline.array import Result
from lf_perception.pipeline.validity import select_valid

_LUMA = np.array([65.481, 128.553, 24.966]) / 255**2
VIEW_BORDER_PX = 22
_PERFECT_DB = 100


def view_scores(
    view: NDArray[np.uint8],
    truth: NDArray[np.uint8],
    seen: NDArray[np.bool_] | None = None,
    border_px: int = VIEW_BORDER_PX,
) -> dict[str, float]:
    """PSNR and SSIM of one view's luma, inside the border and where ``seen``. SSIM is as Wang et al. define it."""
    a, b = (
        np.asarray(cv2.transform(image.astype(np.float32), _LUMA[None]), np.float32) + np.float32(16 / 255)
        for image in (view, truth)
    )
    mean_a, mean_b, squares, product = (cv2.GaussianBlur(part, (11, 11), 1.5) for part in (a, b, a * a + b * b, a * b))
    joint, apart = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    ssim = (2 * joint + 0.01**2) * (2 * (product - joint) + 0.03**2) / ((apart + 0.01**2) * (squares - apart + 0.03**2))
    border_px *= min(a.shape) > 2 * border_px  # A tiny view is scored whole.
    inner = (slice(border_px, -border_px or None),) * 2
    counted = None if seen is None else seen[inner].astype(np.uint8)
    error = cv2.transform(view[inner].astype(np.float32) - truth[inner], _LUMA[None])
    squared = max(cv2.mean(error**2, counted)[0], 10 ** (-_PERFECT_DB / 10))
    return {"psnr": float(-10 * np.log10(squared)), "ssim": cv2.mean(ssim[inner], counted)[0]}


def psnr_y(views: NDArray[np.uint8], truth: NDArray[np.uint8], border_px: int = VIEW_BORDER_PX) -> float:
    """The mean PSNR of views (T, H, W, 3), in dB."""
    return float(
        np.mean([view_scores(view, true, None, border_px)["psnr"] for view, true in zip(views, truth, strict=True)])
    )


def get_valid_mask(result: Result, min_confidence: float = MIN_CONFIDENCE) -> NDArray[np.bool_]:
    """Return (H, W): the pixels to which a node with this ``min_confidence`` would give a distance."""
    return select_valid(result.valid_probability, min_confidence)


def bad_percent(disparity: NDArray[np.float32], truth: NDArray[np.float32], limit_px: float = 1.0) -> float:
    """The share of pixels with known ``truth`` that are further off than the limit, or have no estimate."""
    return float(100 * np.mean(~(np.abs(disparity - truth)[~np.isnan(truth)] <= limit_px)))
