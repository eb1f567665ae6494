"""Compensation of stamp skew between the cameras of a moving rig, and the disparity error that remains.

All rectified views share their intrinsics, so a rotation of the rig is the same homography in each. It is measured in
the camera with the latest stamp, whose last frame interval contains the other stamps. It is then verified in two
cameras. Translation, moving objects and acceleration leave residual flow there, which bounds the disparity error.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.diagnostics import image_motion
from lf_perception.diagnostics.image_motion import Homography, Thumbnail
from lf_perception.geometry.rectification import Rectifier

_THUMBNAIL_PIXELS = 13_000
_MIN_THUMBNAIL_SIDE = 16
_UNKNOWN_RATE_RAD_S = 2.0
"""The angular velocity that is assumed where motion cannot be measured."""
_MAX_INTERVAL_S = 0.35
"""Over a longer frame interval, velocity cannot be interpolated, and only a still rig is recognized."""
_NEGLIGIBLE_PX = 0.05
_RELATIVE_TOLERANCE = 0.05
_TOLERANCE_RANGE_PX = (0.15, 1.5)
"""Depth is kept where the error is under ``_RELATIVE_TOLERANCE`` of the disparity, clamped to this range."""


@dataclass(frozen=True)
class ThumbnailPair:
    """Two consecutive frames of one camera."""

    current: Thumbnail
    previous: Thumbnail
    interval_s: float


@dataclass(frozen=True)
class SkewEstimate:
    """The correction for one frame set."""

    skew_s: float
    """The largest stamp difference from the reference camera."""
    baseline_px_m: float
    """The baseline over which ``skew_s`` causes the set's largest relative depth error."""
    homographies: Mapping[int, Homography]
    """By camera, from its rectified pixels at the reference's instant to those at its own. Absent if negligible."""
    errors_px: Mapping[int, NDArray[np.float32]]
    """By camera, the disparity error that remains, at thumbnail resolution. Empty if the motion is unknown."""
    unknown_error_px: float

    @property
    def median_error_px(self) -> float:
        """The typical misalignment that the remaining skew adds to the views."""
        medians = (float(np.median(error_px[::4, ::4])) for error_px in self.errors_px.values())
        return max(medians, default=self.unknown_error_px)


class SkewCompensator:
    """Estimates and applies the correction for one rectified rig. It keeps no state between frames."""

    def __init__(self, rectifier: Rectifier) -> None:
        self._rectifier, (width, height) = rectifier, rectifier.pinhole.size
        self._stride = max(1, round(math.sqrt(width * height / _THUMBNAIL_PIXELS)))
        self._level_count = round(math.log2(self._stride))
        self._is_measurable = min(width, height) >= _MIN_THUMBNAIL_SIDE * self._stride
        self._unknown_speed_px_s = _UNKNOWN_RATE_RAD_S * rectifier.pinhole.fx
        self._sampling_grids: dict[int, NDArray[np.float32]] = {}
        self._pixel_grid = np.ascontiguousarray(
            np.mgrid[: width : self._stride, : height : self._stride].T / self._stride, np.float32
        )

    def make_thumbnail(self, camera: int, image: NDArray[np.uint8]) -> Thumbnail:
        """Return the rectified thumbnail of ``image``, which is the output of ``Rectifier.shrink``."""
        if camera not in self._sampling_grids:
            grid = self._rectifier.warps[camera].lookup()[:: self._stride, :: self._stride]
            self._sampling_grids[camera] = np.ascontiguousarray(grid / 2**self._level_count, np.float32)
        luma = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        for _ in range(self._level_count):
            luma = cv2.pyrDown(luma)
        rectified = cv2.remap(luma, self._sampling_grids[camera], None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return image_motion.normalize_thumbnail(np.asarray(rectified, np.uint8))

    def estimate_skew(
        self, stamps_ns: Mapping[int, int], reference: int, get_pair: Callable[[int], ThumbnailPair | None]
    ) -> SkewEstimate | None:
        """Return the correction to the instant of camera ``reference``, or None if the skew is negligible."""
        offsets_s = {camera: (stamp - stamps_ns[reference]) / 1e9 for camera, stamp in stamps_ns.items()}
        skew_s = max(map(abs, offsets_s.values()))
        if (unknown_error_px := skew_s * self._unknown_speed_px_s) < _TOLERANCE_RANGE_PX[0]:
            return None
        baselines = np.linalg.norm(self._rectifier.positions_px_m - self._rectifier.positions_px_m[reference], axis=1)
        baseline_px_m = min(baselines[camera] * skew_s / abs(offset) for camera, offset in offsets_s.items() if offset)
        by_stamp = sorted(offsets_s, key=offsets_s.__getitem__)
        latest = by_stamp[-1]
        pairs = {
            camera: pair
            for camera in (reference, by_stamp[0] if latest == reference else latest)
            if self._is_measurable and (pair := get_pair(camera)) and pair.interval_s > 0
        }
        if len(pairs) < 2:
            return SkewEstimate(skew_s, baseline_px_m, {}, {}, unknown_error_px)
        # Without enough tracks the hypothesis is a still rig, which the residual flow verifies like any other.
        backward, interval_s = None, pairs[latest].interval_s
        if interval_s <= _MAX_INTERVAL_S:
            backward = image_motion.estimate_homography(pairs[latest].current, pairs[latest].previous)
        backward = np.eye(3) if backward is None else backward
        errors_px = {}
        for camera, pair in pairs.items():
            homography = image_motion.scale_homography(backward, pair.interval_s / interval_s)
            flow_px = image_motion.compute_residual_flow(pair.current, pair.previous, homography)
            errors_px[camera] = error_px = flow_px * np.float32(
                self._stride * skew_s / min(pair.interval_s, _MAX_INTERVAL_S)
            )
            saturated = flow_px > image_motion.SATURATED_FLOW_PX
            error_px[saturated] = np.maximum(error_px[saturated], unknown_error_px)
        upscale = np.outer([self._stride, self._stride, 1], [1 / self._stride, 1 / self._stride, 1])
        homographies = {
            camera: image_motion.scale_homography(backward * upscale, -offset_s / interval_s)
            for camera, offset_s in offsets_s.items()
            if offset_s
        }
        significant = {c: h for c, h in homographies.items() if self._compute_max_shift_px(h) > _NEGLIGIBLE_PX}
        return SkewEstimate(skew_s, baseline_px_m, significant, errors_px, unknown_error_px)

    def _compute_max_shift_px(self, homography: Homography) -> float:
        width, height = self._rectifier.pinhole.size
        corners = np.array([[[0, 0], [width, 0], [0, height], [width, height]]], float)
        return float(np.abs(cv2.perspectiveTransform(corners, homography) - corners).max())

    def find_invalid_pixels(self, estimate: SkewEstimate, depth_m: NDArray[np.float32]) -> NDArray[np.bool_] | None:
        """Return where (H, W) the remaining error invalidates ``depth_m``, or None if it does nowhere."""
        (min_error_px, max_error_px), stride = _TOLERANCE_RANGE_PX, self._stride
        if estimate.errors_px and max(error.max() for error in estimate.errors_px.values()) <= min_error_px:
            return None
        near_m, far_m = self._rectifier.rig.depth_range_m
        error_px = np.full(self._pixel_grid.shape[:2], 0 if estimate.errors_px else estimate.unknown_error_px, "f4")
        inverse_depth = cv2.patchNaNs(np.reciprocal(depth_m[::stride, ::stride].clip(near_m, far_m)), 0)
        for camera, camera_error_px in estimate.errors_px.items():
            sampled: NDArray[Any] = camera_error_px
            if (offset := self._rectifier.positions_px_m[camera] / stride).any():
                grid = self._pixel_grid - cv2.merge([inverse_depth * np.float32(value) for value in offset])
                sampled = cv2.remap(camera_error_px, grid, None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
            error_px = np.maximum(error_px, sampled)
        # A limit of NaN keeps every depth, and a limit of -Inf keeps none.
        max_depth_m = np.float32(_RELATIVE_TOLERANCE * estimate.baseline_px_m) / np.maximum(error_px, min_error_px)
        max_depth_m[(error_px <= min_error_px) | (max_depth_m >= far_m)] = np.nan
        max_depth_m[error_px > max_error_px] = -np.inf
        row_limits_m, invalid = max_depth_m.repeat(stride, 1)[:, : depth_m.shape[1]], np.empty(depth_m.shape, bool)
        for phase in range(stride):  # Each row of limits serves ``stride`` rows, which avoids a full-size float image.
            rows_m = depth_m[phase::stride]
            np.greater_equal(rows_m, row_limits_m[: len(rows_m)], out=invalid[phase::stride])
        return invalid
