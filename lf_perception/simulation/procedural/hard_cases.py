"""Objects on which stereo matching typically fails: long thin obstacles, checkerboards and crowded poles."""

from lf_perception.simulation.procedural.compilation import host_function
from lf_perception.simulation.procedural.distributions import (
    QUARTER_TURN,
    bernoulli,
    log_uniform,
    normal,
    sample_angle,
    sample_count,
    sample_distance,
    uniform,
)
from lf_perception.simulation.procedural.materials import add_material, add_plain_material, sample_albedo, set_pattern
from lf_perception.simulation.procedural.objects import add_person
from lf_perception.simulation.procedural.placement import add_body, add_card, get_camera_rotation, sample_ray
from lf_perception.simulation.procedural.records import Pattern, Record, Shape
from lf_perception.simulation.procedural.vectors import (
    Rotation,
    Vector,
    add_scaled,
    compose_rotations,
    make_rotation,
    scale,
    splat,
)


@host_function
def _add_bar(
    scene: Record, shape: Shape, center: Vector, radius: float, half_length: float, rotation: Rotation, material: int
) -> None:
    """Add a bar along the x axis of ``rotation``."""
    if shape == Shape.CARD:
        add_card(scene, center, half_length, radius, rotation, material)
    else:
        add_body(scene, shape, center, (radius, radius, half_length), (rotation[1], rotation[2], rotation[0]), material)


@host_function
def add_thin_obstacle(scene: Record, distance_m: float) -> None:
    """Add a bar, parallel cables or a railing, 1.5 to 14 px wide, whose ends are usually outside the image."""
    m_per_px, kind = distance_m / scene.focal_px, uniform(0.0, 1.0)
    roll = 0.0 if kind < 0.48 else QUARTER_TURN if kind < 0.72 else normal(0.06) if kind < 0.84 else sample_angle()
    slant = make_rotation(bernoulli(0.3) * normal(0.2), 0.0, 0.0)
    rotation = compose_rotations(get_camera_rotation(scene), compose_rotations(make_rotation(0.0, 0.0, roll), slant))
    material = add_material(scene, distance_m, -1.0, 0.0)
    if bernoulli(0.65):
        color = sample_albedo(scene) if bernoulli(0.5) else splat(uniform(0.08, 0.9))
        material = add_plain_material(scene, distance_m, color, -0.2)
        if bernoulli(0.55):  # Exactly uniform.
            scene.materials[material].contrast = scene.materials[material].grain_contrast = 0.0
            scene.materials[material].emission = scene.lighting.ambient + 0.5 * scene.lighting.sun_color[1]
    shape = Shape.CARD if bernoulli(0.35) else Shape.CYLINDER if bernoulli(0.75) else Shape.BOX
    center, radius = scale(sample_ray(scene, -0.08), distance_m), 0.5 * log_uniform(1.5, 14.0) * m_per_px
    image_px = max(scene.generator.image_size_px[0], scene.generator.image_size_px[1])
    half_length = (1.2 * image_px + 200.0 if bernoulli(0.85) else uniform(0.2, 0.6) * image_px) * m_per_px
    bar_count = 1 if bernoulli(0.55) else sample_count(2.0, 6.0)
    spacing = 2.0 * radius + log_uniform(8.0, 70.0) * m_per_px
    for index in range(bar_count):
        position = add_scaled(center, rotation[1], spacing * (index - bar_count // 2))
        _add_bar(scene, shape, position, radius, half_length, rotation, material)
    if bernoulli(0.2):  # The posts of a railing.
        pitch, post_radius = log_uniform(25.0, 250.0) * m_per_px, max(radius * uniform(0.4, 1.2), 0.75 * m_per_px)
        post_length, across = spacing * bar_count * uniform(0.5, 2.0), (rotation[1], rotation[0], rotation[2])
        post_center = add_scaled(center, rotation[1], post_length - spacing * (bar_count // 2))
        side_count = min(int(half_length / pitch), 10)
        for index in range(-side_count, side_count + 1):
            position = add_scaled(post_center, rotation[0], pitch * index)
            _add_bar(scene, shape, position, post_radius, post_length, across, material)
    scene.obstacle_inverse_depth = max(scene.obstacle_inverse_depth, 1.0 / distance_m)


@host_function
def add_calibration_board(scene: Record, distance_m: float) -> None:
    """Add a tilted board with a plain margin around squares of 8 to 60 px, sometimes with a person behind it."""
    square_px = uniform(8.0, 60.0) if bernoulli(0.4) else log_uniform(10.0, 40.0)
    square_m = square_px * distance_m / scene.focal_px
    column_count = sample_count(5.0, max(8.0, min(20.0, 520.0 / square_px)))
    row_count = max(int(column_count * uniform(0.55, 1.0)), 4)
    half_width, half_height = 0.5 * column_count * square_m, 0.5 * row_count * square_m
    index = add_plain_material(scene, distance_m, splat(uniform(0.7, 1.0)), -0.1)
    material, ink = scene.materials[index], splat(uniform(0.08, 0.4))
    material.contrast, material.grain_contrast = log_uniform(0.001, 0.02), log_uniform(0.002, 0.03)
    material.reflectance *= 0.2
    if bernoulli(0.85):
        set_pattern(material, Pattern.CHECKERBOARD, ink, (2.0 * square_m, 2.0 * square_m), (0.5, 0.5))
    else:
        duty = uniform(0.4, 0.8)
        set_pattern(material, Pattern.RECTANGLES, ink, (square_m, square_m), (duty, duty))
    material.pattern_half_size_m[0], material.pattern_half_size_m[1] = half_width, half_height
    max_tilt = min(0.35, 0.15 * distance_m / half_width)  # Keeps the near edge away from the camera.
    roll = normal(0.1) * bernoulli(0.85) if bernoulli(0.85) else sample_angle()
    rotation = compose_rotations(get_camera_rotation(scene), make_rotation(normal(max_tilt), normal(max_tilt), roll))
    center = scale(sample_ray(scene, -0.25), distance_m)
    half_width, half_height = half_width + square_m * uniform(0.3, 2.0), half_height + square_m * uniform(0.3, 1.5)
    add_card(scene, center, half_width, half_height, rotation, index)
    if bernoulli(0.4):
        height_m = half_height * uniform(3.5, 6.0)
        x, y, z = scale(center, 1.0 + (0.15 * height_m + 0.3 * half_width) / distance_m)
        add_person(scene, (x, y + 0.62 * height_m, z), height_m, distance_m)


@host_function
def add_crowded_poles(scene: Record, near_m: float, far_m: float) -> None:
    """Add nearly parallel or crossing cylinders, 5 to 26 px wide and often finely grained."""
    heading, spread = QUARTER_TURN * bernoulli(0.7), log_uniform(0.05, 1.5)
    for _ in range(sample_count(6.0, 30.0)):
        distance_m = sample_distance(near_m, min(far_m, 3.0 * near_m))
        m_per_px, material = distance_m / scene.focal_px, add_material(scene, distance_m, 0.0, 0.0)
        if bernoulli(0.35):
            scene.materials[material].grain_contrast = uniform(0.1, 0.6)
        tilt = compose_rotations(
            make_rotation(0.0, 0.0, heading + normal(spread)), make_rotation(normal(0.15), 0.0, 0.0)
        )
        center, rotation = (
            scale(sample_ray(scene, 0.0), distance_m),
            compose_rotations(get_camera_rotation(scene), tilt),
        )
        radius, half_length = log_uniform(2.5, 13.0) * m_per_px, log_uniform(50.0, 200.0) * m_per_px
        _add_bar(scene, Shape.CYLINDER, center, radius, half_length, rotation, material)
