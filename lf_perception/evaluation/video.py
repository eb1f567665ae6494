"""How much depth and views flicker in a still room, and whether steadying them smears what moves."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lf_perception.evaluation.flicker import depth_change
from lf_perception.geometry.rig_file import load_rig
from lf_perception.pipeline.array_pipeline import ArrayPipeline
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.pipeline.synthesizer import finished
from lf_perception.resources import shipped
from lf_perception.simulation.demo_scene import demo_scene
from lf_perception.simulation.rig import SimulatedRig

_FRAMES, _SETTLING, _RATE_HZ = 10, 5, 30
_NOISE = 0.008
_JUMP_LEVELS = 8
"""A change of brightness that this noise alone hardly ever makes."""
_WRONG = 0.05
Frames = Sequence[Sequence[NDArray[np.uint8]]]


def _play(pipeline: ArrayPipeline, frames: Frames) -> tuple[list[NDArray[np.float32]], list[NDArray[np.uint8]]]:
    """Depth and the view from the rig's centre, once they have settled."""
    depths_m, pictures = [], []
    for images in frames:
        views = {camera: pipeline.rectifier.rectify(camera, image) for camera, image in enumerate(images)}
        pipeline.load(views)
        pipeline.hold(views)
        depths_m.append(pipeline.depth().depth_m)
        pictures.append(finished(pipeline.view(pipeline.rectifier.positions_m.mean(0)))[0])
    return depths_m[_SETTLING:], pictures[_SETTLING:]


def measure_video(preset: str, backend: str) -> dict[str, dict[str, float]]:
    """In the demo's room, with and without ``steady``. All figures are percentages."""
    rig = load_rig(shipped("config") / "demo_rig.yaml")
    cameras, times_s = SimulatedRig(rig, demo_scene(rig.depth_range_m), noise=_NOISE), np.arange(_FRAMES) / _RATE_HZ
    still, moving = [cameras.capture() for _ in times_s], [cameras.capture(time_s) for time_s in times_s]
    figures = {}
    for steady in (False, True):
        pipeline = ArrayPipeline(rig, Options(preset, backend, steady=steady))
        depths_m, pictures = _play(pipeline, still)
        changes = [depth_change(*pair) for pair in itertools.pairwise(depths_m)]
        jumps = np.abs(np.diff(np.mean(pictures, -1), axis=0)) > _JUMP_LEVELS
        truths_m = [cameras.true_depth(pipeline.rectifier, time_s) for time_s in times_s[_SETTLING:]]
        errors = np.abs(np.divide(_play(pipeline, moving)[0], truths_m) - 1)
        known, passed = np.isfinite(errors), np.abs(np.diff(truths_m, axis=0, prepend=truths_m[:1])) > 1e-3
        shares = {
            "still: depth's change": np.mean([change["flicker"] for change in changes]),
            "still: pixels that gain or lose depth": np.mean([change["toggled"] for change in changes]),
            "still: pixels of a view that jump": jumps.mean(),
            "moving: pixels with depth": known.mean(),
            "moving: their mean error": errors[known].mean(),
            "moving: wrong depth where it has just changed": np.mean(errors[known & passed] > _WRONG),
        }
        figures["steady" if steady else "each frame alone"] = {name: 100 * float(v) for name, v in shares.items()}
    return figures
