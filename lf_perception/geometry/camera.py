"""Pinhole cameras with distortion. Pixel (0, 0) is the centre of the top-left pixel."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError

COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
_UNTIL_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)
"""OpenCV's default of five iterations leaves the corners of a wide lens pixels off."""
_undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 merged the two.


@dataclass(frozen=True)
class Pinhole:
    """An image's size and intrinsics, in pixels."""

    size: tuple[int, int]
    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def matrix(self) -> NDArray[np.float64]:
        """K."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def resized(self, size: tuple[int, int]) -> "Pinhole":
        """The same view on another number of pixels."""
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        return Pinhole(size, self.fx * x, self.fy * y, (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5)

    def check(self) -> None:
        """Refuse numbers that no camera has."""
        width, height = self.size
        if not (width / 20 < self.fx < width * 1000 and 0.2 < self.fy / self.fx < 5):
            raise InputError(
                f"fx {self.fx:g} and fy {self.fy:g} do not fit a {width}x{height} image. Give fx, fy, cx, cy in pixels."
            )
        if not (-width < self.cx < 2 * width and -height < self.cy < 2 * height):
            raise InputError(
                f"cx {self.cx:g} and cy {self.cy:g} are far outside a {width}x{height} image. Give fx, fy, cx, "
                "cy in pixels."
            )


@dataclass(frozen=True)
class Distortion:
    """A lens model, named as in sensor_msgs/CameraInfo."""

    model: str = "plumb_bob"
    coefficients: tuple[float, ...] = (0.0,) * 5

    def __post_init__(self) -> None:
        if self.model not in COEFFICIENTS:
            raise InputError(f"the distortion model '{self.model}' is not one of {', '.join(COEFFICIENTS)}.")
        if len(self.coefficients) != COEFFICIENTS[self.model]:
            hint = " If the lens is a fisheye, the model is equidistant; if not, add k3 = 0." * (
                len(self.coefficients) == 4
            )
            raise InputError(
                f"{self.model} takes {COEFFICIENTS[self.model]} coefficients, not {len(self.coefficients)}.{hint}"
            )
        if not np.isfinite(self.coefficients).all():
            raise InputError("the distortion coefficients must be finite.")

    def rays(self, pinhole: Pinhole, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        """Directions (..., 3), with z = 1, of ``pixels`` (..., 2)."""
        given = pixels.reshape(-1, 1, 2), pinhole.matrix, np.array(self.coefficients)
        slopes = (
            cv2.fisheye.undistortPoints(*given)
            if self.model == "equidistant"
            else _undistort(*given, R=None, P=None, criteria=_UNTIL_EXACT)
        )
        return np.concatenate([slopes.reshape(pixels.shape), np.ones((*pixels.shape[:-1], 1))], -1)

    def project(self, pinhole: Pinhole, rays: NDArray[np.float64]) -> NDArray[np.float64]:
        """Pixels (N, 2) of ``rays`` (N, 3)."""
        given = rays.reshape(-1, 1, 3), np.zeros(3), np.zeros(3), pinhole.matrix, np.array(self.coefficients)
        return np.asarray((cv2.fisheye if self.model == "equidistant" else cv2).projectPoints(*given)[0]).reshape(-1, 2)

    def lookup(self, pinhole: Pinhole, ideal_from_camera: NDArray[np.float64], ideal: Pinhole) -> NDArray[np.float32]:
        """For each pixel of a turned, undistorted camera, its place (H, W, 2) in this camera's image."""
        given = pinhole.matrix, np.array(self.coefficients), ideal_from_camera, ideal.matrix, ideal.size, cv2.CV_32FC1
        x, y = (cv2.fisheye if self.model == "equidistant" else cv2).initUndistortRectifyMap(*given)
        return np.dstack([x, y]).astype(np.float32)
