"""Metric depth from inverse depth, and point clouds from depth."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.camera import Pinhole

MIN_CONFIDENCE = 0.75
"""The default threshold below which depth is unknown. docs/performance.md shows what it passes."""
POINT = np.dtype([("xyz", "<f4", 3), ("bgra", "u1", 4)])
"""A point as PCL and RViz pack it."""
POINT_FIELDS = [
    {"name": name, "offset": 4 * i, "datatype": 7, "count": 1} for i, name in enumerate(("x", "y", "z", "rgb"))
]
"""The same as a PointCloud2 describes it. Type 7 is FLOAT32."""
_FLYING_STEP = 0.03


def depth_from_inverse(
    inverse: NDArray[np.float32], known: NDArray[np.bool_], range_m: tuple[float, float]
) -> NDArray[np.float32]:
    """Metres as in REP 117: NaN where not ``known``, -Inf too near and +Inf too far."""
    with np.errstate(divide="ignore", over="ignore"):
        depth_m = np.reciprocal(inverse)
    depth_m[inverse > 1 / range_m[0]] = -np.inf
    depth_m[inverse <= 1 / range_m[1]] = np.inf
    depth_m[~known] = np.nan
    return depth_m


def millimetres(depth_m: NDArray[np.float32]) -> NDArray[np.uint16]:
    """As in REP 118: 0 wherever the depth is not a number that fits."""
    return np.where((depth_m > 0) & (depth_m < 65.535), np.rint(depth_m * 1000), 0).astype(np.uint16)


def cloud_fields(points: NDArray[np.void]) -> dict[str, int]:
    """The layout of a PointCloud2 of ``POINT`` records."""
    steps = {"point_step": POINT.itemsize, "row_step": points.nbytes}
    return {"height": 1, "width": len(points), "is_bigendian": False, "is_dense": True, **steps}


def cloud_from_depth(
    depth_m: NDArray[np.float32], colour: NDArray[np.uint8], pinhole: Pinhole, stride: int = 1
) -> NDArray[np.void]:
    """``POINT`` records of every ``stride``-th pixel with finite depth.

    A pixel with a step in depth on both sides hangs between two surfaces, and is left out. So is
    one beside a step whose other side is unknown.
    """
    padded = np.asarray(cv2.copyMakeBorder(depth_m, 1, 1, 1, 1, cv2.BORDER_REPLICATE), np.float32)
    height, width = depth_m.shape
    centre = depth_m[::stride, ::stride]

    def joined(row: int, column: int) -> NDArray[np.bool_]:
        with np.errstate(invalid="ignore"):
            return (
                np.abs(padded[row : row + height : stride, column : column + width : stride] - centre)
                < _FLYING_STEP * centre
            )

    rows, columns = np.nonzero((joined(1, 0) | joined(1, 2)) & (joined(0, 1) | joined(2, 1)))
    z, rows, columns = centre[rows, columns], rows * stride, columns * stride
    points = np.empty(len(z), POINT)
    points["xyz"] = np.stack([(columns - pinhole.cx) / pinhole.fx * z, (rows - pinhole.cy) / pinhole.fy * z, z], 1)
    points["bgra"][:, :3], points["bgra"][:, 3] = colour[rows, columns, ::-1], 255
    return points
