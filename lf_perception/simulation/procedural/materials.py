"""Random materials. Each ``add_`` function appends one to the scene and returns its index."""

import math

from lf_perception.simulation.procedural.compilation import host_function
from lf_perception.simulation.procedural.distributions import (
    QUARTER_TURN,
    bernoulli,
    log_uniform,
    sample_angle,
    sample_count,
    uniform,
)
from lf_perception.simulation.procedural.records import MAX_MATERIALS, Mask, Pattern, Record
from lf_perception.simulation.procedural.textures import GENERATOR_COUNT
from lf_perception.simulation.procedural.vectors import Vector, lerp, load_vector, scale, splat, store_vector

Pair = tuple[float, float]
_MASKS = tuple(Mask)


@host_function
def sample_albedo(scene: Record) -> Vector:
    """Draw a colour near the scene's palette."""
    chroma = uniform(0.0, 1.0) * uniform(0.5, 1.0)
    tint = 1.0 - uniform(0.0, chroma), 1.0 - uniform(0.0, chroma), 1.0 - uniform(0.0, chroma)
    generator = scene.generator
    return lerp(load_vector(generator.palette_color), scale(tint, uniform(0.12, 1.0)), generator.color_variety)


@host_function
def sample_texture(scene: Record) -> int:
    """Draw the index of any texture."""
    return sample_count(0.0, float(scene.generator.texture_count))


@host_function
def sample_mask_kind() -> Mask:
    """Draw any kind of mask."""
    return _MASKS[sample_count(0.0, 4.0)]


@host_function
def sample_mask_texture(scene: Record, kind: Mask) -> int:
    """Draw the index of a texture whose mask is of ``kind``."""
    return sample_texture(scene) // 4 * 4 + kind.value


@host_function
def add_material(scene: Record, distance_m: float, blank_bias: float, gloss_bias: float) -> int:
    """Add a material whose texture resolves at ``distance_m``. A full table overwrites its last entry.

    ``blank_bias`` and ``gloss_bias`` are added to the scene's probabilities of a blank and of a glossy surface.
    """
    generator = scene.generator
    index = min(generator.material_count, MAX_MATERIALS - 1)
    generator.material_count = index + 1
    material, px_per_m = scene.materials[index], scene.focal_px / distance_m
    is_blank = bernoulli(generator.blank_probability + blank_bias)
    is_glossy = bernoulli(generator.gloss_probability + gloss_bias)

    store_vector(material.color, sample_albedo(scene))
    material.texture, material.texels_per_m = sample_texture(scene), log_uniform(0.3, 3.0) * px_per_m
    angle = QUARTER_TURN * bernoulli(0.5) if bernoulli(0.65) else sample_angle()
    material.texture_direction[0], material.texture_direction[1] = math.cos(angle), math.sin(angle)
    contrast = log_uniform(0.05, 0.4) if bernoulli(0.45) else uniform(0.3, 1.1)
    material.contrast = log_uniform(0.003, 0.06) if is_blank else contrast
    material.saturation = uniform(0.0, 0.3 if bernoulli(0.5) else 1.0)

    store_vector(material.decal_color, sample_albedo(scene))
    material.decal_texture, material.decal_contrast = sample_texture(scene), log_uniform(0.02, 1.0)
    material.decal_mask = sample_mask_texture(scene, Mask.BLOBS if bernoulli(0.5) else sample_mask_kind())
    material.decal_coverage = bernoulli(0.25) * log_uniform(0.03, 0.6)
    material.decal_texels_per_m = log_uniform(0.1, 1.0) * px_per_m

    material.grain_texture = sample_texture(scene) // GENERATOR_COUNT * GENERATOR_COUNT
    material.grain_contrast = log_uniform(0.004, 0.08 if is_blank else 0.5)
    material.grain_texels_per_m = log_uniform(0.35, 2.1) * px_per_m

    material.gloss, material.shininess = is_glossy * log_uniform(0.03, 2.0), log_uniform(5.0, 500.0)
    material.reflectance = is_glossy * log_uniform(0.005, 0.35)
    material.pattern, material.emission = Pattern.NONE.value, 0.0
    return index


@host_function
def add_plain_material(scene: Record, distance_m: float, color: Vector, gloss_bias: float) -> int:
    """Add a blank material of ``color`` with no decal."""
    index = add_material(scene, distance_m, 1.0, gloss_bias)
    store_vector(scene.materials[index].color, color)
    scene.materials[index].decal_coverage = 0.0
    return index


@host_function
def set_pattern(material: Record, pattern: Pattern, color: Vector, period_m: Pair, duty: Pair) -> None:
    """Cover ``material`` with a matte, uniform pattern that has no margin."""
    material.pattern, material.pattern_variation, material.pattern_reflectance = pattern.value, 0.0, 0.0
    store_vector(material.pattern_color, color)
    for axis in range(2):
        material.pattern_period_m[axis], material.pattern_duty[axis] = period_m[axis], duty[axis]
        material.pattern_half_size_m[axis] = period_m[axis] * uniform(500.0, 501.0)


@host_function
def set_tiles(scene: Record, material: Record, size_m: float) -> None:
    """Cover ``material`` with a checkerboard, tiles with joints, or slats, about ``size_m`` across."""
    color = sample_albedo(scene) if bernoulli(0.5) else scale(load_vector(material.color), uniform(0.5, 1.3))
    if bernoulli(0.3):
        set_pattern(material, Pattern.CHECKERBOARD, color, (2.0 * size_m, 2.0 * size_m), (0.5, 0.5))
    elif bernoulli(0.7):
        duty, aspect = uniform(0.85, 0.98), 1.0 if bernoulli(0.6) else log_uniform(0.25, 4.0)
        set_pattern(material, Pattern.RECTANGLES, color, (size_m, size_m * aspect), (duty, duty))
        material.pattern_variation = bernoulli(0.6) * uniform(0.0, 0.2)
    else:
        duty = uniform(0.4, 0.95)
        duties = (duty, 1.0) if bernoulli(0.5) else (1.0, duty)
        set_pattern(material, Pattern.RECTANGLES, color, (0.5 * size_m, 0.5 * size_m), duties)


@host_function
def set_windows(material: Record, period_m: Pair, duty: Pair) -> None:
    """Cover ``material`` with dark reflective rectangles."""
    set_pattern(material, Pattern.RECTANGLES, splat(log_uniform(0.05, 0.35)), period_m, duty)
    material.pattern_variation, material.pattern_reflectance = uniform(0.0, 0.6), log_uniform(0.01, 0.3)
