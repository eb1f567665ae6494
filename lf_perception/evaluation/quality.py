"""Accuracy on public data that no model was trained on."""

import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.evaluation import sgbm
from lf_perception.evaluation.scores import bad_percent
from lf_perception.imaging.files import read_map
from lf_perception.imaging.view_folder import open_views
from lf_perception.pipeline.array import ArrayReconstructor

VIEW_SCENES = ("hci/bicycle", "hci/cotton", "hci/pens", "lytro/2067")
STEREO_SCENES = {"cones": ((0, 2, 6), 4, 1, 64), "reindeer": ((0, 1, 5), 3, 1, 80), "bowling2": ((0, 1, 5), 1, 2, 112)}
"""The three views, grey levels per pixel of disparity, how much the scene is shrunk, and the search range in pixels."""


def data_folder() -> Path:
    """Where the public data is: ``LFP_DATA``."""
    return Path(os.environ.get("LFP_DATA", "../shared/data"))


@dataclass(frozen=True)
class StereoScene:
    """Three photographs in a row. Lengths are in baselines from the reference to the last view."""

    views: NDArray[np.uint8]
    """The reference, then its left and right neighbours."""
    positions: list[tuple[float, float]]
    truth_px: NDArray[np.float32]
    range_px: int

    @property
    def scored_px(self) -> NDArray[np.float32]:
        """The truth without a left strip as wide as the range, where one pair cannot match."""
        return np.where(np.arange(self.truth_px.shape[1]) < self.range_px, np.float32("nan"), self.truth_px)


def stereo_scene(path: Path) -> StereoScene:
    """One of ``STEREO_SCENES``."""
    (left, middle, right), levels, shrink, range_px = STEREO_SCENES[path.name.lower()]
    folder = open_views(path)
    views = folder.read([(number, 0) for number in (middle, left, right)])
    views = np.array(
        [cv2.resize(view, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA) for view in views]
    )
    truth = read_map(folder.path / f"disp{middle}.png")[::shrink, ::shrink] / (levels * shrink)
    positions = [(0.0, 0.0), ((left - middle) / (right - middle), 0.0), (1.0, 0.0)]
    return StereoScene(views, positions, np.where(truth > 0, truth, np.nan).astype(np.float32), range_px)


def score_depth(scene: StereoScene, preset: str, backend: str) -> dict[str, float]:
    """Return bad pixels from three views, from SGBM's pair, and for SGBM; and the scores of the valid pixels."""
    height, width = scene.truth_px.shape
    result = ArrayReconstructor(scene.positions, (width, height), (0, scene.range_px), preset=preset, backend=backend)(
        scene.views
    )
    pair_result = ArrayReconstructor(
        scene.positions[::2], (width, height), (0, scene.range_px), preset=preset, backend=backend
    )(scene.views[::2])
    sgbm_disparity, _ = sgbm.compute_disparity(scene.views[0], scene.views[2], scene.range_px, padded=False)
    scored = scene.scored_px
    passed = np.where(result.valid, scene.truth_px, np.nan).astype(np.float32)
    return {
        "bad_percent": bad_percent(result.disparity, scored),
        "pair_bad_percent": bad_percent(pair_result.disparity, scored),
        "sgbm_bad_percent": bad_percent(sgbm_disparity, scored),
        "passed_percent": float(100 * np.mean(result.valid)),
        "passed_bad_percent": bad_percent(result.disparity, passed),
        "passed_depth_error_percent": float(100 * np.nanmean(np.abs(passed / result.disparity.clip(1e-3) - 1))),
    }
