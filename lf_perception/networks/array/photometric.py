"""Evidence from the pixels themselves: Lucas-Kanade steps for each cell, and a similarity for each pixel."""

import torch
from torch import Tensor
from torch.nn import functional

from lf_perception.networks.array.ops import (
    average_phases,
    box_filter,
    compress_range,
    compute_slant,
    get_neighbors,
    get_sample_centers,
)
from lf_perception.networks.array.partners import PartnerSet
from lf_perception.networks.array.refinement import Evidence, compute_smoothing_steps
from lf_perception.networks.layers import shifted

PHOTOMETRIC_CUE_COUNT, PHOTOMETRIC_STEP_COUNT = 26, 4
_NOISE_VARIANCE = 2e-4
_EXPOSURE_BLOCK_CELLS = 4


class PhotometricMatcher:
    """Compares the references' luma with their partners'. It has no parameters, and passes on no gradient."""

    def __init__(self, luma: Tensor, partners: PartnerSet, cell: int) -> None:
        """``luma`` is (B + P, 1, H, W), and a hypothesis covers ``cell`` x ``cell`` pixels."""
        self._luma, self._partners, self._cell = luma, partners, cell
        self._reference = luma[: partners.example_count]
        # Alignment uses 2x2 samples in each cell.
        pooled = functional.avg_pool2d(self._reference, cell // 2) if cell > 2 else self._reference
        (left, right), (above, below) = (shifted(pooled, axis, (-1, 1)) for axis in (-1, -2))
        maps = functional.pixel_unshuffle(torch.cat([pooled, (right - left) / cell, (below - above) / cell], 1), 2)
        self._samples, gradient_x, gradient_y = partners.repeat_references(maps).split(4, 1)
        offset_x, offset_y, _ = partners.offsets[:, :, None, None, None].unbind(1)
        self._gradient = gradient_x * offset_x + gradient_y * offset_y
        self._contrast = (gradient_x * gradient_x + gradient_y * gradient_y).mean(1, keepdim=True).sqrt()

    def _estimate_exposure_bias(self, residual: Tensor, visible: Tensor) -> Tensor:
        """Return the robust mean of ``residual`` (P, 1, h, w) over about 12x12 cells."""
        weights = visible / (0.1 + residual.abs()) + 1e-3
        sums = functional.avg_pool2d(torch.cat([residual * weights, weights], 1), _EXPOSURE_BLOCK_CELLS)
        weighted, weight_sum = box_filter(sums, 3).split(1, 1)
        return functional.interpolate(weighted / weight_sum, scale_factor=_EXPOSURE_BLOCK_CELLS, mode="bilinear")

    def align_cells(self, hypotheses: Tensor, dilation: int) -> tuple[Evidence, Tensor]:
        """Return the evidence for ``hypotheses`` (B, 2, h, w) and each partner's exposure bias (P, 1, h, w)."""
        partners, (primary, secondary) = self._partners, hypotheses.split(1, 1)
        centers = get_sample_centers(primary.shape[2], primary.shape[3], 2, primary.device).repeat(2, 1, 1, 1)
        tested = torch.cat([primary + compute_slant(primary, 2), secondary.expand(-1, 4, -1, -1)], 1)
        warped = partners.warp(self._luma[partners.example_count :], centers, tested, 1)[:, 0].unflatten(1, (2, 4))
        visible = partners.compute_visibility(hypotheses, self._cell)

        # Moments of the residual and of the gradient along the baseline, about their means in the cell.
        residual, gradient = warped - self._samples[:, None], self._gradient[:, None]
        residual_mean, gradient_mean = average_phases(residual), average_phases(gradient)
        residual, gradient = residual - residual_mean[:, :, None], gradient - gradient_mean[:, :, None]
        centered = [average_phases(each) for each in (residual * gradient, gradient * gradient, residual * residual)]
        bias = self._estimate_exposure_bias(residual_mean[:, :1], visible[:, :1])
        residual_mean = residual_mean - bias
        means = residual_mean * gradient_mean, gradient_mean * gradient_mean, residual_mean * residual_mean
        product, energy, error = (moment + mean for moment, mean in zip(centered, means, strict=True))

        def solve_step(product: Tensor, energy: Tensor, error: Tensor) -> tuple[Tensor, Tensor]:
            weights = visible / (error + 0.1 * energy + _NOISE_VARIANCE / self._cell)
            return partners.reduce_mean(product * weights), partners.reduce_mean(energy * weights)

        local, zero_mean = solve_step(product, energy, error), solve_step(*centered)
        equations = local, zero_mean, (box_filter(local[0], 3), box_filter(local[1], 3))
        limit = self._cell / 2
        steps = torch.stack([(pull / (precision + 0.1)).clamp(-limit, limit) for pull, precision in equations], 2)

        similarity = visible / (1 + error.sqrt() * 25)
        relative_fit = visible * (energy + _NOISE_VARIANCE) / (energy + error + _NOISE_VARIANCE)
        smoothing = compute_smoothing_steps(hypotheses)
        gaps = torch.cat(
            [torch.cat([get_neighbors(primary, dilation), secondary], 1) - primary, smoothing[:, 0] * 3], 1
        )
        cues = [
            steps.flatten(1, 2) * 2,
            torch.cat([local[1], zero_mean[1]], 1).sqrt() - 1,
            torch.cat([partners.reduce_mean(similarity), partners.reduce_max(similarity)], 1) * 4 - 2,
            partners.reduce_mean(relative_fit) * 4 - 2,
            compress_range(gaps * 2),
        ]
        return Evidence(torch.cat(cues, 1), torch.cat([steps, smoothing], 2)), bias

    def match_pixels(self, hypotheses: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """Return each pixel's similarity under each hypothesis (B, 2, cell², h, w), and each cell's (B, 4, h, w).

        Partners are read at the nearest pixel. In the first result each counts by how well it fits the whole cell, so
        an occluded one hardly counts. The second holds the plain mean over partners, then their visibility.
        """
        partners, cell, device = self._partners, self._cell, hypotheses.device
        image_count, _, height, width = self._luma.shape
        cell_x, cell_y = partners.project_cells(hypotheses, (hypotheses.shape[2], hypotheses.shape[3]), cell)
        x, y = (cell_x * cell).round(), (cell_y * cell).round()
        column, row = x.clamp(0, width - cell), y.clamp(0, height - cell)
        visible = ((x - column).abs() + (y - row).abs() < 0.5).float()
        images = torch.arange(partners.example_count, image_count, device=device, dtype=torch.int32)[
            :, None, None, None
        ]
        phases = torch.arange(cell * cell, device=device, dtype=torch.int32)[:, None, None]
        index = ((images * height + row.int()) * width + column.int())[:, :, None] + (
            phases // cell * width + phases % cell
        )
        gathered = self._luma.flatten().index_select(0, index.flatten()).reshape(index.shape)

        reference = partners.repeat_references(functional.pixel_unshuffle(self._reference, cell))[:, None]
        tolerance = (0.02 + 0.7 * self._contrast)[:, None]
        similarity = tolerance / (tolerance + (gathered - reference - bias[:, None]).abs())
        cell_similarity = average_phases(similarity) * visible
        weights = partners.compute_weights(4) * (8 * cell_similarity).exp()
        weights = weights * visible / partners.repeat_references(partners.reduce_sum(weights))
        cell_cues = partners.reduce_mean(torch.cat([cell_similarity, visible], 1))
        return partners.reduce_sum(similarity * weights[:, :, None]), cell_cues
