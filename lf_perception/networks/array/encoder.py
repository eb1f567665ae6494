"""Per-camera features, which are computed once for a frame however many references use them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.inference.array_formats import FINE_DESCRIPTOR_WIDTH
from lf_perception.networks.array.blocks import ResidualBlock, make_conv, to_channels_last
from lf_perception.networks.array.config import DisparityConfig
from lf_perception.networks.array.ops import normalize_channels
from lf_perception.networks.layers import luma_of


class CameraFeatures(NamedTuple):
    """Features of N images. With the stride s, h = H / s and w = W / s."""

    luma: Tensor
    """(N, 1, H, W), from -1 to 1."""
    fine_descriptors: Tensor
    """(N, 8, 2h, 2w), of unit length."""
    descriptors: Tensor
    """(N, h, w, C), of unit length."""
    fine: Tensor
    """(N, C, 2h, 2w). Only the references' are read."""
    coarse: Tensor
    """(N, C, h, w). Only the references' are read."""


def normalize_images(images: Tensor) -> Tensor:
    """Map levels from 0 to 255 to fp32 from -1 to 1."""
    return images.float() * (1 / 128) - 1


class Encoder(nn.Module):
    """Zero-mean filters and divisive normalization make its descriptors insensitive to exposure."""

    def __init__(self, config: DisparityConfig) -> None:
        super().__init__()
        self.stride, width, kernel = config.stride // 2, config.fine_width, (config.stride, config.stride)
        filters = torch.randn(width - 4, 1, *kernel) + 0.3 * torch.randn(width - 4, 3, *kernel)
        self.filters = nn.Parameter(filters / (3 * config.stride))
        self.fine = make_conv(width, width)
        blocks = [ResidualBlock(config.feature_width, 1 + index) for index in range(config.encoder_blocks)]
        self.coarse = nn.Sequential(make_conv(width, config.feature_width, 4, 2), nn.ReLU(), *blocks)
        self.fine_descriptor = make_conv(width, FINE_DESCRIPTOR_WIDTH, 1)
        self.descriptor = make_conv(config.feature_width, config.descriptor_width, 1)

    def _compute_stem(self, images: Tensor) -> Tensor:
        """Return the normalized filter responses, the mean colour and the log contrast of each fine cell."""
        # It is one tensor throughout, as splitting and joining channels costs a CPU more than the convolution.
        count, margin, device = self.filters.shape[0], self.stride // 2, images.device
        box = functional.pad(torch.full((self.stride, self.stride), 2 / self.stride**2, device=device), [margin] * 4)
        color_filters = torch.eye(4, 3, device=device)[:, :, None, None] * box
        filters = torch.cat([self.filters - self.filters.mean((2, 3), keepdim=True), color_filters])
        padded = functional.pad(images, [0, 0, *[margin] * 4], mode="replicate")
        # A convolution over three channels is slow, so a stride's pixels in a row become channels.
        packed, kernels = (
            each.flatten(2).unflatten(2, (-1, 3 * self.stride)).permute(0, 3, 1, 2)
            for each in (padded, filters.permute(0, 2, 3, 1))
        )
        responses = functional.conv2d(packed, kernels, stride=(self.stride, 1))
        channel = torch.arange(count + 4, device=device)[:, None, None]
        is_edge, is_contrast = (channel < count).float(), (channel == count + 3).float()
        energy = functional.conv2d(responses * responses, is_edge[None] / count) + 4e-5
        return responses * (is_edge * (energy.rsqrt() - 1) + 1) + is_contrast * (energy.log() * 0.35 + 2.5)

    def forward(self, images: Tensor) -> CameraFeatures:
        """Encode ``images`` (N, H, W, 3) from ``normalize_images``."""
        with torch.autocast(images.device.type, enabled=False):
            stem = self._compute_stem(images)
        fine = self.fine(to_channels_last(stem)).relu()
        coarse = self.coarse(fine)
        descriptors = normalize_channels(self.descriptor(coarse)).permute(0, 2, 3, 1)
        return CameraFeatures(
            luma_of(images.permute(0, 3, 1, 2)),
            normalize_channels(self.fine_descriptor(fine)),
            descriptors,
            fine,
            coarse,
        )
