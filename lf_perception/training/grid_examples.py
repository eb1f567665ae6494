"""Examples for the papers' networks: regular grids of views, with disparity in pixels per step of the grid."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lf_perception.geometry.grids import LIMIT_PX
from lf_perception.imaging.light_field import LightField
from lf_perception.simulation.flaws import Flaws
from lf_perception.simulation.light_fields import log_uniform, random_light_field
from lf_perception.training.fields import grey, random_symmetry


def simulated_grid(rng: Generator, positions: NDArray[np.float64], side_px: int, crowded_share: float) -> LightField:
    """Square views of a scene. Most span as much disparity as a rendered benchmark, some as little as a Lytro."""
    span = rng.uniform(2, 5.5) if rng.random() < 0.75 else log_uniform(rng, 0.6, 7.5)
    centre = np.clip(rng.normal(0, 0.7), span / 2 - LIMIT_PX, LIMIT_PX - span / 2)
    return random_light_field(rng, positions, (side_px, side_px), span, centre, rng.random() < crowded_share)


def photographed(field: LightField, rng: Generator, inputs: int, mismatch: float) -> LightField:
    """Turned and mirrored, and often through a soft lens. Only the first ``inputs`` views get noise and mismatch."""
    field = random_symmetry(field, rng)
    views = np.ascontiguousarray(grey(field.views) if rng.random() < 0.05 else field.views)
    if rng.random() < 0.35:
        noise, blur_px = log_uniform(rng, 0.001, 0.01), float(rng.choice([0, rng.uniform(0.3, 1)]))
        mismatch *= rng.random() < 0.4
        cameras = [Flaws.random(rng, mismatch, noise, blur_px) for _ in range(inputs)]
        cameras += [Flaws(blur_px=blur_px)] * (len(views) - inputs)
        views = np.stack([camera.apply(view, rng) for camera, view in zip(cameras, views, strict=True)])
    return replace(field, views=views)
