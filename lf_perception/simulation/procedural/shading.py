"""The linear radiance of a surface point or of the sky."""

import math
from typing import Any

import numpy as np

from lf_perception.simulation.procedural.compilation import device_function
from lf_perception.simulation.procedural.intersection import BOX, get_unit_normal, project_to_surface
from lf_perception.simulation.procedural.records import Pattern, Record
from lf_perception.simulation.procedural.texture_sampling import sample_color, sample_mask
from lf_perception.simulation.procedural.textures import Atlas
from lf_perception.simulation.procedural.vectors import (
    Vector,
    add,
    add_scaled,
    clamp,
    combine_rows,
    dot,
    floor,
    lerp,
    load_rows,
    load_vector,
    multiply,
    normalize,
    project_on_rows,
    scale,
    splat,
    subtract,
)

Pair = tuple[float, float]
_NO_PATTERN, _CHECKERBOARD = int(Pattern.NONE), int(Pattern.CHECKERBOARD)


@device_function
def _hash_cell(x: float, y: float) -> tuple[Any, Any]:
    """Return two pseudorandom values from 0 to 1 for the unit cell that contains (x, y)."""
    bits = (int(floor(x)) * 0x2545F491 + int(floor(y)) * 0x61C88647) & 0x7FFFFFFF
    bits = ((bits ^ (bits >> 15)) * 0x7FEB352D) & 0x7FFFFFFF
    bits = ((bits ^ (bits >> 13)) * 0x446CA68B) & 0x7FFFFFFF
    return np.float32((bits >> 23) & 255) * (1 / 255), np.float32((bits >> 15) & 255) * (1 / 255)


@device_function
def _modulate_color(color: Vector, texel: Vector, contrast: float) -> Vector:
    return multiply(color, add_scaled(splat(1.0 - contrast), texel, 2.0 * contrast))


@device_function
def _compute_albedo(material: Record, atlas: Atlas, u: float, v: float, footprint_m: float) -> Vector:
    """Return the linear albedo of the texture and the decal at (u, v) metres."""
    density = material.texels_per_m
    texel = sample_color(atlas, material.texture, u * density, v * density, footprint_m * density)
    texel = lerp(splat(texel[1]), texel, material.saturation)
    color = _modulate_color(load_vector(material.color), texel, material.contrast)
    if material.decal_coverage > 0.0:
        mask_density = material.decal_texels_per_m
        excess = sample_mask(atlas, material.decal_mask, u * mask_density, v * mask_density)
        excess += material.decal_coverage - 1.0
        weight = clamp(0.5 + excess / (0.06 * footprint_m * mask_density + 0.004), 0.0, 1.0)
        if weight > 0.0:
            texel = sample_color(atlas, material.decal_texture, v * density, u * density, footprint_m * density)
            decal = _modulate_color(load_vector(material.decal_color), texel, material.decal_contrast)
            color = lerp(color, decal, weight)
    return multiply(color, color)


@device_function
def _compute_grain(material: Record, atlas: Atlas, u: float, v: float, footprint_m: float) -> float:
    density = material.grain_texels_per_m
    texel = sample_color(
        atlas, material.grain_texture, (u + v) * density, (u - v) * density, 1.41 * footprint_m * density
    )
    return 1.0 + material.grain_contrast * (4.0 * texel[1] - 2.0)


@device_function
def _integrate_pulses(phase: float, duty: float) -> float:
    return floor(phase) * duty + min(phase - floor(phase), duty)


@device_function
def _filter_pulses(phase: float, width: float, duty: float) -> float:
    """Return the mean, over ``width`` around ``phase``, of a wave that is 1 for the first ``duty`` of each period."""
    phase, width = phase - floor(phase), max(width, 1e-3)
    return (_integrate_pulses(phase + 0.5 * width, duty) - _integrate_pulses(phase - 0.5 * width, duty)) / width


@device_function
def _compute_pattern(material: Record, position_m: Pair, footprint_m: Pair) -> tuple[float, Vector]:
    """Return the pattern's box-filtered coverage and its linear albedo."""
    half_size, period, duty = material.pattern_half_size_m, material.pattern_period_m, material.pattern_duty
    # The filter stays inside the pattern's extent; the margin is blended in below.
    x = clamp(position_m[0] + half_size[0], 0.5 * footprint_m[0], 2.0 * half_size[0] - 0.5 * footprint_m[0]) / period[0]
    y = clamp(position_m[1] + half_size[1], 0.5 * footprint_m[1], 2.0 * half_size[1] - 0.5 * footprint_m[1]) / period[1]
    along_x = _filter_pulses(x, footprint_m[0] / period[0], duty[0])
    along_y = _filter_pulses(y, footprint_m[1] / period[1], duty[1])
    coverage = along_x * along_y
    if material.pattern == _CHECKERBOARD:
        coverage = along_x + along_y - 2.0 * coverage
    coverage *= clamp(0.5 + (half_size[0] - abs(position_m[0])) / footprint_m[0], 0.0, 1.0)
    coverage *= clamp(0.5 + (half_size[1] - abs(position_m[1])) / footprint_m[1], 0.0, 1.0)
    # Cell borders lie midway between rectangles, where the coverage is 0.
    random_value = _hash_cell(x + 0.5 - 0.5 * duty[0], y + 0.5 - 0.5 * duty[1])[0]
    color = scale(load_vector(material.pattern_color), 1.0 + material.pattern_variation * (2.0 * random_value - 1.0))
    return coverage, multiply(color, color)


@device_function
def _compute_surface_footprint(body: Record, unit_normal: Vector, unit_ray: Vector, pixel_m: float) -> Pair:
    """Return a pixel's extent along the two texture axes, from the ray differentials on the tangent plane."""
    rows = load_rows(body.unit_from_camera)
    along_x, along_y = project_on_rows(rows, (pixel_m, 0.0, 0.0)), project_on_rows(rows, (0.0, pixel_m, 0.0))
    incidence = dot(unit_normal, unit_ray)
    inverse = -1.0 / (incidence if abs(incidence) > 1e-9 else 1e-9)
    du_dx, dv_dx = project_to_surface(
        body, unit_normal, add_scaled(along_x, unit_ray, dot(unit_normal, along_x) * inverse)
    )
    du_dy, dv_dy = project_to_surface(
        body, unit_normal, add_scaled(along_y, unit_ray, dot(unit_normal, along_y) * inverse)
    )
    return math.sqrt(du_dx * du_dx + du_dy * du_dy + 1e-14), math.sqrt(dv_dx * dv_dx + dv_dy * dv_dy + 1e-14)


@device_function
def _compute_sun_visibility(lighting: Record, atlas: Atlas, point: Vector, footprint_m: float) -> float:
    if lighting.shadow_strength == 0.0:
        return 1.0
    sun, density = load_vector(lighting.sun_direction), lighting.shadow_texels_per_m
    x, y, z = add_scaled(point, sun, -dot(point, sun))
    mask = sample_mask(atlas, lighting.shadow_mask, (x + 0.6 * y) * density, (z - 0.6 * y) * density)
    sharpness = 1.0 / (1.0 / lighting.shadow_sharpness + 0.05 * footprint_m * density)
    return 1.0 - lighting.shadow_strength * clamp((0.5 - mask) * sharpness, 0.0, 1.0)


@device_function
def _compute_projector_light(scene: Record, point: Vector) -> float:
    """Return the irradiance from one jittered Gaussian dot in each cell of a grid."""
    pitch_px = scene.lighting.projector_pitch_px
    cells_per_m = scene.focal_px / (pitch_px * max(point[2], 1e-3))
    x, y = point[0] * cells_per_m, point[1] * cells_per_m
    jitter_x, jitter_y = _hash_cell(x, y)
    dx, dy = (x - floor(x) - 0.25 - 0.5 * jitter_x) * pitch_px, (y - floor(y) - 0.25 - 0.5 * jitter_y) * pitch_px
    return scene.lighting.projector_power / (dot(point, point) + 1e-6) * math.exp(-0.45 * (dx * dx + dy * dy))


@device_function
def _compute_fill_light(scene: Record, view: Record, point: Vector, normal: Vector) -> float:
    """Return the irradiance from the ambient light, the lamp and the projector."""
    lighting = scene.lighting
    to_lamp = subtract(load_vector(lighting.lamp_position_m), point)
    falloff = lighting.lamp_power / (dot(to_lamp, to_lamp) + 0.5 * lighting.lamp_power + 1e-3)
    irradiance = lighting.ambient * (1.0 + 0.45 * dot(normal, load_vector(lighting.up)))
    irradiance += view.lamp_gain * falloff * max(dot(normal, normalize(to_lamp)), 0.0)
    if lighting.projector_power > 0.0:
        irradiance += _compute_projector_light(scene, point)
    return irradiance


@device_function
def shade_sky(lighting: Record, atlas: Atlas, ray: Vector) -> Vector:
    """Return the radiance along a ray that hits nothing."""
    x, y, _ = normalize(ray)
    cloud = sample_color(atlas, lighting.environment_texture, x * 300.0, y * 700.0, 4.0)[1]
    return scale(load_vector(lighting.sky_color), 1.0 + lighting.cloud_contrast * (2.0 * cloud - 1.0))


@device_function
def shade_body(
    scene: Record, view: Record, atlas: Atlas, body_index: int, ray: Vector, depth: float
) -> tuple[Vector, float]:
    """Return the radiance of the hit at ``depth``, and the cosine between the ray and the normal."""
    body, lighting = scene.bodies[body_index], scene.lighting
    material, rows = scene.materials[body.material], load_rows(body.unit_from_camera)
    point, direction = add_scaled(load_vector(view.position_m), ray, depth), normalize(ray)
    unit_point = project_on_rows(rows, subtract(point, load_vector(body.center_m)))
    unit_normal = get_unit_normal(body.shape, unit_point)
    normal = normalize(combine_rows(rows, unit_normal))
    normal = scale(normal, -1.0 if dot(normal, direction) > 0.0 else 1.0)
    cosine = -dot(normal, direction)
    if body.is_rounded and body.shape == BOX:
        bulge = multiply(multiply(unit_point, multiply(unit_point, unit_point)), load_vector(body.half_size_m))
        normal = normalize(add_scaled(normal, combine_rows(rows, bulge), 0.7))

    pixel_m = depth / view.focal_px
    footprint_m = pixel_m * scene.filter_px * max(1.0, 0.45 / max(cosine, 0.02))
    x, y = project_to_surface(body, unit_normal, unit_point)
    cos_angle, sin_angle = material.texture_direction[0], material.texture_direction[1]
    offset_m = 0.37 * np.float32(body_index - body.material)  # Differs between bodies that share a material.
    u, v = x * cos_angle + y * sin_angle + offset_m, y * cos_angle - x * sin_angle
    albedo, reflectance = _compute_albedo(material, atlas, u, v, footprint_m), material.reflectance
    if material.pattern != _NO_PATTERN:
        footprints = _compute_surface_footprint(body, unit_normal, project_on_rows(rows, ray), pixel_m)
        coverage, pattern_albedo = _compute_pattern(material, (x, y), footprints)
        albedo = lerp(albedo, pattern_albedo, coverage)
        reflectance += coverage * material.pattern_reflectance
    albedo = scale(albedo, _compute_grain(material, atlas, u, v, footprint_m))
    if material.emission > 0.0:
        return scale(albedo, material.emission), cosine

    sun = normalize(add(load_vector(lighting.sun_direction), load_vector(view.sun_offset)))
    sun_strength = view.sun_gain * _compute_sun_visibility(lighting, atlas, point, footprint_m)
    fill_light = splat(_compute_fill_light(scene, view, point, normal))
    light = add_scaled(fill_light, load_vector(lighting.sun_color), sun_strength * max(dot(normal, sun), 0.0))
    radiance = multiply(albedo, light)
    if material.gloss > 0.0 or reflectance > 0.0:
        mirrored = add_scaled(direction, normal, -2.0 * dot(normal, direction))
        blur_texels = 2.0 if material.shininess > 100.0 else 8.0
        u, v = mirrored[0] * 200.0 + mirrored[2] * 90.0, mirrored[1] * 200.0
        environment = sample_color(atlas, lighting.environment_texture, u, v, blur_texels)
        fresnel = 1.0 + 2.0 * (1.0 - cosine) * (1.0 - cosine)
        lobe = math.exp(material.shininess * math.log(clamp(dot(mirrored, sun), 1e-3, 1.0)))
        radiance = add(radiance, splat(material.gloss * sun_strength * lobe))
        radiance = add_scaled(
            radiance, multiply(environment, environment), 3.0 * reflectance * fresnel * lighting.ambient
        )
    return radiance, cosine
