"""Filtered lookups in the texture atlas. Coordinates are in texels of mip level 0, and wrap around."""

import math
from typing import Any

import numpy as np

from lf_perception.simulation.procedural.compilation import device_function, float32, int64
from lf_perception.simulation.procedural.textures import MIP_LEVEL_COUNT, TEXTURE_SIZE, Atlas
from lf_perception.simulation.procedural.vectors import Vector, floor, lerp

_MAX_LEVEL: Any = float32(MIP_LEVEL_COUNT - 1.001)


@device_function
def _gather_texels(atlas: Atlas, texture: int, level: int, u: float, v: float) -> tuple[Any, Any]:
    """Return the four packed texels around (u, v) and their bilinear weights, divided by 255."""
    size = TEXTURE_SIZE >> level
    step = 1.0 / float32(1 << level)
    x, y = u * step - 0.5, v * step - 0.5
    left, top = floor(x), floor(y)
    right_weight, bottom_weight = x - left, (y - top) * (1 / 255)
    left_weight, top_weight = 1.0 - right_weight, 1 / 255 - bottom_weight
    column, next_column = int(left) & (size - 1), (int(left) + 1) & (size - 1)
    start = (size * size - 1) & 0x55555555  # Equals size * size // 3 for a power of 2.
    row, next_row = start + (int(top) & (size - 1)) * size, start + ((int(top) + 1) & (size - 1)) * size
    texels = (
        atlas[texture, row + column],
        atlas[texture, row + next_column],
        atlas[texture, next_row + column],
        atlas[texture, next_row + next_column],
    )
    return texels, (
        left_weight * top_weight,
        right_weight * top_weight,
        left_weight * bottom_weight,
        right_weight * bottom_weight,
    )


@device_function
def _blend_channel(texels: Any, weights: Any, bit_offset: int) -> float:
    return (
        float32(np.int32((texels[0] >> bit_offset) & 255)) * weights[0]
        + float32(np.int32((texels[1] >> bit_offset) & 255)) * weights[1]
        + float32(np.int32((texels[2] >> bit_offset) & 255)) * weights[2]
        + float32(np.int32((texels[3] >> bit_offset) & 255)) * weights[3]
    )


@device_function
def sample_mask(atlas: Atlas, texture: int, u: float, v: float) -> float:
    """Return the bilinear alpha of mip level 0, from 0 to 1."""
    texels, weights = _gather_texels(atlas, int64(texture), int64(0), u, v)
    return _blend_channel(texels, weights, 24)


@device_function
def _sample_level(atlas: Atlas, texture: int, level: int, u: float, v: float) -> Vector:
    texels, weights = _gather_texels(atlas, int64(texture), level, u, v)
    return _blend_channel(texels, weights, 0), _blend_channel(texels, weights, 8), _blend_channel(texels, weights, 16)


@device_function
def sample_color(atlas: Atlas, texture: int, u: float, v: float, footprint_texels: float) -> Vector:
    """Return the trilinear RGB, from 0 to 1, averaged over a width of ``footprint_texels``."""
    level = min(math.log2(max(footprint_texels, 1.0)), _MAX_LEVEL)
    color = _sample_level(atlas, texture, int(level), u, v)
    if level > 0.0:
        color = lerp(color, _sample_level(atlas, texture, int(level) + 1, u, v), level - floor(level))
    return color
