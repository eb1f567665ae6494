"""Running Liu's network: once for each target, then its refinement over a whole grid of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.grids import SWEEP_PLANES, find_places, lattices, nearest_first
from lf_perception.inference.contract import Buffer, Call, Plan
from lf_perception.inference.model_folder import ModelFolder
from lf_perception.pipeline.frame import MAX_BYTES
from lf_perception.pipeline.matcher import Matcher
from lf_perception.pipeline.synthesizer import Rendering


def _check_memory(matcher: Matcher, model: ModelFolder, targets: int) -> None:
    width = model.architecture["width"]
    each = len(matcher.positions) * (20 * SWEEP_PLANES + 40 * width) + targets * 20 * width
    if (needed := np.prod(matcher.shape) * each) > MAX_BYTES:
        raise InputError(
            f"Liu's network would need about {needed / 1e9:.0f} GB for {len(matcher.positions)} cameras and {targets} "
            f"views of {matcher.size[0]}x{matcher.size[1]}, and the limit is {MAX_BYTES / 1e9:.0f}. Ask for fewer or "
            "smaller views, or choose the preset quality."
        )


def _plan(
    matcher: Matcher, model: ModelFolder, graph: str, target: NDArray[np.float64], outputs: dict[str, Buffer]
) -> Plan:
    """As in ``Matcher``, the cameras that work stand in for those that do not."""
    cameras = np.resize(
        np.array(matcher.active)[nearest_first(matcher.positions[list(matcher.active)] - target)],
        len(matcher.positions),
    )
    cameras = cameras[nearest_first(matcher.positions[cameras] - target)]
    numbers = {
        "cameras": cameras.astype(np.int32),
        "offsets": (matcher.positions[cameras] - target).astype(np.float32),
        "ends": np.array(matcher.disparity_range, np.float32),
    }
    inputs = {"views": matcher.views} | {name: matcher.backend.constant(values) for name, values in numbers.items()}
    downloads = [outputs[name] for name in ("disparity", "image") if name in outputs]
    return matcher.backend.plan([Call(model.graphs[graph], inputs, outputs)], [matcher.views], downloads)


class LiuDisparity:
    """As seen from one place."""

    def __init__(self, matcher: Matcher, model: ModelFolder, position: NDArray[np.float64]) -> None:
        _check_memory(matcher, model, 0)
        self._matcher, self._map = matcher, matcher.backend.allocate((1, 1, *matcher.shape), np.float32)
        self._plan = _plan(matcher, model, "depth", position, {"disparity": self._map})

    def __call__(self) -> NDArray[np.float32]:
        """(H, W), of the matcher's current frame."""
        self._matcher.timed(self._plan)
        return self._matcher.cropped(self._map)[0]


class LiuSynthesizer(Rendering):
    """Targets that form a grid are refined together. Others are refined one by one."""

    def __init__(self, matcher: Matcher, model: ModelFolder, targets: NDArray[np.float64]) -> None:
        super().__init__(matcher.size, targets)
        backend, refining = matcher.backend, "refine" in model.graphs
        grids, self._cells = lattices(targets, len(matcher.positions))
        _, rows, columns, _ = grids.shape
        _check_memory(matcher, model, rows * columns)
        self._matcher, self._images = matcher, backend.allocate((rows * columns, *matcher.shape, 3), np.uint8)
        channels = {"fused": 3, "described": model.architecture["width"]} if refining else {}
        held = {
            name: backend.allocate((rows * columns, count, *matcher.shape), np.float32, False)
            for name, count in channels.items()
        }
        self._grids = [
            [
                _plan(
                    matcher,
                    model,
                    "synthesize",
                    place,
                    {name: whole.part(cell) for name, whole in (held or {"image": self._images}).items()},
                )
                for cell, place in enumerate(grid.reshape(-1, 2))
            ]
            for grid in grids
        ]
        if refining:
            inputs = {
                name: replace(b, host=b.host.reshape(rows, columns, *b.host.shape[1:])) for name, b in held.items()
            }
            refine = backend.plan(
                [Call(model.graphs["refine"], inputs, {"image": self._images})], downloads=[self._images]
            )
            self._grids = [[*plans, refine] for plans in self._grids]

    def _steps(self, views: NDArray[np.uint8]) -> Iterator[None]:
        matcher, (width, height) = self._matcher, self._matcher.size
        grid_of, cell_of = np.divmod(self._cells, len(self._images.host))
        for grid, plans in enumerate(self._grids):
            for plan in plans:
                yield
                plan()
            views[grid_of == grid] = self._images.host[cell_of[grid_of == grid], :height, :width]
        working, near = list(matcher.active), 1e-3 / np.abs(matcher.disparity_range).max()
        for view, target in zip(views, self.targets, strict=True):  # The inputs are part of the light field.
            if found := find_places(matcher.positions[working], target[None], near):
                view[...] = matcher.views.host[working[found[0]], :height, :width]
