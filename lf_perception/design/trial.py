"""Trying a rig in simulation: its error in inverse depth, at each end of its range and between."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.rig import Rig
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.simulation.demo_scene import demo_wall_m, other_room
from lf_perception.simulation.rig import SimulatedRig

Depths = NDArray[np.float32]
ROOMS = 4
_BANDS = 5
_LEAST_PIXELS = 500


@dataclass(frozen=True)
class Trial:
    """Errors are means over the pixels that get a depth."""

    distances_m: list[float]
    """The middle of each band of the range in which enough pixels got one, the farthest first."""
    errors_per_m: list[float]
    coverage: float

    def error_percent(self, distance_m: float) -> float:
        """Of the depth, at any distance in the range."""
        if not self.distances_m:
            return np.inf
        return float(100 * distance_m * np.interp(1 / distance_m, np.reciprocal(self.distances_m), self.errors_per_m))


def _measure(rig: Rig, options: Options, walls_m: Iterable[float]) -> Iterator[tuple[Depths, Depths]]:
    """Found and true depth in each room, with the noise and the mismatch between cameras that the demo has."""
    pipeline = open_pipeline(rig, replace(options, steady=False, check_aperture=False))
    for number, wall_m in enumerate(walls_m):
        cameras = SimulatedRig(rig, other_room(np.random.default_rng(number), wall_m), seed=number + 1)
        pipeline.load(
            {camera: pipeline.rectifier.rectify(camera, image) for camera, image in enumerate(cameras.capture())}
        )
        yield pipeline.depth().depth_m, cameras.true_depth(pipeline.rectifier)


def try_rig(options: Options, rig: Rig) -> Trial:
    """Each room is smaller than the one before, so that together they fill the range."""
    near_m, far_m = rig.depth_range_m
    edges, sums, pixels = np.linspace(1 / far_m, 1 / near_m, _BANDS + 1), np.zeros((3, _BANDS)), 0
    for depth_m, truth_m in _measure(
        rig, options, np.geomspace(0.95 * far_m, min(2.5 * near_m, (near_m + far_m) / 2), ROOMS)
    ):
        within = (truth_m >= near_m) & (truth_m <= far_m)
        scored, pixels = np.isfinite(depth_m) & within, pixels + int(within.sum())
        inverse = 1 / truth_m[scored].astype(float)
        weights = None, inverse, np.abs(1 / depth_m[scored] - inverse)
        sums += [np.histogram(inverse, edges, weights=each)[0] for each in weights]
    counts, inverses, errors = sums[:, sums[0] >= _LEAST_PIXELS]
    return Trial((counts / inverses).tolist(), (errors / counts).tolist(), float(sums[0].sum() / max(pixels, 1)))


def demo_error_percent(options: Options, rig: Rig) -> float | None:
    """What ``lfp demo`` should print: the mean error in a typical room of its size. Its own room is not tried."""
    rooms = _measure(rig, options, [demo_wall_m(rig.depth_range_m)] * (ROOMS + 1))
    errors = (np.abs(depth_m / truth_m - 1) for depth_m, truth_m in rooms)
    means = [each[np.isfinite(each)].mean() for each in errors if np.isfinite(each).any()]
    return float(100 * np.median(means)) if means else None
