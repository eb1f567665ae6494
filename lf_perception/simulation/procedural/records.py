"""The structured arrays that the scene generator writes and the tracer reads.

Lengths are in metres, in the reference camera's frame: x right, y down, z forward. Colours are square roots of
linear albedo, and light is linear.
"""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

Record: TypeAlias = Any
"""One element of a structured array. Compiled code accesses its fields as attributes."""

MAX_BODIES = 256
MAX_MATERIALS = 192
CARD_HALF_THICKNESS_M = 1e-4


class Shape(IntEnum):
    """Unit shapes that span -1 to 1. Cylinders and cones run along z; a card lies in z = 0."""

    BOX = 0
    ELLIPSOID = 1
    CYLINDER = 2
    CONE = 3
    CARD = 4


class Mask(IntEnum):
    """The alpha channel of texture ``i`` holds a mask of kind ``i % 4``."""

    BLOBS = 0
    FOLIAGE = 1
    MESH = 2
    BARS = 3


class Pattern(IntEnum):
    """An analytic periodic pattern over a material's texture."""

    NONE = 0
    RECTANGLES = 1
    CHECKERBOARD = 2


def _define_record(*fields: tuple[Any, ...]) -> np.dtype[np.void]:
    return np.dtype(list(fields), align=True)  # Numba reads an unaligned record one byte at a time.


MATERIAL = _define_record(
    ("color", "f4", 3),
    ("texture", "i4"),
    ("texels_per_m", "f4"),
    ("texture_direction", "f4", 2),  # Cosine and sine of the texture's rotation.
    ("contrast", "f4"),
    ("saturation", "f4"),
    ("decal_color", "f4", 3),  # A second texture covers decal_coverage of the surface, where decal_mask is highest.
    ("decal_texture", "i4"),
    ("decal_contrast", "f4"),
    ("decal_mask", "i4"),
    ("decal_coverage", "f4"),
    ("decal_texels_per_m", "f4"),
    ("grain_texture", "i4"),
    ("grain_contrast", "f4"),
    ("grain_texels_per_m", "f4"),
    ("pattern", "i4"),
    ("pattern_color", "f4", 3),
    ("pattern_period_m", "f4", 2),
    ("pattern_duty", "f4", 2),  # The fraction of each period that a rectangle covers.
    ("pattern_half_size_m", "f4", 2),  # The surface outside this extent is the pattern's margin.
    ("pattern_variation", "f4"),  # Brightness variation between rectangles.
    ("pattern_reflectance", "f4"),
    ("gloss", "f4"),
    ("shininess", "f4"),
    ("reflectance", "f4"),
    ("emission", "f4"),  # If positive, replaces the incident light: the surface is unshaded.
)

BODY = _define_record(
    ("unit_from_camera", "f4", (3, 3)),  # Row i is the body's axis i divided by half_size_m[i].
    ("center_m", "f4", 3),
    ("half_size_m", "f4", 3),
    ("shape", "i4"),
    ("material", "i4"),
    ("is_rounded", "i4"),  # A card's cutout fades towards its border; a box is shaded as if its faces were curved.
    ("cutout_mask", "i4"),
    ("cutout_level", "f4"),  # The surface is transparent where the mask is below this level.
    ("cutout_texels_per_m", "f4"),
)

LIGHTING = _define_record(
    ("up", "f4", 3),
    ("ambient", "f4"),
    ("sun_direction", "f4", 3),
    ("sun_color", "f4", 3),
    ("shadow_strength", "f4"),  # Shadows are shadow_mask, projected along sun_direction.
    ("shadow_sharpness", "f4"),
    ("shadow_mask", "i4"),
    ("shadow_texels_per_m", "f4"),
    ("lamp_position_m", "f4", 3),
    ("lamp_power", "f4"),
    ("projector_power", "f4"),  # A dot projector at the origin.
    ("projector_pitch_px", "f4"),
    ("sky_color", "f4", 3),
    ("cloud_contrast", "f4"),
    ("environment_texture", "i4"),
)

GENERATOR_STATE = _define_record(
    ("world_from_camera", "f8", (3, 3)),  # Row i is the camera's axis i in the level world frame.
    ("image_size_px", "f8", 2),
    ("texture_count", "i8"),
    ("material_count", "i8"),
    ("palette_color", "f8", 3),
    ("color_variety", "f8"),
    ("blank_probability", "f8"),
    ("gloss_probability", "f8"),
    ("clearance_m", "f8"),  # The minimum distance from the camera to an object.
)

SCENE = _define_record(
    ("generator", GENERATOR_STATE),  # The tracer does not read this.
    ("focal_px", "f4"),
    ("principal_point_px", "f4", 2),
    ("filter_px", "f4"),  # The width over which a sample averages texture.
    ("obstacle_inverse_depth", "f4"),  # Of the nearest thin obstacle, which a subsampled depth map can miss; or 0.
    ("body_count", "i4"),
    ("lighting", LIGHTING),
    ("bodies", BODY, MAX_BODIES),
    ("materials", MATERIAL, MAX_MATERIALS),
)

VIEW = _define_record(  # Every field is float32, so that a row of a float32 matrix is a record.
    ("scene_index", "f4"),
    ("position_m", "f4", 3),
    ("focal_px", "f4"),
    ("principal_point_px", "f4", 2),
    ("roll_rad", "f4"),  # Applied to first order.
    ("sun_gain", "f4"),
    ("lamp_gain", "f4"),
    ("sun_offset", "f4", 3),  # Added to the sun's direction, which changes shading and moves highlights.
)
