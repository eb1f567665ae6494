"""The experiments of Liu et al. (2026), for any models side by side."""

import json
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from lf_perception.evaluation.scores import VIEW_BORDER_PX, view_scores
from lf_perception.geometry.grids import LIMIT_PX, square_grid
from lf_perception.imaging.view_folder import open_views
from lf_perception.inference.model_folder import WEIGHTS, open_model
from lf_perception.pipeline.array import ArrayReconstructor
from lf_perception.pipeline.array_method import ArrayMethod

_RANGE, _COST_SIZE = (-LIMIT_PX, LIMIT_PX), (512, 512)
_CORNERS = square_grid(2) * 6
_SCATTERED = {
    7: [(-2, -2), (2, 2), (3, -2), (-3, 2), (0, -1)],
    5: [(-2, -1), (2, 1), (1, -2), (-1, 2), (0, -1)],
}
"""From the grid's centre. Each task takes the first few, so that a view is only ever added."""


@dataclass(frozen=True)
class Bench:
    """The scenes, and how they are run."""

    scenes: Sequence[Path]
    backend: str
    crop_px: int
    """The side of the central square that is scored, or 0 for all."""

    def _score(self, scene: Path, preset: str, inputs: NDArray[np.float64], side: int) -> dict[str, float]:
        folder, grid = open_views(scene), square_grid(side)
        views = folder.read(folder.around_centre(np.concatenate([inputs, grid])))
        if self.crop_px:
            top, left = ((np.array(views.shape[1:3]) - self.crop_px) // 2 - VIEW_BORDER_PX).clip(0)
            views = views[:, top : -top or None, left : -left or None]
        array = ArrayReconstructor(inputs, (views.shape[2], views.shape[1]), _RANGE, grid, None, preset, self.backend)
        new = np.abs(grid[:, None] - inputs).sum(2).min(1) > 0
        scores = list(map(view_scores, array(views[: len(inputs)]).views[new], views[len(inputs) :][new]))
        return {key: float(np.mean([each[key] for each in scores])) for key in ("psnr", "ssim")}

    def task(self, presets: Mapping[str, str], inputs: NDArray[np.float64], side: int) -> dict[str, Any]:
        """PSNR and SSIM of the new views, by model and scene."""
        return {
            name: {scene.name: self._score(scene, preset, inputs, side) for scene in self.scenes}
            for name, preset in tqdm(presets.items(), f"{len(inputs)} to {side}x{side}", leave=False)
        }

    def corners(self, presets: Mapping[str, str]) -> dict[str, Any]:
        """2x2 to 7x7."""
        return self.task(presets, _CORNERS, 7)

    def scattered(self, presets: Mapping[str, str]) -> dict[str, Any]:
        """2 to 5 inputs, to 5x5 and to 7x7."""
        return {
            f"{count} to {side}x{side}": self.task(presets, np.array(places[:count], float), side)
            for side, places in sorted(_SCATTERED.items())
            for count in range(2, 6)
        }

    def ablations(self, presets: Mapping[str, str]) -> dict[str, Any]:
        """As in the paper, on four scattered inputs to 7x7."""
        return self.task(presets, np.array(_SCATTERED[7][:4], float), 7)

    def cost(self, presets: Mapping[str, str]) -> dict[str, Any]:
        """Of 2x2 to 7x7 at 512x512."""
        views, figures = np.random.default_rng(0).integers(0, 256, (4, *_COST_SIZE, 3), np.uint8), {}
        for name, preset in tqdm(presets.items(), "timing", leave=False):
            array = ArrayReconstructor(_CORNERS, _COST_SIZE, _RANGE, square_grid(7), None, preset, self.backend)
            start_s, _ = time.perf_counter(), array(views)
            figures[name] = {
                "seconds": time.perf_counter() - start_s,
                "gflop": gflop(preset),
                "parameters": _parameters(preset),
            }
        return figures


def gflop(preset: str) -> float:
    """Of the 49 views."""
    from lf_perception.inference.cost import CountingBackend  # OpenVINO is slow to import.

    counter = CountingBackend(computing=False)
    method = ArrayMethod(_CORNERS, _COST_SIZE, _RANGE, open_model(preset), counter)
    method.synthesizer(square_grid(7)).render()
    return sum(len(calls) * counter.flop(calls[0]) for calls in counter.take_runs()) / 1e9


def _parameters(preset: str) -> int:
    """From the header of the weights' file."""
    with (open_model(preset).select_for_cameras(len(_CORNERS)).path / WEIGHTS).open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    return sum(math.prod(entry["shape"]) for entry in header.values() if "shape" in entry)
