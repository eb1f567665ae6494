"""Distance bands, written NEAR:FAR in metres, and the sums of the depth and obstacle metrics within each."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lf_perception.evaluation.depth_scores import DepthTally
from lf_perception.evaluation.obstacles import CostmapComparison
from lf_perception.evaluation.request import ALL_DISTANCES, parse_band


class BandAccumulator:
    """Sums over the frames of one bag, by band. ``obstacle_counts`` also has the key ``ALL_DISTANCES``."""

    def __init__(self, bands: Sequence[str]) -> None:
        self._depth_tallies = {band: DepthTally() for band in bands}
        self._obstacle_counts: dict[str, Counter[str]] = defaultdict(Counter)

    def add_frame(
        self,
        depth_m: NDArray[np.float32],
        ground_truth_m: NDArray[np.float32],
        costmap: CostmapComparison,
        depth_range_m: tuple[float, float],
        baseline_px_m: float,
    ) -> None:
        """Add a frame's published ``depth_m``. A pixel belongs to the bands that contain its ground truth."""
        for band in {ALL_DISTANCES, *self._depth_tallies}:
            self._obstacle_counts[band].update(costmap.count_errors(*parse_band(band)))
        for band, tally in self._depth_tallies.items():
            near_m, far_m = parse_band(band)
            in_band_m = np.where(
                (ground_truth_m >= near_m) & (ground_truth_m <= far_m), ground_truth_m, np.float32("nan")
            )
            tally.add(
                DepthTally.of(
                    depth_m, np.ones_like(depth_m), in_band_m, ~np.isnan(depth_m), depth_range_m, baseline_px_m
                ).sums
            )

    @property
    def depth_sums(self) -> dict[str, list[list[float]]]:
        """``DepthTally.sums`` of each band, as JSON values."""
        return {band: tally.sums.tolist() for band, tally in self._depth_tallies.items()}

    @property
    def obstacle_counts(self) -> dict[str, dict[str, int]]:
        """Summed ``CostmapComparison.count_errors`` of each band, as JSON values."""
        return {band: dict(counts) for band, counts in self._obstacle_counts.items()}
