"""The numbers through which a rig's geometry enters the networks, in training and in use."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PLANE_SPACING_PX = 4
"""The stride of the focal networks' volume and of the temporal filter's change detection, in pixels."""
RANGE_STEP_PX = 16
"""The planes of a search span a multiple of this, which is their spacing at the cost aggregator's coarsest level."""
_PLANE_ALIGNMENT_PX, _LOW_MARGIN_PX, _HIGH_MARGIN_PX = 8, 2, 8


@dataclass(frozen=True)
class DisparitySearch:
    """The geometric inputs of the array disparity network for one reference camera."""

    offsets: NDArray[np.float32]
    """(P, 3) partner positions from the reference: x and y in baselines, and z as ``PartnerSet`` defines it."""
    planes_px: NDArray[np.float32]
    """(D,) disparities on the longest baseline."""
    baseline: float
    """The largest distance to a partner along x or y, in units of position."""


def count_planes(parallax_px: float, stride: int) -> int:
    """Return a plane count that covers a range of ``parallax_px`` wherever it starts."""
    needed_px = parallax_px + _LOW_MARGIN_PX + _PLANE_ALIGNMENT_PX + _HIGH_MARGIN_PX
    return max(math.ceil(needed_px / RANGE_STEP_PX), 2) * RANGE_STEP_PX // stride


def plan_search(
    offsets: NDArray[np.float64], disparity_range: tuple[float, float], stride: int, min_plane_count: int = 0
) -> DisparitySearch:
    """Return the search for partners at ``offsets`` (P, 2) from the reference, with planes ``stride`` pixels apart."""
    baseline = float(np.abs(offsets).max())
    low_px, high_px = (limit * baseline for limit in disparity_range)
    # The longest baseline shifts by whole cells. The small biases keep a tie from depending on the caller's unit.
    first_px = math.floor((low_px - _LOW_MARGIN_PX) / _PLANE_ALIGNMENT_PX + 1e-3) * _PLANE_ALIGNMENT_PX
    range_px = max(math.ceil((high_px + _HIGH_MARGIN_PX - first_px) / RANGE_STEP_PX - 1e-3), 2) * RANGE_STEP_PX
    planes_px = first_px + stride * np.arange(max(range_px // stride, min_plane_count))
    return DisparitySearch(
        np.pad(offsets / baseline, ((0, 0), (0, 1))).astype(np.float32), planes_px.astype(np.float32), baseline
    )


def march_steps(disparity_range: tuple[float, float], reach: float, cell_px: int) -> NDArray[np.float32]:
    """Disparities at which a target's ray is tested, at most a cell apart in a source ``reach`` away."""
    low, high = disparity_range
    return np.linspace(low, high, max(2, math.ceil((high - low) * reach / cell_px) + 1), dtype=np.float32)


def blend_prior(offsets: NDArray[np.float64]) -> NDArray[np.float32]:
    """Log weights (S,) of sources at ``offsets`` (S, 2) from a target, before any image is seen.

    Nearer sources count more, tilted so that their weighted centre comes close to the target
    (maximum-entropy coordinates). Gloss then moves smoothly, and disparity errors cancel.
    """
    distance = np.linalg.norm(offsets, axis=1)
    scale = distance.mean() + 1e-12
    closeness, arms = -np.log(distance / scale + 1e-12), offsets / scale
    tilt, stiffness = np.zeros(2), 0.08
    for _ in range(12):
        weights = np.exp(closeness - arms @ tilt)
        weights /= weights.sum()
        centre = weights @ arms
        spread = (arms - centre).T * weights @ (arms - centre)
        step = np.linalg.solve(spread + stiffness * np.eye(2), centre - stiffness * tilt)
        tilt += step / max(1.0, float(np.linalg.norm(step)))
    return np.asarray(np.log(weights + 1e-30), np.float32)
