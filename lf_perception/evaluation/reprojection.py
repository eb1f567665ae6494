"""Another sensor's depth, as our reference view would see it."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from lf_perception.geometry.camera import Distortion, Pinhole

_OVERLAP = 1.1
"""Footprints overlap a little, so that the background does not show through cracks."""


@njit(cache=True, nogil=True)
def _splat(
    depth_m: NDArray[np.float32],
    rays: NDArray[np.float32],
    origin: NDArray[np.float64],
    reach: tuple[float, float],
    out: NDArray[np.float32],
) -> None:
    """``rays`` and ``origin`` are in our pixels times metres. A footprint is ``reach`` at equal distances."""
    height, width = out.shape
    for row in range(depth_m.shape[0]):
        for column in range(depth_m.shape[1]):
            own, ray = depth_m[row, column], rays[row, column]
            z = ray[2] * own + origin[2]
            if not z > 0.02 * own:
                continue
            x, y = (ray[0] * own + origin[0]) / z, (ray[1] * own + origin[1]) / z
            across, down = reach[0] * own / z, reach[1] * own / z
            for r in range(max(math.ceil(y - down), 0), min(math.floor(y + down) + 1, height)):
                for c in range(max(math.ceil(x - across), 0), min(math.floor(x + across) + 1, width)):
                    if not out[r, c] <= z:
                        out[r, c] = z


class Reprojection:
    """Each of the sensor's pixels covers those of ours whose centres lie in its footprint. The nearest one wins."""

    def __init__(
        self, sensor: Pinhole, distortion: Distortion, view: Pinhole, view_from_sensor: NDArray[np.float64]
    ) -> None:
        self.sensor_size, self._shape = sensor.size, view.size[::-1]
        pixels = np.mgrid[: sensor.size[0], : sensor.size[1]].T.astype(float)
        self._rays = (distortion.rays(sensor, pixels) @ (view.matrix @ view_from_sensor[:3, :3]).T).astype(np.float32)
        self._origin = view.matrix @ view_from_sensor[:3, 3]
        self._reach = _OVERLAP / 2 * view.fx / sensor.fx, _OVERLAP / 2 * view.fy / sensor.fy
        self(np.zeros((0, 0), np.float32))  # Numba takes a second to load, which is no part of the first frame.

    def __call__(self, depth_m: NDArray[np.float32]) -> NDArray[np.float32]:
        """Metres along our axis; NaN where the sensor saw nothing."""
        out = np.full(self._shape, np.nan, np.float32)
        _splat(depth_m, self._rays, self._origin, self._reach, out)
        return out
