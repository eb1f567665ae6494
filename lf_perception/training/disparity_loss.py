"""The supervised loss of the array disparity network."""

import torch
from torch import Tensor
from torch.nn import functional

from lf_perception.networks.array.cost_volume import interpolate_planes
from lf_perception.networks.array.network import DisparityPrediction
from lf_perception.networks.array.ops import compute_slant
from lf_perception.networks.array.refinement import CellPrediction
from lf_perception.networks.array.selection import CONFIDENCE_THRESHOLDS_PX, PixelPrediction
from lf_perception.networks.layers import local_maximum

_THIN_RADIUS_PX, _THIN_GAP_PX, _THIN_WEIGHT = 5, 3.0, 2.5
_MAX_SAMPLES_PER_SIDE = 4


def _penalize_error(error_px: Tensor, scale_px: float) -> Tensor:
    """The penalty is concave, so that at a depth discontinuity one surface costs less than a blend of both."""
    return (error_px.abs() / scale_px).log1p() + 0.04 * error_px.abs()


def _sample_cells(values: Tensor, like: Tensor) -> tuple[Tensor, int]:
    """Return up to 4x4 of ``values`` (B, 1, H, W) in each cell of ``like``, as phases, and their count along a side."""
    cell = values.shape[-1] // like.shape[-1]
    side = min(cell, _MAX_SAMPLES_PER_SIDE)
    return functional.pixel_unshuffle(values[..., :: cell // side, :: cell // side], side), side


def _compute_cell_loss(prediction: CellPrediction, truth_px: Tensor, weights: Tensor) -> Tensor:
    """The primary hypothesis is scored on every pixel, and the secondary one on those for which it is better."""
    primary, secondary = prediction.hypotheses.split(1, 1)
    (expected, side), (mask, _) = _sample_cells(truth_px, primary), _sample_cells(weights, primary)
    scale_px = 0.12 * truth_px.shape[-1] / primary.shape[-1]
    expected = expected - compute_slant(primary.detach(), side)
    primary_penalty = _penalize_error(primary - expected, scale_px)
    ceiling = primary_penalty.detach()
    secondary_penalty = torch.minimum(_penalize_error(secondary - expected, scale_px), ceiling)
    # The expectation over the candidates gives each a gradient, even while the hypothesis is far from it.
    penalties = _penalize_error(prediction.candidates.detach()[:, :, None] - expected[:, None], scale_px)
    costs = torch.stack([penalties, torch.minimum(penalties, ceiling[:, None]) * 4], 1)
    selection = ((costs * mask[:, None, None]).mean(3) * prediction.weights).sum((1, 2))
    return ((0.8 * primary_penalty + secondary_penalty) * mask).mean() + 0.2 * selection.mean()


def _compute_pixel_loss(
    prediction: PixelPrediction, truth_px: Tensor, weights: Tensor, emphasis: Tensor
) -> tuple[Tensor, Tensor]:
    expected, mask, emphasis = (_sample_cells(maps, prediction.disparity)[0] for maps in (truth_px, weights, emphasis))
    error_px = prediction.disparity - expected
    primary, secondary = (_penalize_error(each - expected, 0.2) for each in (prediction.primary, prediction.secondary))
    penalty = 0.7 * _penalize_error(error_px, 0.2) + 0.3 * (
        primary + (secondary - primary) * prediction.secondary_weight
    )
    correct = torch.stack([error_px.abs() < threshold for threshold in CONFIDENCE_THRESHOLDS_PX], 1)
    confidence_loss = functional.binary_cross_entropy_with_logits(
        prediction.confidence_logits, correct.float(), torch.where(correct, 1.0, emphasis[:, None] ** 2)
    )
    in_range = (mask > 0).float()
    bad_percent = 100 * (~correct[:, 0] * in_range).sum() / in_range.sum().clamp(min=1)
    return 1.5 * (penalty * mask).mean() + 1.5 * confidence_loss, bad_percent


def compute_disparity_loss(
    prediction: DisparityPrediction, truth_px: Tensor, first_plane_px: Tensor, range_px: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the loss, and the percentage of pixels in range that are over 1 px off.

    Args:
        prediction: For B examples.
        truth_px: (B, 1, H, W). Pixels out of range train only confidence, which should be low there.
        first_plane_px: (B,).
        range_px: (B,). Its last 8 px hold no valid disparity.
    """
    relative_px = truth_px - first_plane_px[:, None, None, None]
    # A robot hits the thin obstacles that it reads as background, so they weigh more.
    opened_px = local_maximum(-local_maximum(-relative_px, _THIN_RADIUS_PX), _THIN_RADIUS_PX)
    emphasis = torch.where(relative_px - opened_px > _THIN_GAP_PX, _THIN_WEIGHT, 1.0)
    weights = emphasis * (relative_px >= 0) * (relative_px <= range_px[:, None, None, None] - 8)

    # A cell's target in the cost volume is the distribution of its pixels over the planes.
    logits = prediction.plane_logits
    position = _sample_cells(relative_px, logits)[0] * (logits.shape[-1] / truth_px.shape[-1])
    loss = -1.5 * (interpolate_planes(logits.log_softmax(1), position) * _sample_cells(weights, logits)[0]).mean()
    for disparity in prediction.initial:
        penalty = _penalize_error(
            disparity - _sample_cells(truth_px, disparity)[0], 0.2 * truth_px.shape[-1] / disparity.shape[-1]
        )
        loss = loss + 0.4 * (penalty * _sample_cells(weights, disparity)[0]).mean()
    for cells in prediction.refined:
        loss = loss + 0.4 * _compute_cell_loss(cells, truth_px, weights)
    pixel_loss, bad_percent = _compute_pixel_loss(prediction.pixels, truth_px, weights, emphasis)
    return loss + pixel_loss, bad_percent
