"""Ray-body intersection. A ray's z component is 1, so its parameter is depth along z."""

import math
from typing import Any

import numpy as np

from lf_perception.simulation.procedural.compilation import device_function
from lf_perception.simulation.procedural.records import Record, Shape
from lf_perception.simulation.procedural.texture_sampling import sample_mask
from lf_perception.simulation.procedural.textures import Atlas
from lf_perception.simulation.procedural.vectors import (
    Vector,
    add_scaled,
    dot,
    load_rows,
    load_vector,
    multiply,
    project_on_rows,
    subtract,
)

MISS: Any = np.float32(1e30)
"""The depth of a ray that hits nothing."""
BOX, ELLIPSOID, CYLINDER, CONE, CARD = map(int, Shape)
_MIN_DEPTH_M: Any = np.float32(1e-4)


@device_function
def get_unit_normal(shape: int, point: Vector) -> Vector:
    """Return a normal, of any length and sign, at ``point`` on the unit shape."""
    x, y, z = abs(point[0]), abs(point[1]), abs(point[2])
    if shape == CARD or (shape >= CYLINDER and z > 0.9995):
        return 0.0, 0.0, 1.0
    if shape == ELLIPSOID:
        return point
    if shape != BOX:
        return point[0], point[1], 0.25 - 0.25 * point[2] if shape == CONE else 0.0
    if x >= y and x >= z:
        return 1.0, 0.0, 0.0
    return (0.0, 1.0, 0.0) if y >= z else (0.0, 0.0, 1.0)


@device_function
def project_to_surface(body: Record, unit_normal: Vector, unit_vector: Vector) -> tuple[float, float]:
    """Return the texture coordinates of ``unit_vector`` in metres, projected along the normal's dominant axis."""
    x, y, z = multiply(unit_vector, load_vector(body.half_size_m))
    if abs(unit_normal[2]) >= max(abs(unit_normal[0]), abs(unit_normal[1])):
        return x, y
    return (z, y) if abs(unit_normal[0]) > abs(unit_normal[1]) else (x, z)


@device_function
def _is_opaque(body: Record, atlas: Atlas, point: Vector) -> bool:
    level = body.cutout_level
    if level == 0.0:
        return True
    if body.is_rounded and body.shape == CARD:
        radius_squared = point[0] * point[0] + point[1] * point[1]
        level += radius_squared * radius_squared * (1.0 - level)
    u, v = project_to_surface(body, get_unit_normal(body.shape, point), point)
    return sample_mask(atlas, body.cutout_mask, u * body.cutout_texels_per_m, v * body.cutout_texels_per_m) > level


@device_function
def _clip_to_slab(origin: float, direction: float, entry: float, end: float) -> tuple[float, float]:
    """Return the part of the interval from ``entry`` to ``end`` in which ``|origin + t * direction| <= 1``."""
    inverse = 1.0 / (direction if abs(direction) > 1e-12 else 1e-12)
    return max(entry, -origin * inverse - abs(inverse)), min(end, -origin * inverse + abs(inverse))


@device_function
def _clip_to_quadric(shape: int, origin: Vector, direction: Vector, entry: float, end: float) -> tuple[float, float]:
    """Return the part of the interval inside ``x^2 + y^2 + quadratic * z^2 + 2 * linear * z + constant = 0``."""
    quadratic, linear, constant = 1.0 if shape == ELLIPSOID else 0.0, 0.0, -1.0
    if shape == CONE:
        quadratic, linear, constant = -0.25, 0.25, -0.25
    # Solving from the ray's closest approach to the centre keeps thin rods accurate in float32.
    closest = -dot(origin, direction) / dot(direction, direction)
    x, y, z = add_scaled(origin, direction, closest)
    dx, dy, dz = direction
    a = dx * dx + dy * dy + quadratic * dz * dz
    b = x * dx + y * dy + (quadratic * z + linear) * dz
    discriminant = b * b - a * (x * x + y * y + (quadratic * z + 2.0 * linear) * z + constant)
    if discriminant <= 0.0 or a == 0.0:
        return MISS, -MISS
    first, second = closest + (-b - math.sqrt(discriminant)) / a, closest + (-b + math.sqrt(discriminant)) / a
    if a > 0.0:
        return max(entry, first), min(end, second)
    return (entry, min(end, second)) if dz > 0.0 else (max(entry, first), end)


@device_function
def intersect_body(body: Record, atlas: Atlas, eye: Vector, ray: Vector, max_depth: float) -> float:
    """Return the depth of the first opaque hit that is nearer than ``max_depth``, or ``MISS``."""
    rows = load_rows(body.unit_from_camera)
    origin, direction = project_on_rows(rows, subtract(eye, load_vector(body.center_m))), project_on_rows(rows, ray)
    entry, end = _clip_to_slab(origin[2], direction[2], -MISS, MISS)
    plane_depth = 0.5 * (entry + end)
    if body.shape == BOX or body.shape == CARD:
        entry, end = _clip_to_slab(origin[0], direction[0], entry, end)
        entry, end = _clip_to_slab(origin[1], direction[1], entry, end)
    else:
        entry, end = _clip_to_quadric(body.shape, origin, direction, entry, end)
    if entry > end:
        return MISS
    if body.shape == CARD:
        entry, end = plane_depth, MISS
    if _MIN_DEPTH_M < entry < max_depth and _is_opaque(body, atlas, add_scaled(origin, direction, entry)):
        return entry
    if _MIN_DEPTH_M < end < max_depth and _is_opaque(body, atlas, add_scaled(origin, direction, end)):
        return end
    return MISS


@device_function
def _reaches_half_space(body: Record, center: Vector, inward_normal: Vector) -> bool:
    half_size = load_vector(body.half_size_m)
    extent = multiply(project_on_rows(load_rows(body.unit_from_camera), inward_normal), multiply(half_size, half_size))
    return dot(inward_normal, center) + abs(extent[0]) + abs(extent[1]) + abs(extent[2]) >= 0.0


@device_function
def overlaps_frustum(body: Record, eye: Vector, low_ray: Vector, high_ray: Vector) -> bool:
    """Return whether the body's bounding box can meet a ray with x and y between ``low_ray`` and ``high_ray``."""
    center = subtract(load_vector(body.center_m), eye)
    return (
        _reaches_half_space(body, center, (1.0, 0.0, -low_ray[0]))
        and _reaches_half_space(body, center, (-1.0, 0.0, high_ray[0]))
        and _reaches_half_space(body, center, (0.0, 1.0, -low_ray[1]))
        and _reaches_half_space(body, center, (0.0, -1.0, high_ray[1]))
    )
