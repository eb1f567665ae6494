"""Objects that float in view or stand on a floor."""

from lf_perception.simulation.procedural.compilation import host_function
from lf_perception.simulation.procedural.distributions import (
    QUARTER_TURN,
    bernoulli,
    log_uniform,
    normal,
    sample_angle,
    sample_count,
    sample_distance,
    sample_normal_vector,
    sample_rotation,
    sample_sign,
    sample_size,
    sample_solid,
    uniform,
)
from lf_perception.simulation.procedural.materials import (
    add_material,
    add_plain_material,
    sample_albedo,
    sample_mask_kind,
    set_tiles,
    set_windows,
)
from lf_perception.simulation.procedural.placement import (
    add_body,
    add_card,
    get_camera_rotation,
    sample_ray,
    set_cutout,
)
from lf_perception.simulation.procedural.records import Mask, Record, Shape
from lf_perception.simulation.procedural.vectors import (
    Rotation,
    Vector,
    add,
    add_scaled,
    combine_rows,
    compose_rotations,
    make_rotation,
    multiply,
    scale,
    splat,
    store_vector,
)


@host_function
def _add_rods(scene: Record, center: Vector, distance_m: float, material: int) -> None:
    """Add parallel or fanned thin cylinders."""
    m_per_px = distance_m / scene.focal_px
    radius, half_length = log_uniform(0.5, 7.0) * m_per_px, log_uniform(20.0, 400.0) * m_per_px
    fan_angle = bernoulli(0.4) * uniform(0.1, 0.7)
    heading = QUARTER_TURN * bernoulli(0.5) if bernoulli(0.6) else sample_angle()
    tilt = make_rotation(0.0, QUARTER_TURN + normal(0.25), 0.0)
    spacing = sample_normal_vector((3.6 if fan_angle > 0.0 else 18.0) * m_per_px)
    for index in range(int(log_uniform(1.0, 8.0))):
        rotation = compose_rotations(make_rotation(0.0, 0.0, heading + fan_angle * index), tilt)
        position = add_scaled(center, spacing, float(index))
        add_body(scene, Shape.CYLINDER, position, (radius, radius, half_length), rotation, material)


@host_function
def _add_cluster(scene: Record, center: Vector, half_size: Vector, distance_m: float, material: int) -> None:
    """Add overlapping solids that form one irregular object."""
    radius = 0.5 * (half_size[0] + half_size[2])
    shape = Shape.ELLIPSOID if bernoulli(0.6) else sample_solid()
    for _ in range(sample_count(3.0, 9.0)):
        size = scale((log_uniform(0.15, 0.9), log_uniform(0.15, 0.9), log_uniform(0.3, 1.1)), radius)
        position = add(center, multiply(sample_normal_vector(0.45), half_size))
        part_material = add_material(scene, distance_m, 0.0, 0.0) if bernoulli(0.25) else material
        add_body(scene, shape, position, size, sample_rotation(), part_material)


@host_function
def _add_furniture(
    scene: Record, center: Vector, half_size: Vector, rotation: Rotation, distance_m: float, material: int
) -> None:
    """Add a table or a shelf on four legs, with items on each board."""
    half_x, half_y, half_z = half_size
    leg = max(log_uniform(0.03, 0.14) * min(half_x, half_z), 0.7 * distance_m / scene.focal_px)
    for x in (leg - half_x, half_x - leg):
        for z in (leg - half_z, half_z - leg):
            position = add(center, combine_rows(rotation, (x, 0.0, z)))
            add_body(scene, Shape.BOX, position, (leg, half_y, leg), rotation, material)
    board_count = 1 if bernoulli(0.6) else sample_count(2.0, 5.0)
    board_material = material if bernoulli(0.5) else add_material(scene, distance_m, 0.1, 0.2)
    for index in range(board_count):
        y = half_y * (2.0 * index / board_count - 1.0)
        board_size = 1.04 * half_x, leg, 1.04 * half_z
        add_body(scene, Shape.BOX, add_scaled(center, rotation[1], y), board_size, rotation, board_material)
        for _ in range(sample_count(0.0, 4.0)):
            size = scale(sample_size(0.06, 0.37), half_y)
            offset = combine_rows(rotation, (uniform(-0.8, 0.8) * half_x, y - size[2], uniform(-0.8, 0.8) * half_z))
            upright = compose_rotations(rotation, make_rotation(normal(0.5), -QUARTER_TURN, 0.0))
            add_body(
                scene, sample_solid(), add(center, offset), size, upright, add_material(scene, distance_m, 0.0, 0.0)
            )


@host_function
def add_floating_object(scene: Record, near_m: float, far_m: float) -> None:
    """Add rods, a cluster, furniture, a card or a solid anywhere in view."""
    distance_m, kind = sample_distance(near_m, far_m), uniform(0.0, 1.0)
    radius = distance_m * min(log_uniform(6.0, 130.0) / scene.focal_px, 0.3)
    center, half_size = scale(sample_ray(scene, 0.15), distance_m + 0.5 * radius), scale(sample_size(0.35, 1.5), radius)
    material = add_material(scene, distance_m, 0.5 if kind < 0.12 else 0.0, 0.0)
    if bernoulli(0.04):
        set_tiles(scene, scene.materials[material], log_uniform(6.0, 40.0) * distance_m / scene.focal_px)
    if kind < 0.12:
        _add_rods(scene, center, distance_m, material)
    elif kind < 0.24:
        _add_cluster(scene, center, half_size, distance_m, material)
    elif kind < 0.28:
        _add_furniture(scene, center, half_size, sample_rotation(), distance_m, material)
    elif kind < 0.5:
        tilt = make_rotation(normal(0.6), normal(0.6), bernoulli(0.5) * sample_angle())
        rotation = compose_rotations(get_camera_rotation(scene), tilt)
        card = add_card(scene, center, 1.5 * half_size[0], 1.5 * half_size[1], rotation, material)
        if kind < 0.4:
            set_cutout(scene, card, Mask.BLOBS, uniform(0.1, 0.5), log_uniform(0.25, 1.3))
        elif kind < 0.45:
            set_cutout(scene, card, sample_mask_kind(), uniform(0.45, 0.85), log_uniform(0.5, 2.2))
    else:
        body = add_body(scene, sample_solid(), center, half_size, sample_rotation(), material)
        if bernoulli(0.12):
            set_cutout(scene, body, sample_mask_kind(), uniform(0.3, 0.75), log_uniform(0.4, 1.8))


@host_function
def _add_part(
    scene: Record,
    shape: Shape,
    base: Vector,
    rotation: Rotation,
    size: Vector,
    offset: Vector,
    extent: Vector,
    material: int,
) -> Record:
    """Add a part of an object at ``base``. ``offset`` and the half size ``extent`` are in units of ``size``."""
    center, (x, y, z) = add(base, combine_rows(rotation, multiply(offset, size))), multiply(extent, size)
    if shape == Shape.CYLINDER:  # Its axis runs across the object.
        return add_body(scene, shape, center, (z, y, x), (rotation[2], rotation[1], rotation[0]), material)
    return add_body(scene, shape, center, (x, y, z), rotation, material)


@host_function
def add_vehicle(scene: Record, base: Vector, yaw: float, size_factor: float, distance_m: float) -> None:
    """Add a glossy car or van with windows, wheels, lights and a shadow. ``base`` is on the floor."""
    is_van, rotation = bernoulli(0.2), make_rotation(yaw, 0.0, 0.0)
    size = scale(
        (uniform(0.8, 0.95), uniform(1.9, 2.5) if is_van else uniform(1.35, 1.65), uniform(1.8, 2.4)), size_factor
    )
    color = splat(log_uniform(0.06, 1.0)) if bernoulli(0.65) else sample_albedo(scene)
    paint, cabin = add_plain_material(scene, distance_m, color, 1.0), add_plain_material(scene, distance_m, color, 1.0)
    scene.materials[paint].reflectance = scene.materials[cabin].reflectance = log_uniform(0.02, 0.35)
    scene.materials[paint].decal_coverage = bernoulli(0.2) * uniform(0.0, 0.15)
    set_windows(scene.materials[cabin], (uniform(1.0, 1.7) * size_factor, 10.0), (uniform(0.8, 0.93), 1.0))
    scene.materials[cabin].pattern_half_size_m[1] = size[1] * uniform(0.15, 0.2)
    rubber = add_plain_material(scene, distance_m, splat(uniform(0.03, 0.15)), -1.0)
    trim, light = add_material(scene, distance_m, -0.3, 0.5), add_material(scene, distance_m, 0.0, 0.8)

    shape = Shape.BOX if is_van or bernoulli(0.7) else Shape.CYLINDER
    _add_part(scene, shape, base, rotation, size, (0.0, -0.37, 0.0), (1.0, 0.23, 0.95), paint).is_rounded = 1
    _add_part(scene, Shape.ELLIPSOID, base, rotation, size, (0.0, -0.42, 0.0), (1.1, 0.28, 1.1), paint)
    shape, cabin_z = Shape.BOX if is_van or bernoulli(0.4) else Shape.CYLINDER, normal(0.12)
    extent = (0.92, 0.22, 0.8 if is_van else 0.5) if shape == Shape.BOX else (0.88, 0.4, uniform(0.55, 0.75))
    offset = 0.0, extent[1] - 1.0, cabin_z
    _add_part(scene, shape, base, rotation, size, offset, extent, cabin).is_rounded = 1
    _add_part(scene, Shape.BOX, base, rotation, size, (0.0, 0.0, 0.0), (1.05, 0.004, 1.0), rubber)
    _add_part(scene, Shape.BOX, base, rotation, size, (0.0, -0.3, 0.0), (uniform(0.3, 0.9), 0.05, 1.02), trim)
    for side in (-1.0, 1.0):
        _add_part(scene, Shape.BOX, base, rotation, size, (0.75 * side, -0.47, 0.0), (0.18, 0.05, 0.97), light)
        wheel_size = 1.03, 0.21, 0.21 * size[1] / size[2]
        _add_part(scene, Shape.CYLINDER, base, rotation, size, (0.0, -0.21, 0.6 * side), wheel_size, rubber)
        hub_size = 1.04, 0.6 * wheel_size[1], 0.6 * wheel_size[2]
        _add_part(scene, Shape.CYLINDER, base, rotation, size, (0.0, -0.21, 0.6 * side), hub_size, trim)


@host_function
def add_person(scene: Record, base: Vector, height_m: float, distance_m: float) -> None:
    """Add a figure of ellipsoids. ``base`` is on the floor."""
    rotation, size = make_rotation(sample_angle(), 0.0, 0.0), splat(height_m)
    shirt, trousers = add_material(scene, distance_m, 0.2, -1.0), add_material(scene, distance_m, 0.2, -1.0)
    _add_part(scene, Shape.ELLIPSOID, base, rotation, size, (0.0, -0.65, 0.0), (0.12, 0.22, 0.08), shirt)
    _add_part(scene, Shape.ELLIPSOID, base, rotation, size, (0.0, -0.92, 0.0), (0.05, 0.07, 0.06), trousers)
    for side in (-1.0, 1.0):
        _add_part(
            scene,
            Shape.ELLIPSOID,
            base,
            rotation,
            size,
            (0.06 * side, -0.27, normal(0.03)),
            (0.05, 0.3, 0.05),
            trousers,
        )
        _add_part(
            scene, Shape.ELLIPSOID, base, rotation, size, (0.14 * side, -0.63, normal(0.03)), (0.03, 0.19, 0.03), shirt
        )


@host_function
def add_foliage(scene: Record, center: Vector, radius_m: float, distance_m: float) -> None:
    """Add a bush or the crown of a tree."""
    leaves = add_material(scene, distance_m, -1.0, -0.3)
    if bernoulli(0.7):
        color = scale((uniform(0.5, 1.1), 1.0, uniform(0.3, 0.7)), uniform(0.2, 0.6))
        store_vector(scene.materials[leaves].color, color)
        scene.materials[leaves].grain_contrast = uniform(0.3, 0.9)
    for _ in range(sample_count(1.0, 5.0)):
        position, size = add(center, sample_normal_vector(0.6 * radius_m)), scale(sample_size(0.6, 1.4), radius_m)
        body = add_body(scene, Shape.ELLIPSOID, position, size, sample_rotation(), leaves)
        set_cutout(scene, body, Mask.FOLIAGE, uniform(0.15, 0.7), log_uniform(0.5, 1.8))


@host_function
def add_pole(scene: Record, base: Vector, height_m: float, radius_m: float, distance_m: float) -> Vector:
    """Add a nearly vertical cylinder, at least 1.2 px wide, and return its top."""
    radius_m = max(radius_m, 0.6 * distance_m / scene.focal_px)
    rotation = compose_rotations(make_rotation(0.0, 0.0, normal(0.03)), make_rotation(0.0, QUARTER_TURN, 0.0))
    center, material = add_scaled(base, rotation[2], -0.5 * height_m), add_material(scene, distance_m, 0.2, 0.0)
    add_body(scene, Shape.CYLINDER, center, (radius_m, radius_m, 0.5 * height_m), rotation, material)
    return add_scaled(base, rotation[2], -height_m)


@host_function
def add_standing_object(
    scene: Record, floor_y: float, near_m: float, far_m: float, size_factor: float, yaw: float
) -> None:
    """Add an object on the floor at height ``floor_y``. A ``size_factor`` of 1 is the size of furniture."""
    distance_m, kind = sample_distance(near_m, far_m), uniform(0.0, 1.0)
    x, _, z = scale(sample_ray(scene, 0.15), distance_m)
    half_x, half_y, half_z = half_size = scale(sample_size(0.15, 0.85), size_factor)
    yaw = yaw + QUARTER_TURN * bernoulli(0.3) if bernoulli(0.6) else sample_angle()
    base, center, rotation = (x, floor_y, z), (x, floor_y - half_y, z), make_rotation(yaw, 0.0, 0.0)
    material = add_material(scene, distance_m, 0.0, 0.0)
    if kind < 0.2:
        if bernoulli(0.2):
            set_tiles(scene, scene.materials[material], half_x * log_uniform(0.15, 1.0))
        add_body(scene, Shape.BOX, center, half_size, rotation, material)
    elif kind < 0.29:
        upright = make_rotation(yaw, -QUARTER_TURN, 0.0)
        add_body(scene, sample_solid(), center, (0.6 * half_x, 0.6 * half_x, half_y), upright, material)
    elif kind < 0.49:
        _add_furniture(scene, center, half_size, rotation, distance_m, material)
    elif kind < 0.58:
        _add_cluster(scene, center, (0.6 * half_x, 1.3 * half_y, 0.6 * half_x), distance_m, material)
    elif kind < 0.66:
        fence = add_card(scene, center, 3.0 * half_x, half_y, rotation, material)
        set_cutout(scene, fence, Mask.MESH if bernoulli(0.5) else Mask.BARS, uniform(0.4, 0.88), log_uniform(0.6, 2.2))
    elif kind < 0.7:
        add_vehicle(scene, base, yaw, 0.42 * size_factor * uniform(0.6, 1.2), distance_m)
    elif kind < 0.76:
        add_person(scene, base, uniform(1.2, 1.9), distance_m)
    else:
        top = add_pole(scene, base, half_y * uniform(2.0, 5.0), log_uniform(0.008, 0.08) * size_factor, distance_m)
        if kind < 0.86:
            add_card(
                scene,
                add_scaled(top, rotation[0], 0.1 * half_x * sample_sign()),
                0.4 * half_x,
                0.4 * half_z,
                rotation,
                material,
            )
        else:
            add_foliage(scene, top if bernoulli(0.6) else center, half_x, distance_m)
