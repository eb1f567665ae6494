"""Confidence for the papers' networks, which give none: that of ``fast``, wherever the two agree."""

import numpy as np
from numpy.typing import NDArray

from lf_perception.inference.model_folder import ModelFolder, open_model
from lf_perception.pipeline.validity import DisparityMaps


def own_model(model: ModelFolder) -> ModelFolder:
    """The model itself, or for a paper's network the one that supplies what it lacks."""
    return open_model("fast", model.kind) if model.network else model


def witnessed(disparity: NDArray[np.float32], witness: DisparityMaps, tolerance: float) -> DisparityMaps:
    """``tolerance`` is the error that confidence speaks of, in units of disparity."""
    agreement = (2.5 - 2 / tolerance * np.abs(disparity - witness.disparity)).clip(0, 1).astype(np.float32)
    return DisparityMaps(disparity, witness.confidence * agreement, witness.valid_probability * agreement)
