"""The comparison of Huang et al. (2022): depth from focal stacks, and from the light field that they were made of."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from lf_perception.errors import InputError
from lf_perception.evaluation.data_sets import HCI_BAD_PX, HCI_BORDER_PX
from lf_perception.evaluation.scores import bad_percent
from lf_perception.evaluation.shape_from_focus import sum_modified_laplacian
from lf_perception.geometry.grids import DENSE_SIDE, LIMIT_PX, STAR, benchmark_focus, square_grid
from lf_perception.imaging.light_field import LightField
from lf_perception.imaging.view_folder import open_views
from lf_perception.pipeline.array import ArrayReconstructor, Result
from lf_perception.pipeline.focal import FocalReconstructor
from lf_perception.simulation.stacks import shift_and_add

Job = Callable[[], NDArray[np.float32]]
_WINDOW_PX = 51
"""Of 5, 9, 15, 31 and 51, the classical method's best on HCI's cotton and pens."""


def _job(reconstructor: Callable[[NDArray[np.uint8]], Result], images: NDArray[np.uint8]) -> Job:
    return lambda: reconstructor(images).disparity


def _jobs(field: LightField, presets: Sequence[str], backend: str) -> Iterator[tuple[str, Job]]:
    size, limits = (field.views.shape[2], field.views.shape[1]), (-LIMIT_PX, LIMIT_PX)
    for count in (7, 2):
        focus = benchmark_focus(count)
        planes = shift_and_add(field, focus.tolist())
        yield f"{count} planes, sum-modified Laplacian", partial(sum_modified_laplacian, planes, focus, _WINDOW_PX)
        for preset in presets:
            yield (
                f"{count} planes, {preset}",
                _job(FocalReconstructor(focus, size, limits, preset=preset, backend=backend), planes),
            )
    yield (
        "33 views, epinet",
        _job(ArrayReconstructor(STAR, size, limits, preset="epinet", backend=backend), field.at(STAR).views),
    )


def compare_depth(scenes: Sequence[Path], presets: Sequence[str], backend: str) -> dict[str, Any]:
    """By method and scene, scored as docs/performance.md describes for HCI."""
    figures: dict[str, Any] = defaultdict(dict)
    inner, grid = (slice(HCI_BORDER_PX, -HCI_BORDER_PX),) * 2, square_grid(DENSE_SIDE)
    for folder in map(open_views, scenes):
        if (known := folder.true_disparity()) is None:
            raise InputError(f"{folder.path} has no gt_disp_lowres.pfm. Give scenes with true disparity, as HCI's are.")
        field, truth = LightField(folder.read(folder.around_centre(grid)), grid), known[1][inner]
        for name, job in tqdm(_jobs(field, presets, backend), folder.path.name, leave=False):
            start_s, found = time.perf_counter(), job()[inner]
            figures[name][folder.path.name] = {
                "seconds": time.perf_counter() - start_s,
                "rmse_px": float(np.sqrt(np.nanmean((found - truth) ** 2))),
                "bad_percent": bad_percent(found, truth, HCI_BAD_PX),
            }
    return dict(figures)
