"""Features of an image that do not depend on its exposure or white balance."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.layers import conv, halving, packed


def contrast_normalized(images: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
    """Features of ``images`` (K, 3, H, W) from 0 to 1, at a stride of half the filters, and their energy.

    They are the ``edges`` filters without their mean, three that average each colour, and a channel for the contrast.
    They stay one tensor, as splitting and joining channels costs more than the convolution.
    """
    count, _, side, _ = edges.shape
    means = torch.eye(4, 3, device=images.device)[:, :, None, None].expand(4, 3, side, side) * (3 / side**2)
    filters = torch.cat([edges - edges.mean((2, 3), keepdim=True), means])
    channel = torch.arange(count + 4, device=images.device)[:, None, None]
    is_edge, is_contrast = (channel < count).float(), (channel == count + 3).float()
    with torch.autocast(images.device.type, enabled=False):
        stem = functional.conv2d(packed(images), filters, (is_edge.flatten() - 1) * 1.2, side // 2, side // 4)
        energy = functional.conv2d(stem * stem, is_edge[None] / count) + 4e-5
    scale = is_edge * (energy.rsqrt() - 1) + 1
    return stem * scale + is_contrast * (energy.log() * 0.35 + 3.7), energy


class Encoder(nn.Module):
    """The context of a focal stack's image."""

    def __init__(self) -> None:
        super().__init__()
        self.edges = nn.Parameter(torch.randn(12, 1, 4, 4) * 0.15 + torch.randn(12, 3, 4, 4) * 0.05)
        self.layer_2 = conv(16, 16)
        self.layer_4 = halving(16, 32)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """16 channels at half size and 32 at a quarter. ``images`` is (K, 3, H, W), from 0 to 1."""
        half = self.layer_2(contrast_normalized(images, self.edges)[0]).relu()
        return half, self.layer_4(half).relu()
