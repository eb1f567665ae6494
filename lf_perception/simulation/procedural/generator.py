"""Generates random scenes: a camera, lighting, a layout and hard cases."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from lf_perception.simulation.procedural.compilation import entry_point, host_function
from lf_perception.simulation.procedural.distributions import (
    bernoulli,
    log_uniform,
    normal,
    sample_angle,
    sample_normal_vector,
    uniform,
)
from lf_perception.simulation.procedural.hard_cases import add_calibration_board, add_crowded_poles, add_thin_obstacle
from lf_perception.simulation.procedural.layouts import add_clutter, add_room, add_street, add_yard
from lf_perception.simulation.procedural.materials import (
    sample_albedo,
    sample_mask_kind,
    sample_mask_texture,
    sample_texture,
)
from lf_perception.simulation.procedural.placement import get_camera_rotation
from lf_perception.simulation.procedural.records import SCENE, Mask, Record
from lf_perception.simulation.procedural.vectors import (
    add,
    add_scaled,
    make_rotation,
    normalize,
    project_on_rows,
    scale,
    splat,
    store_vector,
)

THIN_OBSTACLE_PROBABILITY = 0.13
BOARD_PROBABILITY = 0.1


class _Layout(IntEnum):
    ROOM = 0
    STREET = 1
    YARD = 2
    CLUTTER = 3


@host_function
def _sample_layout() -> tuple[_Layout, float, float]:
    """Return a layout and the distances, in metres, of its nearest and farthest objects."""
    kind = uniform(0.0, 1.0)
    if kind < 0.35:
        far_m = log_uniform(2.0, 14.0)
        return _Layout.ROOM, max(far_m * uniform(0.15, 0.6), 0.7), far_m
    if kind < 0.54:
        return _Layout.STREET, log_uniform(3.5, 9.0), 70.0
    if kind < 0.66:
        return _Layout.YARD, log_uniform(2.5, 8.0), log_uniform(12.0, 70.0)
    return _Layout.CLUTTER, 1.0, log_uniform(1.4, 12.0)


@host_function
def _sample_camera(scene: Record, layout: _Layout) -> None:
    """Set the intrinsics, as for a crop of a larger image, and the orientation."""
    generator, is_street = scene.generator, layout == _Layout.STREET
    scene.focal_px, scene.filter_px = log_uniform(350.0 if is_street else 260.0, 950.0), uniform(0.55, 1.25)
    scene.principal_point_px[0] = 0.5 * generator.image_size_px[0] + uniform(-0.4, 0.4) * scene.focal_px
    scene.principal_point_px[1] = 0.5 * generator.image_size_px[1] + uniform(-0.15, 0.1) * scene.focal_px
    pitch = normal(0.07) if layout == _Layout.YARD or bernoulli(0.6) else uniform(-0.1, 0.6)
    roll = normal(0.04) if bernoulli(0.9) else sample_angle()
    rotation = make_rotation(0.0, normal(0.02), normal(0.015)) if is_street else make_rotation(0.0, pitch, roll)
    for axis in range(3):
        store_vector(generator.world_from_camera[axis], rotation[axis])


@host_function
def _sample_style(scene: Record) -> None:
    """Set the statistics that the scene's materials share."""
    generator = scene.generator
    generator.color_variety = 1.0
    store_vector(generator.palette_color, add_scaled(splat(0.2), sample_albedo(scene), 0.7))
    generator.color_variety = log_uniform(0.06, 0.7) if bernoulli(0.22) else 1.0
    generator.blank_probability = uniform(0.45, 0.8) if bernoulli(0.08) else uniform(0.0, 0.45)
    generator.gloss_probability = uniform(0.0, 0.5)


@host_function
def _sample_lighting(scene: Record, distance_m: float, is_outdoor: bool) -> None:
    """Set the lights for objects at about ``distance_m``."""
    lighting, camera = scene.lighting, get_camera_rotation(scene)
    is_sunny = is_outdoor and bernoulli(0.55)
    store_vector(lighting.up, project_on_rows(camera, (0.0, -1.0, 0.0)))
    sun = add(sample_normal_vector(0.6), (0.0, -0.8, -0.4))
    store_vector(lighting.sun_direction, normalize(project_on_rows(camera, sun)))
    sun_power = uniform(1.0, 2.2) if is_sunny else log_uniform(0.15, 1.6)
    store_vector(lighting.sun_color, scale((uniform(0.85, 1.15), 1.0, uniform(0.75, 1.1)), sun_power))
    lighting.ambient = log_uniform(0.1, 0.4) if is_sunny else log_uniform(0.08, 0.7)

    lighting.shadow_strength = 1.0 if is_sunny else bernoulli(0.45) * uniform(0.4, 1.0)
    lighting.shadow_sharpness = log_uniform(15.0, 100.0) if is_sunny else log_uniform(4.0, 30.0)
    mask = Mask.BLOBS if bernoulli(0.5) else Mask.FOLIAGE if bernoulli(0.6) else sample_mask_kind()
    lighting.shadow_mask = sample_mask_texture(scene, mask)
    lighting.shadow_texels_per_m = log_uniform(0.06, 0.7) * scene.focal_px / distance_m

    sky_power = log_uniform(1.5, 6.0) if bernoulli(0.5) else log_uniform(0.3, 3.0)
    store_vector(lighting.sky_color, scale((uniform(0.4, 1.0), uniform(0.7, 1.0), 1.0), sky_power))
    lighting.cloud_contrast, lighting.environment_texture = log_uniform(0.005, 0.3), sample_texture(scene)
    store_vector(lighting.lamp_position_m, scale(add(sample_normal_vector(0.4), (0.0, -0.3, 0.4)), distance_m))
    lighting.lamp_power = (not is_sunny and bernoulli(0.6)) * log_uniform(0.05, 0.6) * distance_m * distance_m
    lighting.projector_power = (not is_outdoor and bernoulli(0.06)) * log_uniform(0.2, 2.0) * distance_m * distance_m
    lighting.projector_pitch_px = uniform(5.0, 16.0)


@entry_point
def _fill_scenes(scenes: NDArray[np.void], seeds: NDArray[np.uint32], is_crowded: bool) -> None:
    for index in range(len(scenes)):
        np.random.seed(seeds[index])  # noqa: NPY002
        scene: Record = scenes[index]
        layout, near_m, far_m = _sample_layout()
        is_outdoor = layout == _Layout.STREET or layout == _Layout.YARD
        _sample_camera(scene, layout)
        _sample_style(scene)
        _sample_lighting(scene, 14.0 if is_outdoor else 4.0 if layout == _Layout.ROOM else 2.0, is_outdoor)
        # Hard cases come first, so that a full scene never drops them.
        if bernoulli(THIN_OBSTACLE_PROBABILITY):
            for _ in range(int(log_uniform(1.0, 4.0))):
                add_thin_obstacle(scene, near_m * uniform(0.55, 1.1))
        if bernoulli(BOARD_PROBABILITY):
            add_calibration_board(scene, near_m * uniform(0.6, 1.0))
        if is_crowded:
            add_crowded_poles(scene, near_m, far_m)
        scene.generator.clearance_m = (0.7 if layout == _Layout.CLUTTER else 0.6) * near_m
        if layout == _Layout.ROOM:
            add_room(scene, near_m, far_m)
        elif layout == _Layout.STREET:
            add_street(scene, near_m, far_m)
        elif layout == _Layout.YARD:
            add_yard(scene, near_m, far_m)
        else:
            add_clutter(scene, near_m, far_m)


def generate_scenes(
    rng: np.random.Generator, count: int, size: tuple[int, int], texture_count: int, is_crowded: bool = False
) -> NDArray[np.void]:
    """Return ``count`` ``SCENE`` records for images of ``size`` (width, height) and an atlas of ``texture_count``.

    With ``is_crowded``, each scene also has many poles and pipes with narrow gaps between them.
    """
    scenes = np.zeros(count, SCENE)
    scenes["generator"]["image_size_px"], scenes["generator"]["texture_count"] = size, texture_count
    _fill_scenes(scenes, rng.integers(2**32, size=count, dtype=np.uint32), bool(is_crowded))
    return scenes
