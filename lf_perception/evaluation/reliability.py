"""Calibration of the confidence map, which predicts the probability that a disparity is within 1 px."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BIN_COUNT = 10


def compute_reliability_sums(confidence: NDArray[np.float32], within_1px: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return (10, 3): for each tenth of confidence, the sums of 1, ``confidence`` (N,) and ``within_1px`` (N,)."""
    bin_indices = (confidence * _BIN_COUNT).astype(int).clip(0, _BIN_COUNT - 1)
    return np.stack([np.bincount(bin_indices, weights, _BIN_COUNT) for weights in (None, confidence, within_1px)], 1)


def summarize_reliability(sums: NDArray[np.float64]) -> dict[str, Any]:
    """Return the reliability table, and the expected calibration error: the pixel-weighted mean gap of its rows."""
    table = [
        {
            "from": index / _BIN_COUNT,
            "to": (index + 1) / _BIN_COUNT,
            "pixels": int(pixel_count),
            "mean_confidence": confidence_sum / pixel_count,
            "within_1px": within_count / pixel_count,
        }
        for index, (pixel_count, confidence_sum, within_count) in enumerate(sums.tolist())
        if pixel_count
    ]
    return {"ece": float(np.abs(sums[:, 1] - sums[:, 2]).sum() / sums[:, 0].sum()), "reliability": table}
