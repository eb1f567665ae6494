"""Adds bodies to a scene. Poses are in the world frame: its origin is the camera, and its y axis is gravity."""

import math

from lf_perception.simulation.procedural.compilation import host_function
from lf_perception.simulation.procedural.distributions import uniform
from lf_perception.simulation.procedural.materials import sample_mask_texture
from lf_perception.simulation.procedural.records import CARD_HALF_THICKNESS_M, MAX_BODIES, Mask, Record, Shape
from lf_perception.simulation.procedural.vectors import (
    Rotation,
    Vector,
    combine_rows,
    dot,
    load_rows,
    load_vector,
    project_on_rows,
    scale,
    store_vector,
)


@host_function
def get_camera_rotation(scene: Record) -> Rotation:
    """Return the camera's orientation in the world frame."""
    return load_rows(scene.generator.world_from_camera)


@host_function
def sample_ray(scene: Record, margin: float) -> Vector:
    """Draw a ray of unit depth through the image, enlarged on each side by the fraction ``margin``."""
    size_px, principal_point_px = scene.generator.image_size_px, scene.principal_point_px
    x = (uniform(-margin, 1.0 + margin) * size_px[0] - principal_point_px[0]) / scene.focal_px
    y = (uniform(-margin, 1.0 + margin) * size_px[1] - principal_point_px[1]) / scene.focal_px
    return combine_rows(get_camera_rotation(scene), (x, y, 1.0))


@host_function
def add_body(
    scene: Record, shape: Shape, center: Vector, half_size: Vector, rotation: Rotation, material: int
) -> Record:
    """Add a body and return its record.

    If the scene is full or the body is within the camera's clearance, the record is an unused one.
    """
    body, camera = scene.bodies[scene.body_count], get_camera_rotation(scene)
    local_center, gap_squared = project_on_rows(rotation, center), 0.0
    for axis in range(3):
        gap = max(abs(local_center[axis]) - half_size[axis], 0.0)
        gap_squared += gap * gap
        row = scale(project_on_rows(camera, rotation[axis]), 1.0 / half_size[axis])
        body.unit_from_camera[axis, 0], body.unit_from_camera[axis, 1], body.unit_from_camera[axis, 2] = row
    store_vector(body.center_m, project_on_rows(camera, center))
    store_vector(body.half_size_m, half_size)
    body.shape, body.material, body.is_rounded, body.cutout_level = shape.value, material, 0, 0.0
    if scene.body_count < MAX_BODIES - 1 and math.sqrt(gap_squared) >= scene.generator.clearance_m:
        scene.body_count += 1
    return body


@host_function
def add_card(
    scene: Record, center: Vector, half_width: float, half_height: float, rotation: Rotation, material: int
) -> Record:
    """Add a flat rectangle whose normal is the z axis of ``rotation``, as ``add_body`` does."""
    return add_body(scene, Shape.CARD, center, (half_width, half_height, CARD_HALF_THICKNESS_M), rotation, material)


@host_function
def set_cutout(scene: Record, body: Record, kind: Mask, transparent_fraction: float, texels_per_px: float) -> None:
    """Cut holes in ``body`` with a mask of ``kind``."""
    center = load_vector(body.center_m)
    body.cutout_mask, body.cutout_level = sample_mask_texture(scene, kind), transparent_fraction
    body.is_rounded = body.shape == Shape.CARD.value and kind.value <= Mask.FOLIAGE.value
    body.cutout_texels_per_m = texels_per_px * scene.focal_px / max(math.sqrt(dot(center, center)), 0.4)
