"""Focal stacks by shift-and-add. Every ray is a real one, so a plane sees round the edge of a blurred occluder."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.imaging.light_field import LightField

Image = NDArray[np.float32]
_TAPS = np.arange(-2, 4)
_CELL_BLURS_PX = (1.0, 1.6, 2.5, 4.0, 6.5, 10.0, 16.0)


def _moved(image: Image, pixels: NDArray[np.int64]) -> Image:
    """``image`` moved right and down by whole pixels, repeating its edge."""
    height, width = image.shape[:2]
    right, down = pixels.clip((1 - width, 1 - height), (width - 1, height - 1)).tolist()
    kept = image[max(-down, 0) : height - max(down, 0), max(-right, 0) : width - max(right, 0)]
    borders = max(down, 0), max(-down, 0), max(right, 0), max(-right, 0)
    return np.asarray(cv2.copyMakeBorder(kept, *borders, cv2.BORDER_REPLICATE))


def _shifted(image: Image, shift: NDArray[np.float64]) -> Image:
    """``image`` moved by any amount. Lanczos taps add no blur that could be taken for defocus."""
    whole = np.ceil(shift - 1e-6)
    if np.abs(whole - shift).max() > 1e-6:
        distance = _TAPS - (whole - shift)[:, None]
        across, down = (taps / taps.sum() for taps in np.sinc(distance) * np.sinc(distance / 3))
        image = np.asarray(cv2.sepFilter2D(image, -1, across, down, anchor=(2, 2), borderType=cv2.BORDER_REPLICATE))
    return _moved(image, whole.astype(np.int64))


def _spread(image: Image, width_px: Image) -> Image:
    """Blur each pixel over a square of its own width, less the pixel's own extent."""
    level = np.interp(width_px, _CELL_BLURS_PX, range(len(_CELL_BLURS_PX))).astype(np.float32)[..., None]
    total = image * (1 - level).clip(0)
    for index in range(1, int(np.ceil(level.max())) + 1):
        reach = int(_CELL_BLURS_PX[index] / 2 + 0.5)
        taps = (_CELL_BLURS_PX[index] / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1))).clip(0, 1)
        blurred = cv2.sepFilter2D(image, -1, taps / taps.sum(), taps / taps.sum())
        total += blurred * (1 - np.abs(level - index)).clip(0)
    return total


def shift_and_add(
    field: LightField,
    focus: Sequence[float],
    shares: NDArray[np.float64] | None = None,
    cell: float = 0.0,
    gamma: float = 1.0,
) -> NDArray[np.uint8]:
    """The planes (N, H, W, 3) of a lens centred on position (0, 0), each focused at one disparity.

    Args:
        field: The views through the aperture.
        focus: Each plane's disparity.
        shares: Each view's share of the light, or None for equal shares.
        cell: The width of aperture that each view stands for. It fills the gaps between the views' ghosts,
            which needs true disparity. The sharpest surface that any of a pixel's rays meets limits it.
        gamma: Light is the pixel value to this power.
    """
    shares = np.full(len(field.views), 1 / len(field.views)) if shares is None else shares
    curve = (np.linspace(0, 1, 256) ** gamma).astype(np.float32)
    totals = np.zeros((len(focus), *field.views.shape[1:]), np.float32)
    defocus = np.full(totals.shape[:3], np.inf, np.float32)
    for index, (view, position, share) in enumerate(zip(field.views, field.positions, shares, strict=True)):
        light = np.asarray(cv2.LUT(view, curve * np.float32(share)), np.float32)
        for total, least, disparity in zip(totals, defocus, focus, strict=True):
            total += _shifted(light, position * disparity)
            if cell and field.disparity is not None:
                seen = _moved(field.disparity[index], np.rint(position * disparity).astype(np.int64))
                np.minimum(least, np.abs(seen - np.float32(disparity)), out=least)
    if cell:
        totals = np.stack([_spread(total, least * cell) for total, least in zip(totals, defocus, strict=True)])
    return np.asarray(np.rint(totals.clip(0, 1) ** (1 / gamma) * 255), np.uint8)
