"""The last stage: each pixel selects one of its cell's two hypotheses, and gets its confidence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.array.blocks import CueProjection, PlanarHead, ResidualBlock
from lf_perception.networks.array.ops import box_filter, compress_range, compute_slant, get_neighbors

CONFIDENCE_THRESHOLDS_PX = (1.0, 3.0)
_CELL_OUTPUTS = [1, 1, 1, 3, 2, 2, 2, 2]


class PixelPrediction(NamedTuple):
    """Maps with a phase axis: (B, cell², h, w) unless stated."""

    disparity: Tensor
    primary: Tensor
    secondary: Tensor
    """(B, 1, h, w)."""
    secondary_weight: Tensor
    confidence_logits: Tensor
    """(B, 2, cell², h, w): of an error under each of ``CONFIDENCE_THRESHOLDS_PX``."""


def _predict_from_colors(colors: list[Tensor], primary: Tensor) -> Tensor:
    """Return a guided filter's disparity for each pixel of three ``colors`` (B, cell², h, w), less ``primary``."""
    cell_colors = torch.cat([color.mean(1, keepdim=True) for color in colors], 1)
    squares = (cell_colors * cell_colors).sum(1, keepdim=True)
    moments = box_filter(torch.cat([cell_colors, cell_colors * primary, primary, squares], 1), 5)
    mean_color, products, mean_disparity, mean_square = moments.split([3, 3, 1, 1], 1)
    variance = mean_square - (mean_color * mean_color).sum(1, keepdim=True)
    slopes = (products - mean_color * mean_disparity) / (variance + 2e-3)
    intercept = mean_disparity - primary - (slopes * mean_color).sum(1, keepdim=True)
    return intercept + slopes[:, :1] * colors[0] + slopes[:, 1:2] * colors[1] + slopes[:, 2:] * colors[2]


class PixelSelector(nn.Module):
    """Selects by its own logits, by the pixel's similarity under each hypothesis, and by the pixel's colour."""

    def __init__(self, width: int, cell: int) -> None:
        super().__init__()
        self.cell = cell
        self.project = CueProjection(3 * cell**2 + 13, width)
        self.body = ResidualBlock(width)
        self.head = PlanarHead(width, 2 * cell**2 + sum(_CELL_OUTPUTS))

    def forward(
        self, state: Tensor, hypotheses: Tensor, images: Tensor, similarity: Tensor, cell_cues: Tensor
    ) -> PixelPrediction:
        """``images`` (B, 3, H, W) are the references. The last two come from ``PhotometricMatcher.match_pixels``."""
        phase_count, (primary, secondary) = self.cell**2, hypotheses.split(1, 1)
        fixed_primary, gap = primary.detach(), (secondary - primary).detach()
        colors = list(functional.pixel_unshuffle(images, self.cell).split(phase_count, 1))
        guide = (_predict_from_colors(colors, fixed_primary) * (2 * gap / (gap * gap + 1)) - 1).clamp(-2.0, 2.0)
        primary_similarity, advantage = similarity[:, 0], similarity[:, 1] - similarity[:, 0]
        gaps = compress_range(torch.cat([get_neighbors(fixed_primary, 1) - fixed_primary, gap], 1) * 2)
        cues = torch.cat([primary_similarity * 3 - 2, advantage * 3, guide * 0.7, cell_cues * 3 - 2, gaps], 1)
        outputs = self.head(self.body((state + self.project(cues)).relu()))
        logits, pixel_confidence, shift, match_gain, guide_gain, color_gains, *confidence_terms = outputs.split(
            [phase_count, phase_count, *_CELL_OUTPUTS], 1
        )

        details = [color - color.mean(1, keepdim=True) for color in colors]
        contrast = (details[0].abs() + details[1].abs() + details[2].abs()).mean(1, keepdim=True) + 0.05
        red, green, blue = (color_gains * (4 / contrast)).split(1, 1)
        by_color = red * details[0] + green * details[1] + blue * details[2] + guide * (1 + 2 * guide_gain)
        weight = (3 * logits - 1.5 + advantage * (4 + 6 * match_gain) + by_color).sigmoid()
        primary = primary + 0.3 * shift + compute_slant(fixed_primary, self.cell)

        of_primary, of_secondary, similarity_gain, spread_gain = (term[:, :, None] for term in confidence_terms)
        fixed_weight = weight.detach()[:, None]
        spread = 2 * fixed_weight * (1 - fixed_weight) * gap.abs()[:, None]
        selected_similarity = primary_similarity[:, None] + advantage[:, None] * fixed_weight
        confidence_logits = (
            2 * (of_primary + (of_secondary - of_primary) * fixed_weight + pixel_confidence[:, None])
            + (selected_similarity - 0.5) * (2 + 3 * similarity_gain)
            - spread / (spread + 1) * (3 + 4 * spread_gain)
        )
        return PixelPrediction(primary + (secondary - primary) * weight, primary, secondary, weight, confidence_logits)
