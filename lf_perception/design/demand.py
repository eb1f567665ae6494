"""What a team needs of a camera, and what it can build."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lf_perception.errors import InputError

KINDS = ("any", "array", "focal")
_LEAST_DEPTH_RATIO = 1.2
_SIDES_PX, _MOST_PIXELS = (128, 2048), 2048 * 1536


@dataclass(frozen=True)
class Demand:
    """``lfp design --help`` describes each field."""

    range_m: tuple[float, float] = (0.8, 5.0)
    fov_deg: float = 65.0
    error_percent: float = 2.0
    coverage_percent: float = 70.0
    size: tuple[int, int] = (640, 480)
    kind: str = "any"
    max_baseline_m: float = 0.3
    max_images: int = 9
    sensor_width_m: float = 0.036
    min_f_number: float = 1.4

    def __post_init__(self) -> None:
        near_m, far_m = self.range_m
        if far_m < _LEAST_DEPTH_RATIO * near_m:
            raise InputError(
                f"--range {near_m:g} {far_m:g} must give the nearest distance first, and a farthest of at least "
                f"{_LEAST_DEPTH_RATIO:g} times that."
            )
        if min(self.size) < _SIDES_PX[0] or max(self.size) > _SIDES_PX[1] or math.prod(self.size) > _MOST_PIXELS:
            raise InputError(
                f"--size must be from 128x128 to 2048x1536, not {self.size[0]}x{self.size[1]}. "
                "Give the size that will be processed."
            )

    @property
    def focal_px(self) -> float:
        """Of a pinhole with this field of view."""
        return self.size[0] / 2 / math.tan(math.radians(self.fov_deg) / 2)

    @property
    def span_per_m(self) -> float:
        """The range in inverse depth."""
        return 1 / self.range_m[0] - 1 / self.range_m[1]

    @property
    def distances_m(self) -> list[float]:
        """At which errors are compared with the demand: evenly in inverse depth, the farthest first."""
        return np.reciprocal(np.linspace(1 / self.range_m[1], 1 / self.range_m[0], 21)).tolist()

    def worst(self, error_percent: Callable[[float], float]) -> float:
        """The greatest error over the range."""
        return max(map(error_percent, self.distances_m))
