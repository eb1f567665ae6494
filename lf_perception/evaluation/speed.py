"""Time per frame through the Python interface, beside the peers in the same run."""

import importlib.util
import itertools
import math
import statistics
import time
from collections.abc import Callable, Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.evaluation import sgbm
from lf_perception.geometry.grids import benchmark_focus
from lf_perception.geometry.optics import Aperture
from lf_perception.geometry.selection import grid_positions
from lf_perception.pipeline.array import ArrayReconstructor
from lf_perception.pipeline.focal import FocalReconstructor
from lf_perception.simulation.light_fields import random_light_field
from lf_perception.simulation.stacks import shift_and_add

_SQUARE = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])


def median_ms(jobs: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The jobs take turns, so that a change in the machine's load reaches all alike. The first round warms up."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _, (name, job) in itertools.product(range(repeats + 1), jobs.items()):
        start = time.perf_counter()
        job()
        times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def scene_views(positions: NDArray[np.float64], size: tuple[int, int], span: float) -> NDArray[np.uint8]:
    """Of one random room, the same in every run."""
    return random_light_field(np.random.default_rng(3), positions - positions.mean(0), size, span).views


def time_depth(preset: str, backend: str) -> dict[str, float]:
    """Time four VGA cameras with 96 px of range, and one pair of them, against SGBM's two modes on that pair."""
    views = scene_views(_SQUARE, (640, 480), 80)
    array = ArrayReconstructor(_SQUARE, (640, 480), (-48, 48), preset=preset, backend=backend)
    pair = views[0], np.roll(views[1], -48, 1)
    pair_array = ArrayReconstructor(_SQUARE[:2], (640, 480), (0, 96), preset=preset, backend=backend)
    left, right = (cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in pair)
    default, three_way = sgbm.matcher(96), sgbm.matcher(96, cv2.STEREO_SGBM_MODE_SGBM_3WAY)
    jobs = {
        "ms": lambda: array(views),
        "pair_ms": lambda: pair_array(pair),
        "sgbm_ms": lambda: default.compute(left, right),
        "sgbm_3way_ms": lambda: three_way.compute(left, right),
    }
    figures = median_ms(jobs, 15)
    return figures | {
        "times_sgbm": figures["ms"] / figures["sgbm_ms"],
        "pair_times_sgbm": figures["pair_ms"] / figures["sgbm_ms"],
        "pair_times_sgbm_3way": figures["pair_ms"] / figures["sgbm_3way_ms"],
    }


def time_light_field(preset: str, backend: str) -> dict[str, float]:
    """2x2 to all 49 views of 7x7 at 512x512, against the LF-EASR floor if torch is installed."""
    corners = 6 * _SQUARE
    views = scene_views(corners, (512, 512), 4)
    array = ArrayReconstructor(
        corners, (512, 512), (-4, 4), grid_positions(corners, 7, 7), preset=preset, backend=backend
    )
    figures = median_ms({"ms": lambda: array(views)}, 3)
    if importlib.util.find_spec("torch") is None:
        return figures
    from lf_perception.networks.floor import floor_seconds

    floor_ms = 1000 * floor_seconds()
    return figures | {"cpu_floor_ms": floor_ms, "times_faster": floor_ms / figures["ms"]}


def time_case(preset: str, backend: str, cameras: int, size: tuple[int, int], views: int) -> dict[str, float]:
    """Start-up and one frame of any job with 96 px of range."""
    side = math.ceil(math.sqrt(cameras))
    positions, targets = (
        grid_positions(_SQUARE, side, side)[:cameras],
        grid_positions(_SQUARE, math.isqrt(views), math.isqrt(views)),
    )
    frame = scene_views(positions, size, 80)
    start = time.perf_counter()
    array = ArrayReconstructor(positions, size, (-48, 48), targets if views else None, preset=preset, backend=backend)
    return {"start_ms": 1000 * (time.perf_counter() - start)} | median_ms({"ms": lambda: array(frame)}, 3)


def _stack_job(preset: str, backend: str, planes: int, size: tuple[int, int], views: int = 0) -> Callable[[], object]:
    """As on HCI: an aperture of 9 and 72 px of blur in the range."""
    focus, aperture = benchmark_focus(planes), Aperture.sampled("square", 3)
    field = random_light_field(np.random.default_rng(3), aperture.points * 9, size, 4)
    stack = shift_and_add(field, focus.tolist(), cell=3)
    targets = grid_positions(6 * _SQUARE - 3, math.isqrt(views), math.isqrt(views)) if views else None
    camera = FocalReconstructor(focus, size, (-4, 4), targets=targets, preset=preset, backend=backend)
    return lambda: camera(stack)


def time_stack_beside_array(preset: str, backend: str) -> dict[str, float]:
    """Depth and the sharp image from two VGA planes, against depth from four VGA cameras."""
    views = scene_views(_SQUARE, (640, 480), 80)
    array = ArrayReconstructor(_SQUARE, (640, 480), (-48, 48), preset=preset, backend=backend)
    figures = median_ms({"ms": _stack_job(preset, backend, 2, (640, 480)), "array_ms": lambda: array(views)}, 15)
    return figures | {"times_array": figures["ms"] / figures["array_ms"]}


def time_stack_beside_paper(preset: str, backend: str) -> dict[str, float]:
    """The same from seven planes of 512x512, against Huang's network at its paper's width if torch is installed."""
    jobs = {"ms": _stack_job(preset, backend, 7, (512, 512))}
    if importlib.util.find_spec("torch") is None:
        return median_ms(jobs, 9)
    from lf_perception.networks.floor import focal_paper_job

    figures = median_ms(jobs, 9) | median_ms({"cpu_paper_ms": focal_paper_job()}, 3)
    return figures | {"times_faster": figures["cpu_paper_ms"] / figures["ms"]}


def time_stack_case(preset: str, backend: str, planes: int, size: tuple[int, int], views: int) -> dict[str, float]:
    """One frame of any stack."""
    return median_ms({"ms": _stack_job(preset, backend, planes, size, views)}, 3)


STACK_SCALING = (
    *((planes, (640, 480), 0) for planes in (2, 7, 32)),
    *((2, size, 0) for size in ((320, 240), (1920, 1080))),
    (7, (640, 480), 49),
)
SCALING = (
    *((cameras, (640, 480), 0) for cameras in (2, 4, 9, 16)),
    *((4, size, 0) for size in ((320, 240), (1280, 720), (1920, 1080))),
    *((4, (640, 480), views) for views in (1, 9, 81)),
    (16, (640, 480), 81),
)
"""Cameras, size and views of each case that ``lfp bench --scaling`` times."""
