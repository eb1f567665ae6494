"""One frame as the report's pictures, each a data URI."""

import base64
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.imaging.pictures import mosaic

Image = NDArray[np.uint8]
FULL_ERROR = 0.1
"""The relative error at which the picture of it is white."""
_WIDTH_PX, _FIELD_WIDTH_PX, _SLICE_HEIGHT_PX = 480, 360, 70


def _shrunk(image: Image, width_px: int) -> Image:
    scale = min(1.0, width_px / image.shape[1])
    size = round(image.shape[1] * scale), max(round(image.shape[0] * scale), 1)
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)


def _uri(image: Image) -> str:
    encoded = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 88))[1]
    return "data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode()


def error_picture(error: NDArray[np.floating]) -> Image:
    """From black through red to white at ``FULL_ERROR``. Blue is where there is nothing to compare."""
    level = np.nan_to_num(np.abs(error) * (255 / FULL_ERROR), posinf=255).clip(0, 255).astype(np.uint8)
    picture = np.array(cv2.applyColorMap(level, cv2.COLORMAP_HOT)[..., ::-1], np.uint8)
    picture[np.isnan(error)] = 40, 60, 110
    return picture


def encode_pictures(pictures: dict[str, Image]) -> dict[str, str]:
    """Return each picture as a data URI, at the report's width."""
    return {name: _uri(_shrunk(picture, _WIDTH_PX)) for name, picture in pictures.items()}


def exhibit(caption: str, pictures: dict[str, Image], line: Image, vertical: bool) -> dict[str, Any]:
    """``line`` (N, H, W, 3) holds views along one axis, of which epipolar slices are drawn."""
    line = line.swapaxes(1, 2) if vertical else line
    slices = [
        cv2.resize(line[:, line.shape[1] * quarter // 4], (line.shape[2], _SLICE_HEIGHT_PX)) for quarter in (1, 2, 3)
    ]
    framed = np.pad(np.array(slices, np.uint8), ((0, 0), (3, 3), (0, 0), (0, 0))).reshape(-1, line.shape[2], 3)
    return {"caption": caption, "pictures": encode_pictures(pictures | {"epipolar slices": framed})}


def light_field(
    views: Image, columns: int, positions: NDArray[np.float64], limits: tuple[float, float]
) -> dict[str, Any]:
    """What the report's viewer needs. ``limits`` are the disparities to focus between, per unit of ``positions``."""
    small = np.array([_shrunk(view, _FIELD_WIDTH_PX) for view in views])
    offsets = (positions - positions.mean(0)) * (small.shape[2] / views.shape[2])
    layout = {"columns": columns, "rows": len(views) // columns, "offsets": offsets.tolist(), "limits": list(limits)}
    return {"mosaic": _uri(mosaic(small, columns)), "layout": layout}
