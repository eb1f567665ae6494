"""Disparity and confidence of B reference cameras, each from any number of partners at any offsets."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.array import refinement
from lf_perception.networks.array.blocks import PyramidBlock, ResidualBlock, UNet, make_conv
from lf_perception.networks.array.config import DisparityConfig
from lf_perception.networks.array.cost_volume import CostAggregator, build_cost_volume, find_peaks
from lf_perception.networks.array.encoder import CameraFeatures, Encoder
from lf_perception.networks.array.ops import get_extremes, get_neighbors
from lf_perception.networks.array.partners import PartnerSet
from lf_perception.networks.array.photometric import PHOTOMETRIC_CUE_COUNT, PHOTOMETRIC_STEP_COUNT, PhotometricMatcher
from lf_perception.networks.array.refinement import CellPrediction, CellRefiner, ConvexUpsampler
from lf_perception.networks.array.selection import PixelPrediction, PixelSelector


class DisparityPrediction(NamedTuple):
    """The result, and the intermediate ones that training supervises."""

    pixels: PixelPrediction
    plane_logits: Tensor
    """(B, D, h, w)."""
    initial: list[Tensor]
    """Disparity (B, 1, ...) of the cost volume's peak, and after upsampling."""
    refined: list[CellPrediction]


class DisparityNetwork(nn.Module):
    """A cost volume and lookup refiners at the stride, then descriptor and photometric refiners at half of it."""

    def __init__(self, config: DisparityConfig) -> None:
        super().__init__()
        self.config, width, fine_width = config, config.state_width, config.photometric_width
        self.encoder = Encoder(config)
        self.context_input = make_conv(config.feature_width, width, 1)
        self.layout_embedding = make_conv(5, width, 1, gain=0.3)
        self.context = UNet(width, config.context_widths)
        self.aggregator = CostAggregator(config)
        self.lookup_refiners = nn.ModuleList(
            CellRefiner(width, refinement.LOOKUP_CUE_COUNT, 1, 8, 1, PyramidBlock(width, config.context_widths[0]))
            for _ in config.lookup_dilations
        )
        self.upsampler = ConvexUpsampler(width)
        self.descriptor_refiner = CellRefiner(width, refinement.FEATURE_CUE_COUNT, 3, 2, 2, ResidualBlock(width))
        self.state_upsampler = make_conv(width, 4 * fine_width, 1)
        self.fine_input = make_conv(config.fine_width, fine_width, 1)
        self.photometric_refiners = nn.ModuleList(
            CellRefiner(fine_width, PHOTOMETRIC_CUE_COUNT, PHOTOMETRIC_STEP_COUNT, 8, 1, ResidualBlock(fine_width, 2))
            for _ in config.photometric_dilations
        )
        self.selector = PixelSelector(fine_width, config.stride // 2)

    def _compute_contexts(self, coarse: Tensor, partners: PartnerSet) -> list[Tensor]:
        # The side on which the partners lie determines which side of an object is occluded.
        offsets = partners.offsets[:, :2]
        layout = partners.reduce_mean(torch.cat([offsets, offsets.abs(), offsets[:, :1] * offsets[:, 1:]], 1))
        return self.context((self.context_input(coarse) + self.layout_embedding(layout[:, :, None, None])).relu())

    def forward(
        self,
        references: Tensor,
        features: CameraFeatures,
        partners: PartnerSet,
        planes_px: Tensor,
        plane_mask: Tensor | None = None,
    ) -> DisparityPrediction:
        """Estimate disparity in pixels on each example's longest baseline.

        Args:
            references: (B, 3, H, W) from ``normalize_images``. H and W are multiples of 32.
            features: From ``encoder``, of the B references and then the P partners.
            partners: Their geometry.
            planes_px: (B, D) disparities, a stride apart, from a multiple of the stride. They span a multiple of 16 px.
            plane_mask: (B, D), 0 past an example's own range; None if all examples use every plane.
        """
        config, count, stride = self.config, partners.example_count, self.config.stride
        contexts = self._compute_contexts(features.coarse[:count], partners)
        volume = build_cost_volume(features.descriptors, partners, planes_px, stride)
        plane_logits = self.aggregator(volume, contexts, plane_mask)
        probability = plane_logits.softmax(1)
        indices, masses = find_peaks(probability)
        origin_px = planes_px[:, :1, None, None]
        hypotheses, state = origin_px + indices * stride, contexts[0]
        initial, refined = [hypotheses[:, :1]], []

        scale = 2 if plane_mask is None else 2 * plane_mask[:, :, None, None]
        tables = [probability.detach() * 3, volume.mean * scale, volume.best * scale]
        for refiner, dilation in zip(self.lookup_refiners, config.lookup_dilations, strict=True):
            hypotheses = hypotheses.detach()
            evidence = refinement.look_up_volume(tables, hypotheses - origin_px, masses.detach(), dilation, stride)
            state, prediction = refiner(state, hypotheses, evidence, partial(get_neighbors, dilation=dilation))
            hypotheses = prediction.hypotheses
            refined.append(prediction)

        hypotheses = self.upsampler(state, hypotheses.detach())
        initial.append(hypotheses[:, :1])
        hypotheses = hypotheses.detach()
        evidence = refinement.match_descriptors(features.fine_descriptors, hypotheses, partners, stride // 2)
        extremes = get_extremes(hypotheses[:, :1], refinement.EXTREMES_RADIUS)
        state, prediction = self.descriptor_refiner(state, hypotheses, evidence, lambda _: extremes)
        refined.append(prediction)

        state = functional.pixel_shuffle(self.state_upsampler(state), 2) + self.fine_input(features.fine[:count])
        matcher = PhotometricMatcher(features.luma, partners, stride // 2)
        for refiner, dilation in zip(self.photometric_refiners, config.photometric_dilations, strict=True):
            hypotheses = refined[-1].hypotheses.detach()
            evidence, bias = matcher.align_cells(hypotheses, dilation)
            state, prediction = refiner(state, hypotheses, evidence, partial(get_neighbors, dilation=dilation))
            refined.append(prediction)

        hypotheses = refined[-1].hypotheses
        pixels = self.selector(state, hypotheses, references, *matcher.match_pixels(hypotheses.detach(), bias))
        return DisparityPrediction(pixels, plane_logits, initial, refined)
