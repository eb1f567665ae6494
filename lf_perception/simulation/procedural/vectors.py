"""Vectors and rotations as tuples, which compiled code keeps in registers."""

import math
from typing import Any

import numpy as np

from lf_perception.simulation.procedural.compilation import device_function, host_function

Vector = tuple[float, float, float]
Rotation = tuple[Vector, Vector, Vector]
"""The rotated x, y and z axes."""


@device_function
def load_vector(field: Any) -> Vector:
    """Return an array of three elements as a tuple."""
    return field[0], field[1], field[2]


@device_function
def load_rows(field: Any) -> Rotation:
    """Return the rows of a (3, 3) array."""
    return (
        (field[0, 0], field[0, 1], field[0, 2]),
        (field[1, 0], field[1, 1], field[1, 2]),
        (field[2, 0], field[2, 1], field[2, 2]),
    )


@host_function
def store_vector(field: Any, vector: Vector) -> None:
    """Write ``vector`` to an array of three elements."""
    field[0], field[1], field[2] = vector


@device_function
def splat(value: float) -> Vector:
    """Return ``value`` in all three components."""
    return value, value, value


@device_function
def add(a: Vector, b: Vector) -> Vector:
    """Return ``a + b``."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@device_function
def subtract(a: Vector, b: Vector) -> Vector:
    """Return ``a - b``."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@device_function
def multiply(a: Vector, b: Vector) -> Vector:
    """Return the elementwise product."""
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@device_function
def scale(a: Vector, factor: float) -> Vector:
    """Return ``a * factor``."""
    return a[0] * factor, a[1] * factor, a[2] * factor


@device_function
def add_scaled(a: Vector, b: Vector, factor: float) -> Vector:
    """Return ``a + b * factor``."""
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@device_function
def lerp(a: Vector, b: Vector, weight: float) -> Vector:
    """Return ``a + (b - a) * weight``."""
    return add_scaled(a, subtract(b, a), weight)


@device_function
def dot(a: Vector, b: Vector) -> float:
    """Return the inner product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@device_function
def normalize(a: Vector) -> Vector:
    """Return ``a`` at unit length. Zero stays zero."""
    return scale(a, 1.0 / math.sqrt(dot(a, a) + 1e-20))


@device_function
def combine_rows(rows: Rotation, weights: Vector) -> Vector:
    """Return ``weights @ rows``. For a rotation, this rotates ``weights``."""
    return add_scaled(add_scaled(scale(rows[0], weights[0]), rows[1], weights[1]), rows[2], weights[2])


@device_function
def project_on_rows(rows: Rotation, vector: Vector) -> Vector:
    """Return ``rows @ vector``. For a rotation, this applies its inverse."""
    return dot(rows[0], vector), dot(rows[1], vector), dot(rows[2], vector)


@device_function
def clamp(value: float, low: float, high: float) -> float:
    """Return ``value`` limited to the range from ``low`` to ``high``."""
    return min(max(value, low), high)


@device_function
def floor(value: float) -> Any:
    """Return the floor as float32. The type of ``math.floor`` differs between the CPU and CUDA."""
    return np.float32(math.floor(value))


@host_function
def compose_rotations(outer: Rotation, inner: Rotation) -> Rotation:
    """Return the rotation that applies ``inner`` and then ``outer``."""
    return combine_rows(outer, inner[0]), combine_rows(outer, inner[1]), combine_rows(outer, inner[2])


@host_function
def make_rotation(yaw: float, pitch: float, roll: float) -> Rotation:
    """Return a rotation by ``roll`` about z, then ``pitch`` about x (positive is down), then ``yaw`` about y."""
    about_y = (math.cos(yaw), 0.0, -math.sin(yaw)), (0.0, 1.0, 0.0), (math.sin(yaw), 0.0, math.cos(yaw))
    about_x = (1.0, 0.0, 0.0), (0.0, math.cos(pitch), -math.sin(pitch)), (0.0, math.sin(pitch), math.cos(pitch))
    about_z = (math.cos(roll), math.sin(roll), 0.0), (-math.sin(roll), math.cos(roll), 0.0), (0.0, 0.0, 1.0)
    return compose_rotations(about_y, compose_rotations(about_x, about_z))
