"""The tracer's CUDA kernel: one block for each tile and one thread for each pixel. Needs numba-cuda."""

import importlib
from typing import Any

import numpy as np

from lf_perception.simulation.procedural.compilation import float32
from lf_perception.simulation.procedural.intersection import overlaps_frustum
from lf_perception.simulation.procedural.records import MAX_BODIES, SCENE, VIEW
from lf_perception.simulation.procedural.tracer import (
    PINHOLE_SAMPLE_COUNT,
    TILE_PX,
    get_pinhole_frustum,
    get_pinhole_ray,
    render_pixel,
)
from lf_perception.simulation.procedural.vectors import load_vector

# numba-cuda 0.30 registers an overload of np.row_stack, which NumPy 2.5 removed.
vars(np).setdefault("row_stack", lambda arrays: np.vstack(arrays))

cuda: Any = importlib.import_module("numba.cuda")  # Its attributes are dynamic, so it has no usable types.


@cuda.jit(fastmath=True)  # type: ignore[untyped-decorator]
def render_kernel(scenes: Any, views: Any, atlas: Any, output: Any) -> None:
    """Cull the bodies for this block's tile into shared memory, then render this thread's pixel."""
    candidates = cuda.shared.array(MAX_BODIES, np.int32)
    candidate_count = cuda.shared.array(1, np.int32)
    view_index, left, top = cuda.blockIdx.z, cuda.blockIdx.x * TILE_PX, cuda.blockIdx.y * TILE_PX
    view = views[view_index]
    scene = scenes[int(view.scene_index)]
    thread_index = cuda.threadIdx.y * TILE_PX + cuda.threadIdx.x
    if thread_index == 0:
        candidate_count[0] = 0
    cuda.syncthreads()
    low_ray, high_ray = get_pinhole_frustum(view, left, top)
    for body_index in range(thread_index, scene.body_count, TILE_PX * TILE_PX):
        if overlaps_frustum(scene.bodies[body_index], load_vector(view.position_m), low_ray, high_ray):
            candidates[cuda.atomic.add(candidate_count, 0, 1)] = body_index
    cuda.syncthreads()
    row, column = top + cuda.threadIdx.y, left + cuda.threadIdx.x
    if row < output.shape[2] and column < output.shape[3]:
        ray, pixel = get_pinhole_ray(view, float32(column), float32(row)), (view_index, row, column)
        render_pixel(scene, view, atlas, candidates, candidate_count[0], ray, PINHOLE_SAMPLE_COUNT, output, pixel)


def render_views(scenes: Any, views: Any, atlas: Any, output: Any, stream_handle: int) -> None:
    """Enqueue ``tracer.render_views`` on a CUDA stream, for objects that have ``__cuda_array_interface__``.

    ``scenes`` is a uint8 vector and ``views`` a float32 vector. A ``stream_handle`` of 0 is the default stream.
    The arrays must be on the current device.
    """
    scenes, views, atlas, output = (cuda.as_cuda_array(a, sync=False) for a in (scenes, views, atlas, output))
    view_count, _, height, width = output.shape
    grid = -(-width // TILE_PX), -(-height // TILE_PX), view_count
    stream = cuda.external_stream(stream_handle) if stream_handle else 0
    render_kernel[grid, (TILE_PX, TILE_PX, 1), stream](scenes.view(SCENE), views.view(VIEW), atlas, output)
