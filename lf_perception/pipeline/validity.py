"""Which pixels get a distance. Every entry point decides it here."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.clouds import MIN_CONFIDENCE

_MAX_SPECKLE_PIXELS, _SPECKLE_STEP_PX = 8, 2
_SUBPIXEL_STEPS = 4


class DisparityMaps(NamedTuple):
    """An estimate from one viewpoint. All maps are (H, W) float32."""

    disparity: NDArray[np.float32]
    """In pixels per unit of position."""
    confidence: NDArray[np.float32]
    """The probability that the disparity is within 1 px on the longest baseline."""
    valid_probability: NDArray[np.float32]
    """The probability that it is within 1 px or within 10% of the distance, whichever is looser."""


def remove_speckles(probability: NDArray[np.float32], parallax_px: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return ``probability`` with 0 on each valid region of a few pixels that joins no surface, as many are wrong."""
    valid, invalid_code = probability >= MIN_CONFIDENCE, np.iinfo(np.int16).min
    codes = np.where(valid, (parallax_px * _SUBPIXEL_STEPS).astype(np.int16), np.int16(invalid_code))
    filtered = cv2.filterSpeckles(codes, invalid_code, _MAX_SPECKLE_PIXELS, _SUBPIXEL_STEPS * _SPECKLE_STEP_PX)[0]
    return probability * (~valid | (filtered != invalid_code))


def select_valid(probability: NDArray[np.float32], threshold: float) -> NDArray[np.bool_]:
    """Return where ``probability`` reaches ``threshold``. A probability of 0 is invalid at any threshold."""
    return probability >= max(threshold, 1e-6)


def filter_validity(
    maps: DisparityMaps, baseline: float, threshold: float = MIN_CONFIDENCE, mask: NDArray[np.float32] | None = None
) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
    """Return the pixels that get a distance, and the probability that was compared with ``threshold``.

    Args:
        maps: The estimate.
        baseline: The longest baseline or the aperture's width, in units of position.
        threshold: The least probability of a valid pixel.
        mask: (H, W), 0 where no distance may be given and 1 elsewhere.
    """
    probability = maps.valid_probability if mask is None else maps.valid_probability * mask
    probability = remove_speckles(probability, maps.disparity * np.float32(baseline))
    return select_valid(probability, threshold), probability
