"""Simulated light fields: one random scene seen from several places in a plane."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lf_perception.imaging.light_field import LightField
from lf_perception.simulation.procedural.generator import generate_scenes
from lf_perception.simulation.procedural.textures import build_atlas
from lf_perception.simulation.procedural.tracer import render_rays
from lf_perception.simulation.render import Snapshot, encode_image, pinhole_slopes
from lf_perception.simulation.scene import Scene

_TEXTURE_COUNT = 48
_PROBE_STRIDE_PX = 2


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw from ``low`` to ``high`` with a uniform logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_light_field(
    rng: Generator,
    positions: NDArray[np.float64],
    size: tuple[int, int],
    disparity_span: float,
    centre: float = 0.0,
    crowded: bool = False,
) -> LightField:
    """Return views of a procedural scene, whose exact disparity spans about ``disparity_span`` around ``centre``.

    The span is smaller if the scene is nearly flat. A ``crowded`` scene has many poles with narrow gaps between them.
    """
    # Scenes are composed for a few hundred pixels. A smaller image is partly a crop and partly a reduction.
    reduction = np.sqrt(max(log_uniform(rng, 192, 448) / max(size), 1))
    scene_size = round(size[0] * reduction**2), round(size[1] * reduction**2)
    scenes, atlas = generate_scenes(rng, 1, scene_size, _TEXTURE_COUNT, crowded), build_atlas(_TEXTURE_COUNT)
    scene_focal_px = float(scenes["focal_px"][0])
    focal_px = scene_focal_px / reduction
    slopes = pinhole_slopes(size, focal_px) + (np.divide(scene_size, 2) - scenes["principal_point_px"]) / scene_focal_px

    radiance, inverse_depth = render_rays(scenes, atlas, (0, 0, 0), slopes[::_PROBE_STRIDE_PX, ::_PROBE_STRIDE_PX])
    exposure = np.float32((rng.uniform(0.3, 0.6) / (np.sqrt(radiance.clip(0, 1)).mean() + 0.01)) ** 2)
    far, near = float(inverse_depth.min()), max(float(inverse_depth.max()), 1e-3)
    # No camera is farther from the origin than 0.3 times the nearest depth.
    step_m = min(disparity_span / (focal_px * (near - far + 1e-9)), 0.3 / (near * max(np.abs(positions).max(), 1e-3)))
    convergence = (near + far) / 2 - centre / (focal_px * step_m)
    views, disparities = [], []
    for position_m in positions * step_m:
        radiance, inverse_depth = render_rays(scenes, atlas, (*position_m, 0), slopes - position_m * convergence)
        views.append(encode_image(radiance * exposure))
        disparities.append(focal_px * step_m * (inverse_depth - convergence))
    return LightField(np.stack(views), positions, np.stack(disparities).astype(np.float32))


def light_field_of(
    scene: Scene, positions: NDArray[np.float64], size: tuple[int, int], focal_px: float, step_m: float, per_m: float
) -> LightField:
    """A unit of position is ``step_m``, and the views converge at the inverse depth ``per_m``."""
    snapshot, slopes = Snapshot(scene), pinhole_slopes(size, focal_px)
    seen = [snapshot.view((*at, 0), slopes - at * per_m) for at in positions * step_m]
    disparity = np.stack([focal_px * step_m * (1 / depth_m - per_m) for _, depth_m in seen])
    return LightField(np.stack([image for image, _ in seen]), positions, disparity.astype(np.float32))
