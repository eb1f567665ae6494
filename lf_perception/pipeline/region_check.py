"""Valid regions that a stereo pair's pixels do not confirm: noise, or a repetitive pattern matched one period off.

A surface that includes its own outline fits only one disparity. A region inside a pattern fits several, and noise all.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

_CELL_PX, _MAX_STEP_PX = 4, 3.0
_MIN_REGION_CELLS, _MAX_REGION_COUNT, _SAMPLE_COUNT = 8, 16, 128
_MIN_SHIFT_PX, _SHIFT_STEP_PX = 8, 2
_MIN_CONTRAST_LEVELS, _MIN_MARGIN = 12.0, 0.4
"""Of a typical wrong shift's excess cost, a region needs the first, and every shift the second as a fraction."""
_MIN_RELATIVE_EXCESS = 0.35
"""A typical wrong shift must cost this much more than the match. Sampling alone gives noise about a third of it."""


def _label_regions(parallax_px: NDArray[np.float32], valid: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Return a label above 0 for each valid region without a depth discontinuity."""
    is_smooth = cv2.morphologyEx(parallax_px, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) < _MAX_STEP_PX
    return np.asarray(cv2.connectedComponents((valid & is_smooth).view(np.uint8), connectivity=4)[1], np.int32)


def _is_ambiguous(costs: NDArray[np.float32], shifts_px: NDArray[np.int64], cell_count: int) -> bool:
    """Return whether ``costs`` are flat, or have a separate minimum that comes close to the cost at a shift of 0."""
    excess = costs - costs[shifts_px == 0]
    typical = np.sort(excess)[len(excess) * 3 // 4]
    sampling_error = max(_SAMPLE_COUNT / cell_count, 1) ** 0.5
    if typical <= _MIN_RELATIVE_EXCESS * sampling_error * costs[shifts_px == 0]:
        return True
    # A separate minimum lies beyond a rise, which smooth shading never has.
    has_risen = excess > 0.6 * typical
    is_separate = (
        np.logical_or.accumulate(has_risen & (shifts_px > 0))
        | np.logical_or.accumulate((has_risen & (shifts_px < 0))[::-1])[::-1]
    )
    rivals = excess[is_separate & (np.abs(shifts_px) >= _MIN_SHIFT_PX)]
    return bool(typical > _MIN_CONTRAST_LEVELS and rivals.min(initial=np.inf) < _MIN_MARGIN * typical)


def find_ambiguous_regions(
    images: tuple[NDArray[np.uint8], NDArray[np.uint8]],
    disparity: NDArray[np.float32],
    valid: NDArray[np.bool_],
    offset: NDArray[np.float64],
    disparity_range: tuple[float, float],
) -> NDArray[np.bool_] | None:
    """Return (H, W): the ``valid`` regions that match about as well at another disparity, or None if there is none.

    Args:
        images: The reference's and the partner's, each (H, W, 3).
        disparity: (H, W), in pixels per unit of position.
        valid: (H, W).
        offset: The partner's (x, y) from the reference.
        disparity_range: The least and the greatest disparity.
    """
    (height, width), baseline = disparity.shape, float(np.abs(offset).max())
    parallax_px = disparity[::_CELL_PX, ::_CELL_PX] * np.float32(baseline)
    labels = _label_regions(parallax_px, valid[::_CELL_PX, ::_CELL_PX])
    sizes = np.bincount(labels.ravel()) * (np.arange(labels.max() + 1) > 0)
    ambiguous = np.zeros(len(sizes), np.uint8)
    checked = np.argsort(-sizes)[: min(_MAX_REGION_COUNT, np.count_nonzero(sizes >= _MIN_REGION_CELLS))]
    for label in checked:
        cells = np.flatnonzero(labels == label)
        cells = cells[np.arange(_SAMPLE_COUNT) * len(cells) // _SAMPLE_COUNT]
        rows, columns = np.multiply(np.divmod(cells, labels.shape[1]), _CELL_PX)
        own_px = parallax_px.ravel()[cells]
        low, high = (np.multiply(disparity_range, baseline) - own_px.mean()) / _SHIFT_STEP_PX
        shifts_px = _SHIFT_STEP_PX * np.arange(min(int(low), -2), max(int(high), 2) + 1)
        tested_px = own_px + shifts_px[:, None]
        x, y = (
            (start - tested_px * step).astype(np.float32)
            for start, step in zip((columns, rows), offset / baseline, strict=True)
        )
        seen = cv2.remap(images[1], x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)[..., 1]
        residual = seen.astype(np.float32) - images[0][rows, columns, 1]
        exposure_bias = residual[shifts_px == 0].mean()
        ambiguous[label] = _is_ambiguous(np.abs(residual - exposure_bias).mean(1), shifts_px, sizes[label])
    if ambiguous[checked].all():  # Regions that are too small to check are then not trusted either.
        return np.ones_like(valid)
    if not ambiguous.any():
        return None
    dilated = cv2.dilate(ambiguous[labels], np.ones((5, 5), np.uint8))
    return dilated.repeat(_CELL_PX, 0).repeat(_CELL_PX, 1)[:height, :width].view(bool)
