"""From a volume of matching scores to the likeliest disparities. It knows nothing of cameras."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.geometry.sweep import PLANE_SPACING_PX
from lf_perception.networks.layers import conv, halving, planar


class Estimate(NamedTuple):
    """The result, and the steps to it that training also supervises."""

    disparity: Tensor
    """(1, 1, H, W)."""
    confidence_logit: Tensor
    """(1, 1, H, W)."""
    plane_logits: Tensor
    """(1, D, H / 4, W / 4)."""
    steps: list[tuple[Tensor, Tensor]]
    """Candidates after each pass, and their weights: (1, N, h, w), or (P, N, h, w) for the P pixels of a block."""


class Peak(NamedTuple):
    """One mode of the distribution over planes; each field is (1, 1, h, w)."""

    disparity: Tensor
    mass: Tensor


class _Conv3d(nn.Conv3d):
    """A 3x3x3 convolution of one volume. It trains as a batch of planes, four times faster on a CPU."""

    def __init__(self, inputs: int, outputs: int, dilation: int = 1) -> None:
        super().__init__(inputs, outputs, 3, padding=(1, dilation, dilation), dilation=(1, dilation, dilation))

    def forward(self, volume: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return super().forward(volume)
        planes = functional.pad(volume[0].permute(1, 2, 3, 0), (0, 0, 0, 0, 0, 0, 1, 1))
        triples = torch.cat([planes[:-2], planes[1:-1], planes[2:]], -1).permute(0, 3, 1, 2)
        kernel, dilation = self.weight.transpose(1, 2).flatten(1, 2), self.dilation[1]
        return functional.conv2d(triples, kernel, self.bias, padding=dilation, dilation=dilation).transpose(0, 1)[None]


class _Level(nn.Module):
    """One level of the hourglass, gated by the image so that scores spread along surfaces."""

    def __init__(self, inputs: int, width: int, context: int, plane_stride: int) -> None:
        super().__init__()
        self.look = halving(context, 32)
        self.gate = conv(32, width, 1)
        self.down = nn.Conv3d(inputs, width, (2 + plane_stride, 4, 4), (plane_stride, 2, 2), 1)
        self.spread = _Conv3d(width, width)

    def forward(self, volume: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        context = self.look(context).relu()
        volume = self.down(volume).relu() * (2 * self.gate(context).sigmoid())[:, :, None]
        return (volume + self.spread(volume)).relu(), context


class Hourglass(nn.Module):
    """Regularizes a quarter-size volume at an eighth, a sixteenth and a thirty-second."""

    def __init__(self, scores: int, context: int) -> None:
        super().__init__()
        self.level_8 = _Level(scores, 16, context, 2)
        self.level_16 = _Level(16, 32, 32, 2)
        self.level_32 = _Level(32, 32, 32, 1)
        self.wide = _Conv3d(32, 32, dilation=2)
        self.up_16 = _Conv3d(32, 32)
        self.narrow = nn.Conv3d(32, 16, 1)
        self.out = _Conv3d(16, 8)
        self.trust = conv(context, 2, 1)

    def forward(self, scores: Sequence[Tensor], context: Tensor) -> Tensor:
        """Logits (1, D, h, w) from ``scores``, each (D, h, w), whose first two rise with agreement.

        D is a multiple of 4, and h and w of 8.
        """
        planes, height, width = scores[0].shape
        volume = torch.stack([score * 2 for score in scores])[None]
        if torch.is_grad_enabled():
            volume = volume.contiguous(memory_format=torch.channels_last_3d)
        at_8, context_8 = self.level_8(volume, context)
        at_16, context_16 = self.level_16(at_8, context_8)
        at_32, _ = self.level_32(at_16, context_16)
        at_32 = (at_32 + self.wide(at_32)).relu()
        at_16 = (at_16 + self.up_16(at_16 + functional.interpolate(at_32, scale_factor=(1, 2, 2)))).relu()
        at_8 = (at_8 + functional.interpolate(self.narrow(at_16), scale_factor=2)).relu()
        blocks = planar(self.out(at_8))[0].transpose(0, 1)
        smooth = functional.pixel_shuffle(blocks, 2).reshape(1, planes, height, width)
        trust = planar(self.trust(context)) + 2
        return smooth + trust[:, :1] * scores[0] + trust[:, 1:] * scores[1]


def two_peaks(probability: Tensor, planes: Tensor) -> tuple[Peak, Peak]:
    """The likeliest disparity and the runner-up, each averaged over its own three planes only.

    At an edge or a thin object these are the two surfaces; a mean over all planes would be neither.
    """
    levels = planes[:, None, None]
    peaks = []
    for _ in range(2):
        top = planes[0] + PLANE_SPACING_PX * probability.argmax(1, keepdim=True)
        near = probability * ((levels - top).abs() < 1.5 * PLANE_SPACING_PX).float()
        mass = near.sum(1, keepdim=True)
        peaks.append(Peak(top + (near * (levels - top)).sum(1, keepdim=True) / (mass + 1e-9), mass))
        probability = probability - near
    return peaks[0], peaks[1]
