"""Antialiased rendering of pixels, and the CPU's loop over tiles. ``cuda_tracer`` has the GPU's."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lf_perception.simulation.procedural.compilation import device_function, entry_point, float32, host_function, int64
from lf_perception.simulation.procedural.intersection import BOX, MISS, intersect_body, overlaps_frustum
from lf_perception.simulation.procedural.records import MAX_BODIES, SCENE, VIEW, Record
from lf_perception.simulation.procedural.shading import shade_body, shade_sky
from lf_perception.simulation.procedural.textures import Atlas
from lf_perception.simulation.procedural.vectors import Vector, add, clamp, floor, load_vector, scale

TILE_PX = 16
"""Bodies are culled once for each square tile of this size."""
PINHOLE_SAMPLE_COUNT = 5
"""Samples in every pixel of a pinhole view."""
_EDGE_SAMPLE_COUNT = 13
_MAX_RADIANCE: Any = float32(6.0)


@device_function
def get_pinhole_ray(view: Record, column: float, row: float) -> Vector:
    """Return the ray through an image position."""
    x, y = (column - view.principal_point_px[0]) / view.focal_px, (row - view.principal_point_px[1]) / view.focal_px
    return x - view.roll_rad * y, y + view.roll_rad * x, 1.0


@device_function
def get_pinhole_frustum(view: Record, left: int, top: int) -> tuple[Vector, Vector]:
    """Return two rays that bound the tile whose first pixel is (left, top), with a margin for the view's roll."""
    column, row, size = float32(left), float32(top), float32(TILE_PX)
    return get_pinhole_ray(view, column - 2.0, row - 2.0), get_pinhole_ray(view, column + size + 1.0, row + size + 1.0)


@device_function
def _find_nearest_hit(
    scene: Record, atlas: Atlas, candidates: Any, candidate_count: int, eye: Vector, ray: Vector
) -> tuple[int, float]:
    """Return the index of the nearest body among ``candidates`` and its depth, or -1 and ``MISS``."""
    nearest_index, nearest_depth = -1, MISS
    for position in range(candidate_count):
        depth = intersect_body(scene.bodies[candidates[position]], atlas, eye, ray, nearest_depth)
        if depth < nearest_depth:
            nearest_index, nearest_depth = candidates[position], depth
    return nearest_index, nearest_depth


@device_function
def _trace_pixel(
    scene: Record, view: Record, atlas: Atlas, candidates: Any, candidate_count: int, ray: Vector, sample_count: int
) -> tuple[Vector, float]:
    """Return the mean radiance of a Fibonacci lattice of samples around ``ray``, and the inverse depth along it.

    ``sample_count`` is 1, 5 or 13, or 0 for the inverse depth alone.
    """
    step_x = 1.0 / float32(max(sample_count, 1))
    step_y, spread = step_x * floor(0.4 * float32(sample_count) + 0.1), 1.05 / view.focal_px
    total = center_color = (0.0, 0.0, 0.0)
    center_index, center_depth, is_center_smooth = -1, MISS, False
    for sample in range(max(sample_count, 1)):
        x, y = step_x * float32(sample) + 0.5, step_y * float32(sample) + 0.5
        sample_ray = ray[0] + (x - floor(x) - 0.5) * spread, ray[1] + (y - floor(y) - 0.5) * spread, 1.0
        index, depth = _find_nearest_hit(
            scene, atlas, candidates, candidate_count, load_vector(view.position_m), sample_ray
        )
        if sample == 0:
            center_index, center_depth = index, depth
        if sample_count == 0:
            break
        # Texture lookups are prefiltered, so further samples of the same smooth surface reuse the centre's colour.
        color = center_color
        if not (is_center_smooth and index == center_index and abs(depth - center_depth) < 0.004 * depth):
            if index < 0:
                color, is_smooth = shade_sky(scene.lighting, atlas, sample_ray), True
            else:
                color, cosine = shade_body(scene, view, atlas, index, sample_ray, depth)
                is_smooth = cosine > 0.45 and scene.bodies[index].shape != BOX
            red, green, blue = color
            color = clamp(red, 0.0, _MAX_RADIANCE), clamp(green, 0.0, _MAX_RADIANCE), clamp(blue, 0.0, _MAX_RADIANCE)
            if sample == 0:
                center_color, is_center_smooth = color, is_smooth
        total = add(total, color)
    return scale(total, step_x), 0.0 if center_index < 0 else 1.0 / center_depth


@device_function
def render_pixel(
    scene: Record,
    view: Record,
    atlas: Atlas,
    candidates: Any,
    candidate_count: int,
    ray: Vector,
    sample_count: int,
    output: Any,
    pixel: tuple[int, int, int],
) -> None:
    """Write the channels of ``output`` at ``pixel``, which is (view index, row, column)."""
    view_index, row, column = pixel
    with_color = output.shape[1] > 1
    color, inverse_depth = _trace_pixel(
        scene, view, atlas, candidates, candidate_count, ray, sample_count if with_color else 0
    )
    output[view_index, 0, row, column] = inverse_depth
    if with_color:
        output[view_index, 1, row, column] = color[0]
        output[view_index, 2, row, column] = color[1]
        output[view_index, 3, row, column] = color[2]


@device_function
def _get_table_ray(slopes: Any, row: int, column: int) -> Vector:
    return slopes[row, column, 0], slopes[row, column, 1], 1.0


@host_function
def _get_table_frustum(slopes: Any) -> tuple[Vector, Vector]:
    """Return the rays with the least and the greatest x and y of the table ``slopes``."""
    low_x, low_y, high_x, high_y = MISS, MISS, -MISS, -MISS
    for row in range(slopes.shape[0]):
        for column in range(slopes.shape[1]):
            x, y, _ = _get_table_ray(slopes, row, column)
            low_x, low_y, high_x, high_y = min(low_x, x), min(low_y, y), max(high_x, x), max(high_y, y)
    return (low_x, low_y, float32(1)), (high_x, high_y, float32(1))


@device_function
def _render_tile(
    scene: Record, view: Record, atlas: Atlas, slopes: Any, output: Any, corner: tuple[int, int, int], buffers: Any
) -> None:
    """Render the tile at ``corner`` (view index, top, left), with pinhole rays if its table ``slopes`` is empty."""
    (view_index, top, left), (candidates, hits), has_table = corner, buffers, slopes.size > 0
    eye, candidate_count = load_vector(view.position_m), int64(0)
    low_ray, high_ray = _get_table_frustum(slopes) if has_table else get_pinhole_frustum(view, left, top)
    for body_index in range(scene.body_count):
        candidates[candidate_count] = body_index
        candidate_count += overlaps_frustum(scene.bodies[body_index], eye, low_ray, high_ray)
    for y in range(slopes.shape[0]):
        for x in range(slopes.shape[1]):
            ray = _get_table_ray(slopes, y, x)
            hits[y, x] = _find_nearest_hit(scene, atlas, candidates, candidate_count, eye, ray)[0]
    for row in range(top, min(top + TILE_PX, output.shape[2])):
        for column in range(left, min(left + TILE_PX, output.shape[3])):
            if has_table:
                y, x = row - top + 1, column - left + 1
                is_interior = hits[y, x] == hits[y - 1, x] == hits[y + 1, x] == hits[y, x - 1] == hits[y, x + 1]
                ray, sample_count = _get_table_ray(slopes, y, x), 1 if is_interior else _EDGE_SAMPLE_COUNT
            else:
                ray, sample_count = get_pinhole_ray(view, float32(column), float32(row)), PINHOLE_SAMPLE_COUNT
            pixel = view_index, row, column
            render_pixel(scene, view, atlas, candidates, candidate_count, ray, sample_count, output, pixel)


@entry_point
def _render_tiles(scenes: Any, views: Any, atlas: Atlas, slopes: Any, output: Any) -> None:
    """Serve both kinds of rays, so that the tracer is compiled only once."""
    buffers = np.empty(MAX_BODIES, np.int32), np.empty((TILE_PX + 2, TILE_PX + 2), np.int32)
    for view_index in range(len(views)):
        view = views[view_index]
        for top in range(0, output.shape[2], TILE_PX):
            for left in range(0, output.shape[3], TILE_PX):
                tile_slopes = slopes[top : top + TILE_PX + 2, left : left + TILE_PX + 2]
                scene = scenes[int(view.scene_index)]
                _render_tile(scene, view, atlas, tile_slopes, output, (view_index, top, left), buffers)


def render_views(scenes: NDArray[Any], views: NDArray[Any], atlas: Atlas, output: NDArray[np.float32]) -> None:
    """Render pinhole views on the CPU.

    Args:
        scenes: ``SCENE`` records, or their bytes as one contiguous axis.
        views: V ``VIEW`` records, or their float32 fields as one contiguous axis.
        atlas: The textures.
        output: (V, 4, H, W) for inverse depth (1/m, 0 for the sky) and linear RGB, or (V, 1, H, W) for inverse depth.
    """
    _render_tiles(scenes.view(SCENE), views.view(VIEW), atlas, np.empty((0, 0, 2), np.float32), output)


def render_rays(
    scenes: NDArray[np.void], atlas: Atlas, eye_m: ArrayLike, slopes: NDArray[Any]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return linear RGB (H, W, 3) and inverse depth (H, W) of ``scenes[0]`` for any camera model, on the CPU.

    ``slopes`` (H + 2, W + 2, 2) holds x/z and y/z of the ray through each pixel and a border of one pixel. Only pixels
    at the outline of a body are supersampled.
    """
    height, width = slopes.shape[0] - 2, slopes.shape[1] - 2
    views = np.zeros(1, VIEW)
    views["position_m"], views["sun_gain"], views["lamp_gain"] = eye_m, 1, 1
    views["focal_px"] = 1 / np.linalg.norm(slopes[height // 2, width // 2 + 1] - slopes[height // 2, width // 2])
    output = np.empty((1, 4, height, width), np.float32)
    _render_tiles(scenes, views, atlas, np.ascontiguousarray(slopes, np.float32), output)
    return np.dstack(tuple(output[0, 1:])), output[0, 0]
