"""How each model format's array networks are run. Nothing else knows the differences between formats."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.sweep import DisparitySearch, count_planes, plan_search
from lf_perception.inference.model_folder import Graph, ModelFolder

Shape = tuple[int, ...]
FINE_DESCRIPTOR_WIDTH = 8
_MAX_ENLARGED_PARALLAX_PX, _CONVERGED_PX = 64, -8
_OLD_STRIDE, _OLD_CONTEXT_WIDTH = 4, 32


@dataclass(frozen=True)
class ArrayGraphs:
    """The graphs that estimate one camera's disparity, and what they need."""

    encode: Graph | None
    """None if ``depth`` reads the images of all cameras itself."""
    depth: Graph
    shared_features: dict[str, Shape]
    """Outputs of ``encode`` that ``depth`` takes for all cameras, with one camera's shape."""
    reference_features: dict[str, Shape]
    """Outputs of ``encode`` that it takes for the reference alone."""
    reads_reference_image: bool
    confidence_channels: int
    """The first is the probability that decides validity, and the last that of an error within 1 px."""
    spills_onto_blank: bool
    """Whether confidence is too high beside unknown regions, and must be lowered there."""
    count_planes: Callable[[float], int]
    """From the parallax across the range, in pixels, to a count that suits every reference camera."""
    plan_search: Callable[[NDArray[np.float64], tuple[float, float], int], DisparitySearch]
    """From partner offsets, the disparity range and a least plane count."""
    zoom: int = 1
    """Above 1, the graph ``enlarge`` precedes these, and the graph ``reduce`` follows them."""


def _count_old_planes(zoom: int, parallax_px: float) -> int:
    return max(8, 4 * math.ceil((parallax_px * zoom / _OLD_STRIDE + 4) / 4 - 1e-6))


def _plan_old_search(
    zoom: int, offsets: NDArray[np.float64], disparity_range: tuple[float, float], min_plane_count: int
) -> DisparitySearch:
    baseline = float(np.abs(offsets).max())
    low_px, high_px = (limit * baseline for limit in disparity_range)
    count = max(min_plane_count, _count_old_planes(zoom, high_px - low_px))
    first = round(1e-3 + (low_px + high_px) / 2 * zoom / _OLD_STRIDE - (count - 1) / 2)
    planes_px = _OLD_STRIDE * (first + np.arange(count))
    return DisparitySearch((offsets / baseline).astype(np.float32), planes_px.astype(np.float32), baseline)


def _get_old_graphs(model: ModelFolder, shape: tuple[int, int], may_enlarge: bool) -> ArrayGraphs:
    zoom = model.architecture["zoom"] if may_enlarge else 1
    prefix, pixels = "zoomed_" if zoom > 1 else "", (shape[0] * zoom, shape[1] * zoom)
    encode, cells = model.graphs.get(f"{prefix}describe"), (pixels[0] // _OLD_STRIDE, pixels[1] // _OLD_STRIDE)
    return ArrayGraphs(
        encode,
        model.graphs[f"{prefix}depth"],
        shared_features={"pixels": pixels, "descriptors": (1, *cells)} if encode else {},
        reference_features={"context": (*cells, _OLD_CONTEXT_WIDTH), "contrast": cells} if encode else {},
        reads_reference_image=False,
        confidence_channels=1,
        spills_onto_blank=True,
        count_planes=partial(_count_old_planes, zoom),
        plan_search=partial(_plan_old_search, zoom),
    )


def get_array_graphs(
    model: ModelFolder, shape: tuple[int, int], range_px: tuple[float, float], may_enlarge: bool
) -> ArrayGraphs:
    """Return the graphs for images padded to ``shape``, with this range of disparity on the longest baseline.

    With ``may_enlarge``, a model may match enlarged images. That resolves the fine detail of a light-field camera,
    whose views converge and have little parallax. It halves the context around a pixel, which a robot's rig needs more.
    """
    if "encode" not in model.graphs:
        return _get_old_graphs(model, shape, may_enlarge)
    is_light_field = range_px[0] < _CONVERGED_PX and range_px[1] - range_px[0] <= _MAX_ENLARGED_PARALLAX_PX
    zoom = model.architecture["zoom"] if may_enlarge and is_light_field else 1
    shape = shape[0] * zoom, shape[1] * zoom
    config = model.architecture["disparity"]
    stride = config["stride"]
    coarse, fine = ((shape[0] // step, shape[1] // step) for step in (stride, stride // 2))
    return ArrayGraphs(
        model.graphs["encode"],
        model.graphs["depth"],
        shared_features={
            "luma": (1, *shape),
            "fine_descriptors": (FINE_DESCRIPTOR_WIDTH, *fine),
            "descriptors": (*coarse, config["descriptor_width"]),
        },
        reference_features={"fine": (*fine, config["fine_width"]), "coarse": (*coarse, config["feature_width"])},
        reads_reference_image=True,
        confidence_channels=2,
        spills_onto_blank=False,
        count_planes=lambda parallax_px: count_planes(parallax_px * zoom, stride),
        plan_search=lambda offsets, limits, min_plane_count: plan_search(
            offsets * zoom, limits, stride, min_plane_count
        ),
        zoom=zoom,
    )
