"""Liu et al.'s multi-scale features, and the attention that fuses them over any number of views.

The views lie along the batch axis, nearest to the target first.
"""

import itertools

import torch
from torch import Tensor, nn

from lf_perception.networks.layers import conv, packed

_SCALES = (5, 3, 1)
_LARGE_KERNELS = (3, 5, 7)
_SLOPE = 0.1


def chain(
    widths: tuple[int, ...], kernel: int = 3, dilations: tuple[int, ...] = (), bare: bool = False
) -> nn.Sequential:
    """Convolutions through these widths, each with a leaky ReLU, except for the last of a ``bare`` chain."""
    layers: list[nn.Module] = []
    spreads = dilations or (1,) * (len(widths) - 1)
    for (inputs, outputs), dilation in zip(itertools.pairwise(widths), spreads, strict=True):
        layer = conv(inputs, outputs, kernel, dilation)
        nn.init.kaiming_normal_(layer.weight, _SLOPE)
        layers += [layer, nn.LeakyReLU(_SLOPE, inplace=True)]
    return nn.Sequential(*layers[: -1 if bare else None])


@torch.no_grad()
def pass_through(*parts: nn.Module) -> None:
    """Start each convolution near the identity, so that a long chain without skips learns from its first step.

    Where the widths are not multiples of each other, neighbouring channels are pooled.
    """
    for layer in (layer for part in parts for layer in part.modules() if isinstance(layer, nn.Conv2d)):
        outputs, inputs, side, _ = layer.weight.shape
        if max(inputs, outputs) % min(inputs, outputs):
            mix = (1 - (torch.linspace(0, outputs - 1, inputs) - torch.arange(outputs)[:, None]).abs()).clamp(min=0)
        else:
            mix = torch.eye(min(inputs, outputs)).repeat(max(outputs // inputs, 1), max(inputs // outputs, 1))
        for parameter in layer.parameters():
            parameter.mul_(0.15)
        layer.weight[:, :, side // 2, side // 2] += mix / mix.sum(1, keepdim=True).clamp(min=1e-6)


class Features(nn.Module):
    """Shallow features (SSF), then three branches of different kernel sizes (MSSF)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.shallow = chain((inputs, max(inputs, width), width))
        self.branches = nn.ModuleList(chain((width,) * 3, kernel) for kernel in _SCALES)

    def forward(self, images: Tensor) -> Tensor:
        """(K, inputs, H, W) to (K, 3 * width, H, W)."""
        shallow = self.shallow(packed(images))
        return torch.cat([branch(shallow) for branch in self.branches], 1)


class LargeKernels(nn.Module):
    """3-D convolutions over views, rows and columns (MLKC), which give each view a logit."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.narrow = chain((inputs, width), 1)
        self.branches = nn.ModuleList(
            nn.Conv3d(width, 1, (3, kernel, kernel), padding=(1, kernel // 2, kernel // 2), bias=False)
            for kernel in _LARGE_KERNELS
        )

    def forward(self, features: Tensor) -> Tensor:
        """(K, inputs, H, W) to (K, 1, H, W)."""
        # The branches are summed, so one kernel holds them all. Its three slices along the views run as one 2-D
        # convolution, which is several times faster on a CPU.
        side = max(_LARGE_KERNELS)
        kernels = [nn.functional.pad(each, ((side - each.shape[-1]) // 2,) * 4) for each in self.branches.parameters()]
        taps = nn.functional.conv2d(self.narrow(features), torch.cat(kernels).sum(0).transpose(0, 1), padding=side // 2)
        taps = nn.functional.pad(taps, (0, 0, 0, 0, 0, 0, 1, 1))
        return taps[:-2, :1] + taps[1:-1, 1:2] + taps[2:, 2:]


class Attention(nn.Module):
    """Multi-scale attention (MSA). Without ``attending``, the paper's ablation: the greatest value over the views."""

    def __init__(self, width: int, attending: bool) -> None:
        super().__init__()
        self.refine = chain((3 * width, width, width, width))
        self.logits = LargeKernels(3 * width, max(width // 4, 2)) if attending else None

    def forward(self, features: Tensor) -> Tensor:
        """(K, 3 * width, H, W) to (1, width, H, W)."""
        refined: Tensor = self.refine(features)
        if self.logits is None:
            return refined.amax(0, keepdim=True)
        weights: Tensor = self.logits(features).softmax(0)
        return (refined * weights).sum(0, keepdim=True)
