"""Rooms, streets, yards and clutter. Each fills the view between ``near_m`` and ``far_m``."""

import math

from lf_perception.simulation.procedural.compilation import host_function
from lf_perception.simulation.procedural.distributions import (
    QUARTER_TURN,
    bernoulli,
    log_uniform,
    normal,
    sample_count,
    sample_distance,
    sample_sign,
    uniform,
)
from lf_perception.simulation.procedural.materials import (
    add_material,
    add_plain_material,
    set_pattern,
    set_tiles,
    set_windows,
)
from lf_perception.simulation.procedural.objects import (
    add_floating_object,
    add_foliage,
    add_pole,
    add_standing_object,
    add_vehicle,
)
from lf_perception.simulation.procedural.placement import add_body, add_card, get_camera_rotation, sample_ray
from lf_perception.simulation.procedural.records import Pattern, Record, Shape
from lf_perception.simulation.procedural.vectors import (
    Rotation,
    Vector,
    combine_rows,
    compose_rotations,
    dot,
    make_rotation,
    scale,
    splat,
    store_vector,
)


@host_function
def _add_surface(
    scene: Record, point: Vector, rotation: Rotation, distance_m: float, blank_bias: float, max_panel_count: float
) -> Record:
    """Add a wall or a floor through ``point``, with panels and lights on it, and return its material.

    Its normal is the z axis of ``rotation``. It is exempt from the camera's clearance.
    """
    material, clearance_m = add_material(scene, distance_m, blank_bias, 0.05), scene.generator.clearance_m
    if bernoulli(0.14):
        set_tiles(scene, scene.materials[material], log_uniform(10.0, 90.0) * distance_m / scene.focal_px)
    scene.generator.clearance_m = 0.0
    add_card(scene, point, 400.0, 400.0, rotation, material)
    scene.generator.clearance_m = clearance_m
    for _ in range(sample_count(0.0, max_panel_count + 1.0)):
        ray = sample_ray(scene, 0.15)
        depth_m = dot(point, rotation[2]) / dot(ray, rotation[2])
        if clearance_m < depth_m < 60.0:
            m_per_px, panel_material = depth_m / scene.focal_px, add_material(scene, depth_m, 0.1, 0.0)
            thickness = depth_m * (uniform(5e-4, 1e-3) if bernoulli(0.6) else log_uniform(0.003, 0.08))
            if point[1] <= 0.0 and bernoulli(0.12):  # A lamp or a bright window.
                scene.materials[panel_material].emission = log_uniform(2.0, 30.0)
                m_per_px *= 0.4
            half_size = log_uniform(3.0, 220.0) * m_per_px, log_uniform(3.0, 220.0) * m_per_px, thickness
            add_body(scene, Shape.BOX, scale(ray, depth_m), half_size, rotation, panel_material)
    return scene.materials[material]


@host_function
def add_room(scene: Record, near_m: float, far_m: float) -> None:
    """Add a floor, a ceiling, three walls, furniture and floating objects."""
    floor_y, yaw = log_uniform(0.25, 1.8), normal(0.4)
    room, level = make_rotation(yaw, 0.0, 0.0), make_rotation(yaw, QUARTER_TURN, 0.0)
    _add_surface(scene, (0.0, floor_y, 0.0), level, min(0.6 * far_m, 4.0 * floor_y), 0.05, 4.0)
    _add_surface(scene, (0.0, floor_y - uniform(2.3, 4.0), 0.0), level, 0.8 * far_m, 0.4, 5.0)
    _add_surface(scene, scale(room[2], far_m), room, far_m, 0.25, 9.0)
    for side in (-1.0, 1.0):
        point = scale(room[0], side * (log_uniform(0.4, 6.0) + 0.6 * near_m))
        _add_surface(scene, point, make_rotation(yaw + QUARTER_TURN, 0.0, 0.0), 0.6 * far_m, 0.25, 7.0)
    for _ in range(int(log_uniform(3.0, 28.0))):
        add_standing_object(scene, floor_y, near_m, far_m, 1.0, yaw)
    for _ in range(int(log_uniform(1.0, 45.0))):
        add_floating_object(scene, near_m, far_m)


@host_function
def _add_building(scene: Record, center: Vector, half_size: Vector, rotation: Rotation) -> None:
    distance_m = 0.7 * math.sqrt(dot(center, center))
    index = add_material(scene, distance_m, 0.0, -0.2)
    if bernoulli(0.65):
        period_m, duty = (uniform(1.2, 4.0), uniform(2.4, 3.6)), (uniform(0.3, 0.85), uniform(0.35, 0.7))
        set_windows(scene.materials[index], period_m, duty)
    elif bernoulli(0.4):
        set_tiles(scene, scene.materials[index], log_uniform(0.2, 1.5))
    add_body(scene, Shape.BOX, center, half_size, rotation, index)
    if bernoulli(0.4):  # A cornice or a balcony.
        ledge_center = center[0], center[1] + uniform(-1.0, 0.6) * half_size[1], center[2]
        ledge_size = half_size[0] + uniform(0.1, 0.8), log_uniform(0.05, 0.5), half_size[2] + 0.2
        add_body(scene, Shape.BOX, ledge_center, ledge_size, rotation, add_material(scene, distance_m, 0.2, 0.0))


@host_function
def _set_asphalt(material: Record) -> None:
    """Make ``material`` a grey road, usually with lane markings along its second texture axis."""
    grey = uniform(0.25, 0.55)
    store_vector(material.color, (grey, grey, grey * uniform(0.95, 1.1)))
    store_vector(material.decal_color, splat(grey * uniform(0.75, 1.2)))
    material.contrast, material.saturation = log_uniform(0.01, 0.2), 0.1
    material.decal_contrast, material.grain_contrast = log_uniform(0.02, 0.2), log_uniform(0.02, 0.3)
    material.reflectance *= 0.2
    material.pattern = Pattern.NONE.value
    if bernoulli(0.75):
        duty = uniform(0.025, 0.07), 1.0 if bernoulli(0.4) else uniform(0.3, 0.6)
        set_pattern(
            material, Pattern.RECTANGLES, splat(uniform(0.6, 1.0)), (uniform(2.5, 5.0), uniform(4.0, 12.0)), duty
        )


@host_function
def _add_roadside(scene: Record, floor_y: float, yaw: float, side: float, near_m: float) -> None:
    """Add a pavement, parked cars, poles, trees and buildings on the left (``side`` -1) or the right (1)."""
    street, curb_x, pavement_m = make_rotation(yaw, 0.0, 0.0), log_uniform(3.0, 9.0), uniform(1.0, 5.0)
    pavement = add_material(scene, 10.0, -0.2, -1.0)
    if bernoulli(0.4):
        set_tiles(scene, scene.materials[pavement], log_uniform(0.15, 0.8))
    center = combine_rows(street, (side * (curb_x + 20.0), floor_y, 100.0))
    add_body(scene, Shape.BOX, center, (20.0, uniform(0.02, 0.15), 100.0), street, pavement)
    z = near_m + uniform(0.0, 8.0)
    for _ in range(sample_count(0.0, 5.0)):
        base = combine_rows(street, (side * (curb_x - uniform(0.5, 1.2)), floor_y, z))
        add_vehicle(scene, base, yaw + (normal(0.04) if bernoulli(0.85) else QUARTER_TURN), 1.0, z)
        z += log_uniform(5.0, 14.0)
    for _ in range(sample_count(0.0, 6.0)):
        z = log_uniform(near_m + 2.0, 70.0)
        base = combine_rows(street, (side * (curb_x + uniform(0.2, pavement_m)), floor_y, z))
        if bernoulli(0.55):
            add_foliage(scene, add_pole(scene, base, uniform(0.3, 6.0), uniform(0.08, 0.3), z), uniform(0.8, 2.8), z)
        else:
            top = add_pole(scene, base, uniform(1.0, 5.0), uniform(0.025, 0.09), z)
            add_card(scene, top, uniform(0.1, 0.5), uniform(0.1, 0.5), street, add_material(scene, z, 0.0, 0.0))
    z = uniform(0.0, 15.0)
    for _ in range(sample_count(0.0, 6.0)):
        half_size = uniform(3.0, 7.0), log_uniform(1.0, 9.0), uniform(3.0, 12.0)
        x = side * (curb_x + pavement_m + half_size[0] + log_uniform(0.1, 6.0))
        _add_building(scene, combine_rows(street, (x, floor_y - half_size[1], z + half_size[2])), half_size, street)
        z += 2.0 * half_size[2] + bernoulli(0.4) * uniform(0.0, 10.0)


@host_function
def add_street(scene: Record, near_m: float, far_m: float) -> None:
    """Add a road as a camera on a vehicle sees it."""
    floor_y, yaw = uniform(1.2, 2.0) if bernoulli(0.7) else log_uniform(0.4, 2.2), normal(0.15)
    street, level = make_rotation(yaw, 0.0, 0.0), make_rotation(yaw, QUARTER_TURN, 0.0)
    _set_asphalt(_add_surface(scene, (0.0, floor_y, 0.0), level, 6.0 * floor_y, -0.1, 1.0))
    for _ in range(sample_count(0.0, 3.0)):  # Arrows, stop lines and patches.
        center = combine_rows(street, (normal(2.0), floor_y - uniform(0.002, 0.004), log_uniform(5.0, 30.0)))
        paint = add_plain_material(scene, 10.0, splat(uniform(0.2, 1.0)), -1.0)
        add_card(scene, center, log_uniform(0.05, 1.5), log_uniform(0.2, 3.0), level, paint)
    for _ in range(sample_count(0.0, 3.0)):
        z = log_uniform(near_m + 2.0, 40.0)
        heading = yaw + (normal(0.08) if bernoulli(0.75) else normal(1.0))
        add_vehicle(scene, combine_rows(street, (normal(2.5), floor_y, z)), heading, 1.0, z)
    side = sample_sign()
    _add_roadside(scene, floor_y, yaw, side, near_m)
    _add_roadside(scene, floor_y, yaw, -side, near_m)
    for _ in range(sample_count(0.0, 5.0)):
        add_foliage(scene, combine_rows(street, (normal(25.0), -2.0, uniform(50.0, 110.0))), uniform(3.0, 8.0), 70.0)
    for _ in range(int(log_uniform(0.7, 10.0))):
        add_standing_object(scene, floor_y, near_m + 3.0, far_m, uniform(1.0, 2.5), yaw)


@host_function
def add_yard(scene: Record, near_m: float, far_m: float) -> None:
    """Add open ground with buildings, vegetation and objects in no order."""
    floor_y, yaw = log_uniform(0.5, 2.2), normal(0.5)
    yard = make_rotation(yaw, 0.0, 0.0)
    _add_surface(scene, (0.0, floor_y, 0.0), make_rotation(yaw, QUARTER_TURN, 0.0), 5.0 * floor_y, -0.1, 9.0)
    if bernoulli(0.4):
        _add_surface(scene, scale(yard[2], far_m), yard, far_m, -0.1, 13.0)
    for _ in range(sample_count(1.0, 7.0)):
        half_size = uniform(2.0, 10.0), log_uniform(0.6, 9.0), uniform(2.0, 10.0)
        x, _, z = scale(sample_ray(scene, 0.5), uniform(0.4, 1.0) * far_m + half_size[2])
        _add_building(scene, (x, floor_y - half_size[1], z), half_size, yard)
    for _ in range(int(log_uniform(0.7, 14.0))):
        distance_m = sample_distance(near_m, far_m)
        x, _, z = scale(sample_ray(scene, 0.15), distance_m)
        top = add_pole(scene, (x, floor_y, z), log_uniform(0.3, 7.0), log_uniform(0.03, 0.3), distance_m)
        add_foliage(scene, top, log_uniform(0.4, 2.0), distance_m)
    for _ in range(int(log_uniform(5.0, 35.0))):
        add_standing_object(scene, floor_y, near_m, far_m, uniform(1.2, 3.2), yaw)
    for _ in range(int(log_uniform(0.4, 10.0))):
        add_floating_object(scene, near_m, far_m)


@host_function
def add_clutter(scene: Record, near_m: float, far_m: float) -> None:
    """Add a backdrop, sometimes a floor, and many floating objects."""
    camera = get_camera_rotation(scene)
    backdrop = compose_rotations(camera, make_rotation(normal(0.3), normal(0.3), 0.0))
    _add_surface(scene, scale(camera[2], far_m), backdrop, far_m, 0.0, 5.0)
    if bernoulli(0.5):
        level = make_rotation(0.0, QUARTER_TURN, 0.0)
        _add_surface(scene, (0.0, uniform(0.35, 1.2), 0.0), level, math.sqrt(far_m), 0.0, 3.0)
    for _ in range(int(log_uniform(12.0, 130.0) if bernoulli(0.85) else log_uniform(1.0, 12.0))):
        add_floating_object(scene, near_m, far_m)
