"""From calibrated cameras to a rig with a usable depth range."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from lf_perception.errors import InputError
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import Camera, Rig
from lf_perception.geometry.rig_file import check_cameras

_NEAR_SHARE, _NEAR_PARALLAX_PX = 0.15, 192.0
_FAR_PARALLAX_PX = 2.5
"""A quarter of a pixel is a tenth of the depth there."""
_LONGEST_BASELINE_M = 5.0


def baselines_mm(rig: Rig) -> dict[str, float]:
    """Between every two cameras."""
    return {
        f"{a.name} to {b.name}": 1000 * math.dist(a.position_m, b.position_m)
        for a, b in itertools.combinations(rig.cameras, 2)
    }


def assemble(name: str, cameras: Sequence[Camera], depth_range_m: tuple[float, float] | None = None) -> Rig:
    """A rig that the nodes accept. By default it starts where the parallax is 15% of the image's width."""
    if len(cameras) < 2:
        raise InputError(f"Only {len(cameras)} camera was found, and depth takes two or more. Give them all at once.")
    if depth_range_m and not 0 < depth_range_m[0] < depth_range_m[1]:
        raise InputError(
            f"--depth-range {depth_range_m[0]:g} {depth_range_m[1]:g} must be metres above 0, the nearest first."
        )
    check_cameras(cameras, depth_range_m[0] if depth_range_m else _LONGEST_BASELINE_M / 2)
    rig = Rig(name, depth_range_m or (1e6, math.inf), tuple(cameras))
    rectifier = Rectifier(rig)
    if depth_range_m:
        return rig
    pinhole, parallax_px_m = rectifier.pinhole, rectifier.baseline_px_m
    near_m = max(parallax_px_m / min(_NEAR_SHARE * pinhole.size[0], _NEAR_PARALLAX_PX), rectifier.nearest_flat_m)
    near_m = math.ceil(near_m * 100 + 1e-6) / 100
    return replace(rig, depth_range_m=(near_m, max(2 * near_m, round(parallax_px_m / _FAR_PARALLAX_PX, 1))))
