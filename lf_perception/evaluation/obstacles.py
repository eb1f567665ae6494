"""Missed and phantom obstacles: a 2-D costmap of the estimated depth against one of the ground truth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.evaluation.floor_plane import estimate_floor_pose, make_floor_pose
from lf_perception.evaluation.request import Request
from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.clouds import cloud_from_depth

Mask = NDArray[np.bool_]
_CLOUD_STRIDE, _GROUND_TRUTH_STRIDE = 4, 3
_MIN_GROUND_TRUTH_POINTS = 3
"""For a cell to be an obstacle, so that a reference sensor's speckle is none. One estimated point marks a cell."""
_RELATIVE_TOLERANCE, _MIN_TOLERANCE_CELLS = 0.1, 1.5
_HEIGHT_MARGIN_M = 0.05
"""Ground truth this near to a height limit may be marked, and need not be."""
_RATIOS = {
    "missed": ("missed_obstacles", "frames"),
    "phantom": ("phantom_obstacles", "frames"),
    "missed_frames": ("missed_frames", "frames"),
    "phantom_frames": ("phantom_frames", "frames"),
    "missed_cells": ("missed_cells", "obstacle_cells"),
    "cleared_cells": ("cleared_cells", "obstacle_cells"),
    "phantom_cells": ("phantom_cells", "marked_cells"),
    "floor_frames": ("floor_frames", "frames"),
}
"""The numerator and the denominator of each metric, as keys of ``CostmapComparison.count_errors``."""
OBSTACLE_METRICS = tuple(_RATIOS)


def _count_regions(cells: Mask, in_band: Mask) -> int:
    return len(np.unique(cv2.connectedComponents(cells.astype(np.uint8))[1][cells & in_band]))


@dataclass(frozen=True)
class CostmapComparison:
    """One frame's masks over the floor. Rows run forward and columns to the right, with the camera at the centre."""

    distance_m: NDArray[np.float64]
    obstacle: Mask
    missed: Mask
    cleared: Mask
    marked: Mask
    phantom: Mask
    has_floor: bool

    def count_errors(self, near_m: float = 0, far_m: float = math.inf) -> dict[str, int]:
        """Return counts that add up over frames, for the cells from ``near_m`` to ``far_m``."""
        in_band = (self.distance_m >= near_m) & (self.distance_m <= far_m)
        counts = {"frames": 1, "floor_frames": int(self.has_floor)}
        for name in ("obstacle", "missed", "cleared", "marked", "phantom"):
            counts[f"{name}_cells"] = int(np.count_nonzero(getattr(self, name) & in_band))
        for name, cells in {"missed": self.missed, "phantom": self.phantom}.items():
            region_count = _count_regions(cells, in_band)
            counts |= {f"{name}_obstacles": region_count, f"{name}_frames": min(region_count, 1)}
        return counts

    def draw_picture(self) -> NDArray[np.uint8]:
        """Return an RGB top view of the cells ahead, with the camera at the bottom centre."""
        picture = np.full((*self.obstacle.shape, 3), 30, np.uint8)
        picture[self.obstacle], picture[self.missed] = (190, 190, 190), (240, 170, 0)
        picture[self.cleared], picture[self.phantom] = (230, 30, 30), (60, 160, 255)
        scale = math.ceil(400 / len(picture))
        return picture[: len(picture) // 2 - 1 : -1].repeat(scale, 0).repeat(scale, 1)


def summarize_obstacles(counts: Mapping[str, int]) -> dict[str, Any]:
    """Return the metrics of summed ``count_errors``. With no obstacle cell, the fraction that is missed is None."""
    ratios = {name: counts[part] / counts[total] if counts[total] else None for name, (part, total) in _RATIOS.items()}
    return ratios | {"phantom_cells": ratios["phantom_cells"] or 0.0, "counts": dict(counts)}


class CostmapComparator:
    """Compares the frames of one bag in order. A frame that shows no floor uses the last floor that was found."""

    def __init__(self, request: Request) -> None:
        self._range_m, self._cell_m = request.obstacle_range, request.cell_size
        self._heights_m = request.obstacle_height
        self._radius_cells = math.ceil(self._range_m * (1 + _RELATIVE_TOLERANCE) / self._cell_m + _MIN_TOLERANCE_CELLS)
        centres_m = (np.arange(-self._radius_cells, self._radius_cells) + 0.5) * self._cell_m
        self._distance_m = np.hypot(centres_m, centres_m[:, None])
        self._tolerance_cells = np.maximum(_RELATIVE_TOLERANCE * self._distance_m / self._cell_m, _MIN_TOLERANCE_CELLS)
        self._floor_from_camera: NDArray[np.float64] | None = None

    def _count_points(self, points_m: NDArray[np.float32], height_margin_m: float = 0) -> NDArray[np.int64]:
        """Return each cell's number of ``points_m`` (N, 3) within the obstacle heights, widened by the margin."""
        pose = self._floor_from_camera
        if pose is None:
            pose, (low_m, high_m) = make_floor_pose(np.array([0.0, -1, 0]), 0), (-math.inf, math.inf)
        else:
            low_m, high_m = self._heights_m
        transform = pose.astype(np.float32)
        right_m, forward_m, height_m = transform[:3, :3] @ points_m.T + transform[:3, 3:]
        columns, rows = (np.floor(axis_m / self._cell_m) + self._radius_cells for axis_m in (right_m, forward_m))
        side = 2 * self._radius_cells
        selected = (height_m >= low_m - height_margin_m) & (height_m <= high_m + height_margin_m)
        selected &= (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < side)
        return np.bincount((rows * side + columns)[selected].astype(int), minlength=side**2).reshape(side, side)

    def _is_far_from(self, cells: Mask) -> Mask:
        distance_cells = cv2.distanceTransform((~cells).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return distance_cells > self._tolerance_cells if cells.any() else ~cells

    def compare_frame(
        self,
        depth_m: NDArray[np.float32],
        ground_truth_m: NDArray[np.float32],
        pinhole: Pinhole,
        depth_range_m: tuple[float, float],
    ) -> CostmapComparison:
        """Compare the published ``depth_m`` (H, W) with ``ground_truth_m``, which is NaN or 0 where it is unknown."""
        near_m, far_m = depth_range_m
        # The marking cloud puts whatever is too near at the start of depth_range.
        depth_m = np.maximum(depth_m, np.float32(near_m))
        ground_truth_m = np.where(
            ground_truth_m == 0, np.float32("nan"), np.maximum(ground_truth_m, np.float32(near_m))
        )
        colour = np.zeros((*depth_m.shape, 3), np.uint8)
        points_m = cloud_from_depth(depth_m, colour, pinhole, _CLOUD_STRIDE)["xyz"]
        true_points_m = cloud_from_depth(ground_truth_m, colour, pinhole, _GROUND_TRUTH_STRIDE)["xyz"].copy()
        unclamped_m = true_points_m.compress(true_points_m[:, 2] > np.float32(near_m), 0)
        if (floor_from_camera := estimate_floor_pose(unclamped_m)) is not None:
            self._floor_from_camera = floor_from_camera

        def sample_map(values: NDArray[np.float32], points: NDArray[np.float32]) -> NDArray[np.float32]:
            x, y, z = points.T
            columns, rows = np.rint([x / z * pinhole.fx + pinhole.cx, y / z * pinhole.fy + pinhole.cy]).astype(int)
            return values[rows, columns]

        in_range = self._distance_m <= self._range_m
        expected_m = true_points_m.compress(true_points_m[:, 2] <= far_m, 0)
        obstacle = in_range & (self._count_points(expected_m, -_HEIGHT_MARGIN_M) >= _MIN_GROUND_TRUTH_POINTS)
        missed = obstacle & self._is_far_from(self._count_points(points_m) > 0)
        read_as_farther = sample_map(depth_m, expected_m) > expected_m[:, 2] * (1 + _RELATIVE_TOLERANCE)
        cleared = missed & (self._count_points(expected_m[read_as_farther]) > 0)
        marked = in_range & (self._count_points(points_m[~np.isnan(sample_map(ground_truth_m, points_m))]) > 0)
        phantom = marked & self._is_far_from(self._count_points(true_points_m, _HEIGHT_MARGIN_M) > 0)
        has_floor = self._floor_from_camera is not None
        return CostmapComparison(self._distance_m, obstacle, missed, cleared, marked, phantom, has_floor)
